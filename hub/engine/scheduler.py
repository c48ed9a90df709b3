"""The runner for many users: one thread does all torch work, and requests advance in turn."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from hub.core.errors import ShuttingDown
from hub.core.events import Events, Finished, Progress, ReasoningDelta, TextDelta, ToolCalled
from hub.core.request import Request
from hub.engine.policy import count_active, next_turn
from hub.engine.protocol import E
from hub.engine.sequence import Sequence, Stepper

T = TypeVar("T")

THREAD_NAME = "lenshub-engine"
HEARTBEAT_SECONDS = 0.1
READS_AHEAD = 4
LOAD_SLICE_SECONDS = 0.1
CLOSE_SECONDS = 3.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chore:
    """Torch work that is not a step. All chores share one `due` time, which those that are `charged` move back."""

    work: Callable[[], None]
    charged: bool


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
        self._sequences: list[Sequence] = []
        self._ahead: deque[Sequence] = deque()
        self._chores: deque[Chore] = deque()
        self._now = self._chores_due = self._gave_way = 0.0
        self._thread = threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True)
        self._thread.start()

    def load(self, build: Callable[[], E]) -> E:
        """A load is not charged, so that it does not hold up the short calls after it."""
        self._require_open()
        return self._call(build, charged=False)

    def call(self, work: Callable[[], T]) -> T:
        """After `close`, the work runs on the caller's thread, so that backends can still clean up."""
        return self._call(work, charged=True)

    def give_way(self) -> None:
        """A load and the answers get equal slices of time. Other chores wait, since they may be loads too."""
        started = self._clock()
        if started - self._gave_way < LOAD_SLICE_SECONDS or threading.current_thread() is not self._thread:
            return
        while self._clock() - started < LOAD_SLICE_SECONDS and not self._closing.is_set():
            if not self._inbox.empty():
                self._inbox.get()()
            elif turn := self._next_turn():
                self._advance(turn)
            else:
                break
        self._gave_way = self._clock()

    def run(self, engine: Stepper, request: Request) -> Events:
        """The sequence's events, and in any silence a repeat of how far it is."""
        sequence, progress, tokens = Sequence(engine, request, interleaved=True), Progress("prompt"), 0
        finished = False
        self._inbox.put(partial(self._sequences.append, sequence))
        try:
            while True:
                self._require_open()
                try:
                    item = sequence.outbox.get(timeout=HEARTBEAT_SECONDS)
                except Empty:
                    waiting = Progress("answer", tokens) if tokens else progress
                    if not finished:  # Nothing follows `Finished`, however long the release takes.
                        yield Progress("queue", place) if (place := sequence.place) else waiting
                    continue
                if item is None:
                    return
                if isinstance(item, Exception):
                    raise item
                finished = isinstance(item, Finished)
                if isinstance(item, Finished) and request.batched:
                    item = self._with_own_seconds(sequence, item)
                elif isinstance(item, Progress):
                    progress = item
                elif isinstance(item, TextDelta | ReasoningDelta | ToolCalled):
                    tokens += len(item.tokens)
                yield item
        finally:
            sequence.cancelled = True

    def read_ahead(self, engine: Stepper, request: Request) -> None:
        if request.media:
            self._inbox.put(partial(self._add_ahead, _reading_ahead(engine, request)))

    def unload(self, engine: Stepper) -> None:
        if not self._closing.is_set():
            self.call(partial(self._forget, engine))

    def close(self) -> None:
        """Fail every open stream, and wait a few seconds for the step under way. A load may outlast that."""
        if not self._closing.is_set():
            self._closing.set()
            self._inbox.put(lambda: None)
            self._thread.join(CLOSE_SECONDS)

    def _with_own_seconds(self, sequence: Sequence, finished: Finished) -> Finished:
        """The step that ended the sequence is still under way, and is counted once it is over."""
        while not sequence.ended.wait(HEARTBEAT_SECONDS):
            self._require_open()
        return replace(finished, first_token_seconds=sequence.prefill_seconds, decode_seconds=sequence.decode_seconds)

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

    def _serve(self) -> None:
        while not self._closing.is_set():
            if self._inbox.empty() and (self._sequences or self._chores or self._ahead):
                self._take_turn()
            else:
                self._inbox.get()()
        for sequence in (*self._sequences, *self._ahead):
            _release(sequence)
        self._sequences.clear()
        self._ahead.clear()

    def _take_turn(self) -> None:
        turn = self._next_turn()
        if self._chores and (not turn or self._chores_due <= turn[0].due):
            self._now = max(self._now, self._chores_due)
            chore = self._chores.popleft()
            seconds = self._timed(chore.work)
            self._chores_due = self._now + (seconds if chore.charged else 0)
        elif turn:
            self._advance(turn)
        elif self._ahead:
            _step([self._ahead[0]])
            if self._ahead[0].stage == "done":
                self._ahead.popleft()

    def _next_turn(self) -> list[Sequence]:
        return next_turn(active) if (active := self._line_up()) else []

    def _advance(self, turn: list[Sequence]) -> None:
        self._pause_ahead()
        self._now = turn[0].due
        decoding, seconds = turn[0].stage == "decode", self._timed(partial(_step, turn))
        for sequence in turn:
            sequence.due = max(sequence.due, self._now + seconds)
            if decoding:
                sequence.decode_seconds += seconds / len(turn)
            else:
                sequence.prefill_seconds += seconds
            if sequence.stage == "done":
                self._sequences.remove(sequence)
                sequence.ended.set()

    def _line_up(self) -> list[Sequence]:
        """Drop the sequences that were cancelled, number those that must wait, and return the others."""
        for sequence in [sequence for sequence in self._sequences if sequence.cancelled]:
            self._sequences.remove(sequence)
            _release(sequence)
        count = count_active(self._sequences, self._most_active, self._memory_bytes)
        for index, sequence in enumerate(self._sequences):
            sequence.place = max(0, index - count + 1)
            sequence.due = max(sequence.due, self._now)
        return self._sequences[:count]

    def _timed(self, work: Callable[[], None]) -> float:
        started = self._clock()
        work()
        return self._clock() - started

    def _add_ahead(self, sequence: Sequence) -> None:
        if all(_media_of(sequence) != _media_of(other) for other in self._ahead):
            self._ahead.append(sequence)
        if len(self._ahead) > READS_AHEAD:
            _release(self._ahead.popleft())

    def _pause_ahead(self) -> None:
        """Hand what was read ahead to the caches, where the request that it was for will look."""
        if self._ahead and (paused := self._ahead[0]).stage != "new":
            _release(paused)
            self._ahead[0] = _reading_ahead(paused.engine, paused.request)

    def _forget(self, engine: Stepper) -> None:
        self._pause_ahead()
        self._ahead = deque(sequence for sequence in self._ahead if sequence.engine is not engine)
        self._line_up()


