"""One candidate's answer to a case, and what it cost."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager

from hub.batch.cases import Case
from hub.batch.experiment import Candidate, Experiment
from hub.batch.keys import revision_of
from hub.batch.rows import ResultRow
from hub.core.errors import InvalidRequest
from hub.core.events import Finished, Notice, TextDelta
from hub.core.info import ModelInfo
from hub.core.messages import Document, Message
from hub.jobs.patience import generate_patiently
from hub.media import ReadOptions
from hub.service import Caller, Service

CUT_OFF = "The answer is cut off at the token limit."


def question_of(service: Service, caller: Caller, case: Case, candidate: Candidate, *, vision: bool) -> Message:
    """The files are read as a chat reads them."""
    prompt, options = candidate.prompt_for(case), ReadOptions(pdf="auto").for_detail(candidate.detail)
    if case.problem or not (prompt or case.files):
        raise InvalidRequest(case.problem or "This case has no file and no prompt. Give it either.")
    parts = [
        part for file in case.files for part in service.files.read_file(caller, file, None, options, vision=vision)
    ]
    return Message.of("user", *parts, *filter(None, [prompt]))


class SharedClock:
    """Thread-safe. Each second is split among all who are under way in it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._sharers, self._seconds, self._read = 0, 0.0, clock()

    def join(self, count: int) -> float:
        """Add sharers, or take them away. The difference between two results is one's share of the time between."""
        with self._lock:
            now = self._clock()
            self._seconds += (now - self._read) / max(1, self._sharers)
            self._sharers, self._read = self._sharers + count, now
            return self._seconds


class Answerer:
    """Thread-safe."""

    def __init__(
        self, service: Service, caller: Caller, experiment: Experiment, candidate: Candidate, info: ModelInfo
    ) -> None:
        self._service, self._caller, self._candidate, self._vision = service, caller, candidate, info.vision
        self._spec, self._setup = experiment.spec(candidate), experiment.setup(candidate)
        self._revision = revision_of(self._spec)
        self._clock = SharedClock()

    def answer(self, case: Case) -> Generator[None, None, ResultRow]:
        question = question_of(self._service, self._caller, case, self._candidate, vision=self._vision)
        request = self._setup.request((question,), trim=True, batched=True, task=True)
        documents = (part for part in question.parts if isinstance(part, Document))
        notes = [f"{file.name}: {', '.join(file.remarks)}." for file in documents if file.remarks]
        pieces, finished = [], Finished("stop", 0, 0)
        events = generate_patiently(self._service, self._caller, self._spec, request)
        with self._sharing() as share, closing(events):
            for event in events:
                match event:
                    case TextDelta():
                        pieces.append(event.text)
                    case Notice():
                        notes.append(event.text)
                    case Finished():
                        finished = event
                yield
        return ResultRow(
            answer="".join(pieces).strip(),
            notes=" ".join([*notes, CUT_OFF] if finished.reason == "length" else notes),
            prompt_tokens=finished.prompt_tokens,
            completion_tokens=finished.completion_tokens,
            first_token_seconds=round(share[0] * finished.first_token_seconds, 4),
            seconds=round(share[0] * (finished.first_token_seconds + finished.decode_seconds), 4),
            revision=self._revision,
        )

    @contextmanager
    def _sharing(self) -> Iterator[list[float]]:
        """Afterwards the list holds the part of an engine's seconds that is this case's own.

        Our scheduler has counted only that. Another engine's seconds include its work on the cases beside this one.
        """
        share, started, joined = [1.0], time.monotonic(), self._clock.join(1)
        try:
            yield share
        finally:
            own = self._clock.join(-1) - joined
            if not self._spec.options.runs_on_torch:
                share[0] = own / max(time.monotonic() - started, 1e-9)
