"""A request on its way through an engine. Importing it needs no torch."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Literal, Protocol

from hub.core.events import Event, Progress
from hub.core.request import Request

if TYPE_CHECKING:
    from transformers import Cache

    from hub.engine.batch import Chunk
    from hub.engine.drafting import Drafter
    from hub.engine.kv_cache import States
    from hub.engine.model_runner import ModelRunner
    from hub.engine.output_processor import OutputProcessor
    from hub.prompt.builder import Prompt


class Stepper(Protocol):
    """A runner's view of an engine. Every call comes from the thread that does the torch work."""

    def step(self, sequences: list[Sequence]) -> None:
        """Advance each by one bounded piece of work. A failure goes to its own sequence and is never raised."""

    def release(self, sequence: Sequence) -> None:
        """Take back a sequence that is done or cancelled, keeping what it computed for later ones."""


@dataclass(eq=False)
class Sequence:
    """All of one request's state. None of it lives on the model, so any number can be stepped in any order.

    Attributes:
        media_only: It ends once its pictures and clips are in the caches.
        interleaved: Others take turns with it, and one thread does all of its steps.
        outbox: Its events for the reader; after them, perhaps an exception; at last, from a scheduler, `None`.
        memory_bytes: What it will hold at most, known once its prompt is built.
        due: When its next turn comes, on the scheduler's virtual clock.
        prefill_seconds: Its share of the steps before it decodes, and `decode_seconds` of those after.
        place: Its place in line, from 1, or 0 while it advances.
        ended: Set once its last step has been counted.
        cancelled: Its reader has left. This is the only field that the reader writes.
        prefill: The work before its first token, a piece at a time.
        tokens: The prompt and the answer so far. The first `computed` are in `cache`, `reused` of them from earlier.
        checkpoints: By length, the states of the layers that cannot be rewound.
        position_offset: From a later token's index to its position. Pictures take fewer positions than tokens.
        step_inputs: What the model needs beside each token of the answer.
    """

    engine: Stepper
    request: Request
    media_only: bool = False
    interleaved: bool = False
    stage: Literal["new", "prefill", "decode", "done"] = "new"
    outbox: SimpleQueue[Event | Exception | None] = field(default_factory=SimpleQueue)
    memory_bytes: int = 0

    due: float = 0.0
    prefill_seconds: float = 0.0
    decode_seconds: float = 0.0
    place: int = 0
    ended: threading.Event = field(default_factory=threading.Event)
    cancelled: bool = False

    started: float = 0.0
    runner: ModelRunner = field(init=False)
    prefill: Iterator[Progress | Chunk] = field(default_factory=lambda: iter(()))
    prompt: Prompt = field(init=False)
    output: OutputProcessor = field(init=False)
    drafter: Drafter | None = None
    tokens: list[int] = field(default_factory=list)
    computed: int = 0
    reused: int = 0
    cache: Cache | None = None
    checkpoints: dict[int, States] = field(default_factory=dict)
    position_offset: int = 0
    step_inputs: Mapping[str, Any] = field(default_factory=dict)

    def emit(self, *events: Event) -> None:
        for event in events:
            self.outbox.put(event)

    def fail(self, error: Exception) -> None:
        """End with an error. The cache may be half written, so nothing of it is kept."""
        self.outbox.put(error)
        self.cache, self.stage = None, "done"

    def drain(self) -> list[Any]:
        """What has come since the last call."""
        return [self.outbox.get() for _ in range(self.outbox.qsize())]