def _reading_ahead(engine: Stepper, request: Request) -> Sequence:
    return Sequence(engine, request, media_only=True, interleaved=True)


def _step(sequences: list[Sequence]) -> None:
    """Step sequences of one engine together, and end those that are done."""
    failure = None
    try:
        sequences[0].engine.step(sequences)
    except BaseException as error:  # noqa: BLE001 - it goes to the readers, and this thread must outlive it
        failure = _ordinary(error)
    for sequence in sequences:
        if failure:
            sequence.cache, sequence.stage = None, "done"
        if sequence.stage == "done":
            _release(sequence)
            sequence.outbox.put(failure)


def _release(sequence: Sequence) -> None:
    try:
        if sequence.stage != "new":
            sequence.engine.release(sequence)
    except Exception:
        logger.exception("A finished request could not be released")


def _media_of(sequence: Sequence) -> object:
    return sequence.engine, sequence.request.media, sequence.request.detail, sequence.request.processor_kwargs


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:  # noqa: BLE001 - it is raised again on the caller's thread
        future.set_exception(_ordinary(error))


def _ordinary(error: BaseException) -> Exception:
    """A panic in a Rust library, or a plugin's `sys.exit`, is no `Exception`, yet must fail only its request."""
    return error if isinstance(error, Exception) else RuntimeError(repr(error))
