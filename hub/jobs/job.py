"""Steps that run one after another in the background, each adding a result."""

import contextvars
import logging
import secrets
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

from hub.core.errors import LenshubError

T = TypeVar("T")
Step = Callable[[], Generator[T, None, None]]
"""It yields its result as that grows, often enough to be stopped. The last is the finished one."""

UNATTENDED_SECONDS = 600
"""A job that nobody has asked about for this long stops, and can be resumed."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobState(Generic[T]):
    """`current` is what there is of the step after `results`, also once the job has stopped."""

    results: tuple[T, ...] = ()
    current: T | None = None
    running: bool = False
    error: str = ""


class Job(Generic[T]):
    """Thread-safe: its state is replaced whole."""

    def __init__(self, steps: Sequence[Step[T]], clock: Callable[[], float] = time.monotonic) -> None:
        self.id = secrets.token_urlsafe(12)
        self.steps = steps
        self.attended = clock()
        self._clock = clock
        self._state: JobState[T] = JobState()
        self._stopping = threading.Event()
        self._working = threading.Lock()

    def look(self) -> JobState[T]:
        self.attended = self._clock()
        return self._state

    def start(self) -> None:
        """Go on from the first step that has not finished. It does nothing to a job that is running."""
        if self._working.acquire(blocking=False):
            self._stopping.clear()
            self._state = JobState(self.look().results, running=True)
            # ZeroGPU finds whose quota to charge in the caller's context.
            threading.Thread(target=contextvars.copy_context().run, args=(self._work,), daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def wait(self, seconds: float) -> bool:
        """Whether it is at rest by then."""
        if at_rest := self._working.acquire(timeout=seconds):
            self._working.release()
        return at_rest

    def _work(self) -> None:
        error = ""
        try:
            self._take_steps()
        except LenshubError as refusal:
            error = str(refusal)
        except Exception:
            logger.exception("A job failed")
            error = "It failed unexpectedly. The log has the details."
        self._state = JobState(self._state.results, self._state.current, error=error)
        self._working.release()

    def _take_steps(self) -> None:
        results = self._state.results
        for step in self.steps[len(results) :]:
            with closing(step()) as growing:
                for result in growing:
                    if self._stopping.is_set() or self._clock() - self.attended > UNATTENDED_SECONDS:
                        return
                    self._state = JobState(results, result, running=True)
            results += (result,)
            self._state = JobState(results, running=True)
