"""Steps that run in the background, a few at a time, each adding a result."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from hub.core.errors import LenshubError
from hub.core.threads import in_background

T = TypeVar("T")
Step = Callable[[], Generator[T, None, None]]
"""It yields its result as that grows, often enough to be stopped. The last is the finished one."""

UNATTENDED_SECONDS = 600
"""A job that nobody has asked about for this long stops, and can be resumed."""
_POLL_SECONDS = 0.1

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobState(Generic[T]):
    """`results` are in the order of the steps. `current` is what there is of the next, even after a stop."""

    results: tuple[T, ...] = ()
    current: T | None = None
    running: bool = False
    error: str = ""


class Job(Generic[T]):
    """Thread-safe.

    Args:
        at_once: How many steps may be under way, given how many have finished.
        unattended: It goes on when nobody asks about it.
    """

    def __init__(
        self,
        steps: Sequence[Step[T]],
        at_once: Callable[[int], int] = lambda _finished: 1,
        clock: Callable[[], float] = time.monotonic,
        *,
        unattended: bool = False,
    ) -> None:
        self.id = secrets.token_urlsafe(12)
        self.steps = steps
        self.attended = clock()
        self._at_once = at_once
        self._clock = clock
        self._unattended = unattended
        self._results: list[T] = []
        self._ahead: dict[int, T] = {}
        self._growing: dict[int, T] = {}
        self._under_way: set[int] = set()
        self._running, self._error = False, ""
        self._stopping = threading.Event()
        self._changed = threading.Condition()

    def look(self) -> JobState[T]:
        self.attended = self._clock()
        with self._changed:
            return JobState(tuple(self._results), self._growing.get(len(self._results)), self._running, self._error)

    def start(self) -> None:
        """Go on with the steps that have not finished. It does nothing to a job that is running."""
        with self._changed:
            if not self._running:
                self._stopping.clear()
                self._growing, self._running, self._error, self.attended = {}, True, "", self._clock()
                in_background(self._dispatch)

    def stop(self) -> None:
        self._stopping.set()

    def wait(self, seconds: float) -> bool:
        """Whether it is at rest by then."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._running, seconds)

    def follow(self) -> Generator[JobState[T], None, None]:
        """Start, and yield the state now and then, and at the end. Closing this stops the job."""
        self.start()
        try:
            while not self.wait(_POLL_SECONDS):
                yield self.look()
            yield self.look()
        finally:
            self.stop()

    def _dispatch(self) -> None:
        with self._changed:
            for index in [index for index in range(len(self._results), len(self.steps)) if index not in self._ahead]:
                while self._under_way and len(self._under_way) >= self._at_once(len(self._results)):
                    self._changed.wait(_POLL_SECONDS)
                if self._stopping.is_set():
                    break
                self._under_way.add(index)
                in_background(partial(self._work, index))
            self._changed.wait_for(lambda: not self._under_way)
            self._running = False
            self._changed.notify_all()

    def _work(self, index: int) -> None:
        try:
            self._take(index)
        except LenshubError as refusal:
            self._fail(str(refusal))
        except Exception:
            logger.exception("A job failed")
            self._fail("It failed unexpectedly. The log has the details.")
        with self._changed:
            self._under_way.remove(index)
            self._changed.notify_all()

    def _take(self, index: int) -> None:
        with closing(self.steps[index]()) as growing:
            for result in growing:
                if not self._unattended and self._clock() - self.attended > UNATTENDED_SECONDS:
                    self.stop()
                if self._stopping.is_set():
                    return
                self._growing[index] = result
        with self._changed:
            self._ahead[index] = self._growing.pop(index)
            while len(self._results) in self._ahead:
                self._results.append(self._ahead.pop(len(self._results)))

    def _fail(self, error: str) -> None:
        self._error = self._error or error
        self.stop()
