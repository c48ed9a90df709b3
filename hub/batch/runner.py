"""A run under way: the candidates take turns in memory, and each answers several cases at once."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from hub.batch.answering import Answerer
from hub.batch.keys import revision_of
from hub.batch.results import Results
from hub.batch.rows import ResultRow
from hub.core.errors import Busy, InvalidRequest, LenshubError
from hub.core.events import Progress
from hub.core.info import ModelInfo
from hub.core.units import whole_clock
from hub.jobs.job import Job
from hub.service import Caller, ModelSpec, Service

_POLL_SECONDS = 0.2
_STOP_SECONDS = 10.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunProgress:
    """`done` and `total` count the rows that this start has to do. `loading` is set until `label` can answer."""

    done: int = 0
    total: int = 0
    label: str = ""
    loading: Progress | None = None
    seconds_left: float | None = None

    def __str__(self) -> str:
        left = "" if self.seconds_left is None else f", about {whole_clock(self.seconds_left + 1)} left"
        return f"{self.done:,} of {self.total:,} rows{left}"


class BatchRunner:
    """`advance` is the one step of its job. Each start does the rows that are missing, failed or out of date.

    Args:
        at_once: How many cases are under way together, if not as many as suit the engine.
        on_row: Is given each new row, once that is on disk.
    """

    def __init__(
        self,
        service: Service,
        caller: Caller,
        results: Results,
        at_once: int | None = None,
        on_row: Callable[[ResultRow], object] = lambda _row: None,
    ) -> None:
        self.notices: dict[str, None] = {}
        self._service, self._caller, self._results = service, caller, results
        self._at_once, self._on_row = at_once, on_row
        self._lock = threading.Lock()
        self._progress = RunProgress()
        self._pace: float | None = None
        self._ended: list[float] = []

    def advance(self) -> Generator[RunProgress, None, None]:
        experiment, results = self._results.experiment, self._results
        turns: dict[ModelSpec, dict[int, list[int]]] = {}
        for place, spec in enumerate(map(experiment.spec, experiment.candidates)):
            if pending := results.pending(place, revision_of(spec)):
                turns.setdefault(spec, {})[place] = pending
        self._progress = RunProgress(total=sum(len(pending) for turn in turns.values() for pending in turn.values()))
        with results.writing():
            for spec, turn in turns.items():
                with self._unloaded_after(spec):
                    for place, pending in turn.items():
                        yield from self._take_turn(spec, place, pending)
        yield self._progress

    def _take_turn(self, spec: ModelSpec, place: int, pending: list[int]) -> Iterator[RunProgress]:
        self._progress = replace(self._progress, label=self._results.labels[place])
        try:
            info = yield from self._load(spec)
        except LenshubError as failure:
            for number in pending:
                self._keep(number, place, ResultRow(error=str(failure)))
            return
        self.notices |= dict.fromkeys(f"{self._progress.label}: {notice}" for notice in info.notices)
        experiment = self._results.experiment
        answerer = Answerer(self._service, self._caller, experiment, experiment.candidates[place], info)
        at_once, self._ended = self._at_once or info.batch_size, [time.monotonic()]
        job = Job([partial(self._step, answerer, number, place) for number in pending], lambda _done: at_once)
        try:
            with closing(job.follow()) as states:
                for state in states:
                    if state.error:
                        raise LenshubError(state.error)
                    yield replace(self._progress, seconds_left=self._seconds_left(at_once))
        finally:
            job.wait(_STOP_SECONDS)

    def _load(self, spec: ModelSpec) -> Generator[RunProgress, None, ModelInfo]:
        """Until the kernels are compiled too, or the first cases would be timed on a slower path."""
        while True:
            with suppress(Busy), closing(self._service.load(self._caller, spec)) as loading:
                yield from (replace(self._progress, loading=progress) for progress in loading)
            if (info := self._service.catalog.info(self._caller, spec)) and not info.compiling:
                return info
            yield replace(self._progress, loading=Progress("load"))
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def _unloaded_after(self, spec: ModelSpec) -> Iterator[None]:
        """A model stays if it was there before, or if someone else is using it."""
        was_there = self._service.catalog.model(self._caller, spec).state in ("ready", "loading")
        try:
            yield
        finally:
            if not was_there:
                with suppress(InvalidRequest):
                    self._service.unload(self._caller, spec)

    def _step(self, answerer: Answerer, number: int, place: int) -> Generator[None, None, None]:
        try:
            row = yield from answerer.answer(self._results.cases[number])
        except LenshubError as refusal:
            row = ResultRow(error=str(refusal))
        except Exception as bug:
            logger.exception("Case %d failed", number + 1)
            row = ResultRow(error=f"It failed unexpectedly: {bug!r}. The log has the details.")
        self._keep(number, place, row)
        yield

    def _keep(self, number: int, place: int, row: ResultRow) -> None:
        with self._lock:
            self._on_row(self._results.add(number, place, row))
            self._progress = replace(self._progress, done=self._progress.done + 1)
            if not row.error:
                self._ended.append(time.monotonic())

    def _seconds_left(self, at_once: int) -> float | None:
        """At this candidate's pace. Cases end in bunches, so until the first bunch is in, at that of the last one."""
        if (count := len(self._ended) - 1) >= at_once:
            self._pace = (self._ended[-1] - self._ended[0]) / count
        if self._pace is None:
            return None
        left = self._progress.total - self._progress.done
        return max(0.0, self._pace * left - min(time.monotonic() - self._ended[-1], self._pace * at_once))
