"""Whose turn it is: the scheduler's policy, with no thread and no clock.

A step of reading can take seconds and a token milliseconds, so turns are fair in time, not in number. Every job
has a `due` time on a virtual clock. The earliest goes next, and the seconds that it took move it back. A newcomer
is due now, which is before a job that has just had a long step. This is start-time fair queueing.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from hub.core.events import Event
from hub.core.request import Request
from hub.engine.protocol import Steppable, Stepper


@dataclass(eq=False)
class Job:
    """A request on its way through an engine.

    Attributes:
        outbox: Its events for the reader, then an exception or `None`.
        place: Its place in line, from 1, or 0 while it advances.
        over: It has ended, or its reader has left. This is the only field that the reader writes.
    """

    engine: Stepper[Any]
    request: Request
    sequence: Steppable | None = None
    outbox: SimpleQueue[Event | Exception | None] = field(default_factory=SimpleQueue)
    due: float = 0.0
    place: int = 0
    over: bool = False

    @property
    def decoding(self) -> bool:
        return self.sequence is not None and self.sequence.decoding

    @property
    def memory_bytes(self) -> int:
        return self.sequence.memory_bytes if self.sequence is not None else 0


@dataclass(frozen=True)
class Chore:
    """Torch work that is not a step. All chores share one `due` time, which those that are `charged` move back."""

    work: Callable[[], None]
    charged: bool


def count_active(jobs: list[Job], most: int, memory_bytes: int) -> int:
    """How many of the jobs, oldest first, may advance together. The oldest always may, however large it is."""
    held = 0
    for count, job in enumerate(jobs[:most]):
        held += job.memory_bytes
        if count and held > memory_bytes:
            return count
    return min(most, len(jobs))


def next_batch(active: list[Job]) -> list[Job]:
    """The job that is due first; if it is decoding, every job that decodes on its engine rides along after it."""
    first = min(active, key=lambda job: job.due)
    if not first.decoding:
        return [first]
    return [first, *(job for job in active if job is not first and job.engine is first.engine and job.decoding)]
