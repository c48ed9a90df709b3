"""The runner for many users: one thread does all torch work, and requests advance in turn."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from hub.core.errors import ShuttingDown
from hub.core.events import Events, Finished, Progress, ReasoningDelta, TextDelta, ToolCalled
from hub.core.request import Request
from hub.engine.protocol import E, Stepper
from hub.engine.turns import Chore, Job, count_active, next_batch

T = TypeVar("T")

THREAD_NAME = "lenshub-engine"
HEARTBEAT_SECONDS = 0.1
GATHER_SECONDS = 0.025
"""A reader wakes at most this often. Each waking takes the interpreter, and a core, from the decoder."""
READS_AHEAD = 4
CLOSE_SECONDS = 3.0

logger = logging.getLogger(__name__)


class Scheduler:
    """Any thread may call it. They only post to its inbox; all other state belongs to its own thread.

    Args:
        active: How many requests advance in turn. The others wait in line.
        memory_bytes: What the active requests may hold together.
        clock: Measures what a step cost.
    """

    threaded = True

    def __init__(self, active: int, memory_bytes: int, clock: Callable[[], float] = time.perf_counter) -> None:
        self._most_active = active
        self._memory_bytes = memory_bytes
        self._clock = clock
        self._inbox: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._closing = threading.Event()
        self._jobs: list[Job] = []
        self._ahead: deque[Job] = deque()
        self._chores: deque[Chore] = deque()
        self._now = self._chores_due = 0.0
        self._thread = threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True)
        self._thread.start()

    def load(self, build: Callable[[], E]) -> E:
        """A load is not charged, so that it does not hold up the short calls after it."""
        self._require_open()
        return self._call(build, charged=False)

    def call(self, work: Callable[[], T]) -> T:
        """After `close`, the work runs on the caller's thread, so that backends can still clean up."""
        return self._call(work, charged=True)

    def run(self, engine: Stepper[Any], request: Request) -> Events:
        job = Job(engine, request)
        self._inbox.put(partial(self._jobs.append, job))
        try:
            yield from self._follow(job)
        finally:
            job.over = True

    def read_ahead(self, engine: Stepper[Any], request: Request) -> None:
        if request.media:
            self._inbox.put(partial(self._add_ahead, Job(engine, request)))

    def unload(self, engine: Stepper[Any]) -> None:
        if not self._closing.is_set():
            self.call(partial(self._forget, engine))

    def close(self) -> None:
        """Fail every open stream, and wait a few seconds for the step under way. A load may outlast that."""
        if not self._closing.is_set():
            self._closing.set()
            self._inbox.put(lambda: None)
            self._thread.join(CLOSE_SECONDS)

    def _call(self, work: Callable[[], T], *, charged: bool) -> T:
        if self._closing.is_set() or threading.current_thread() is self._thread:
            return work()
        future: Future[T] = Future()
        self._inbox.put(partial(self._chores.append, Chore(partial(_fulfil, future, work), charged)))
        while not wait([future], HEARTBEAT_SECONDS).done:
            self._require_open()
        return future.result()

    def _require_open(self) -> None:
        if self._closing.is_set():
            raise ShuttingDown

    def _follow(self, job: Job) -> Events:
        """The reader's side: the job's events, and in any silence a repeat of how far it is."""
        progress, tokens = Progress("prompt"), 0
        while True:
            self._require_open()
            try:
                item = job.outbox.get(timeout=HEARTBEAT_SECONDS)
            except Empty:
                yield Progress("queue", job.place) if job.place else Progress("answer", tokens) if tokens else progress
                continue
            if item is None:
                return
            if isinstance(item, Exception):
                raise item
            if isinstance(item, Progress):
                progress = item
            elif isinstance(item, TextDelta | ReasoningDelta | ToolCalled):
                tokens += len(item.tokens)
            yield item
            if tokens and job.outbox.empty() and not isinstance(item, Finished):
                time.sleep(GATHER_SECONDS)

    def _serve(self) -> None:
        while not self._closing.is_set():
            if self._inbox.empty() and (self._jobs or self._chores or self._ahead):
                self._take_turn()
            else:
                self._inbox.get()()
        for job in (*self._jobs, *self._ahead):
            _release(job)
        self._jobs.clear()
        self._ahead.clear()

    def _take_turn(self) -> None:
        active = self._line_up()
        batch = next_batch(active) if active else []
        if self._chores and (not batch or self._chores_due <= batch[0].due):
            self._now = max(self._now, self._chores_due)
            chore = self._chores.popleft()
            seconds = self._timed(chore.work)
            self._chores_due = self._now + (seconds if chore.charged else 0)
        elif batch:
            self._pause_ahead()
            self._now = batch[0].due
            due = self._now + self._timed(partial(_advance, batch))
            for job in batch:
                job.due = max(job.due, due)
        elif self._ahead:
            _advance([self._ahead[0]], media_only=True)
            if self._ahead[0].sequence is None:
                self._ahead.popleft()

    def _line_up(self) -> list[Job]:
        """Drop the jobs that are over, number those that must wait, and return the others."""
        for job in [job for job in self._jobs if job.over]:
            self._jobs.remove(job)
            _release(job)
        count = count_active(self._jobs, self._most_active, self._memory_bytes)
        for index, job in enumerate(self._jobs):
            job.place = max(0, index - count + 1)
            job.due = max(job.due, self._now)
        return self._jobs[:count]

    def _timed(self, work: Callable[[], None]) -> float:
        started = self._clock()
        work()
        return self._clock() - started

    def _add_ahead(self, job: Job) -> None:
        if all(_reading(job) != _reading(other) for other in self._ahead):
            self._ahead.append(job)
        if len(self._ahead) > READS_AHEAD:
            _release(self._ahead.popleft())

    def _pause_ahead(self) -> None:
        """Hand what was read ahead to the caches, where the request that it was for will look."""
        if self._ahead:
            _release(self._ahead[0])

    def _forget(self, engine: Stepper[Any]) -> None:
        self._pause_ahead()
        self._ahead = deque(job for job in self._ahead if job.engine is not engine)
        self._line_up()


def _advance(batch: list[Job], *, media_only: bool = False) -> None:
    """Step jobs of one engine together, and deliver what came of it."""
    engine = batch[0].engine
    try:
        sequences = []
        for job in batch:
            if job.sequence is None:
                job.sequence = engine.start(job.request, media_only=media_only)
            sequences.append(job.sequence)
        engine.step(sequences)
        for job, sequence in zip(batch, sequences, strict=True):
            for item in sequence.drain():
                job.outbox.put(item)
            if sequence.done:
                _end(job, None)
    except BaseException as error:  # noqa: BLE001 - it goes to the readers, and this thread must outlive it
        for job in batch:
            _end(job, _ordinary(error))


def _end(job: Job, error: Exception | None) -> None:
    _release(job)
    job.outbox.put(error)
    job.over = True


def _release(job: Job) -> None:
    sequence, job.sequence = job.sequence, None
    if sequence is not None:
        try:
            job.engine.release(sequence)
        except Exception:
            logger.exception("A finished request could not be released")


def _reading(job: Job) -> object:
    return job.engine, job.request.media, job.request.detail, job.request.processor_kwargs


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:  # noqa: BLE001 - it is raised again on the caller's thread
        future.set_exception(_ordinary(error))


def _ordinary(error: BaseException) -> Exception:
    """A panic in a Rust library, or a plugin's `sys.exit`, is no `Exception`, yet must fail only its request."""
    return error if isinstance(error, Exception) else RuntimeError(repr(error))
