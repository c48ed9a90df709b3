"""Events on their way out, in any dialect."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from hub.api.failures import Failure
from hub.api.relay import Output
from hub.api.shapes import Body
from hub.core.events import Finished, Notice, ReasoningDelta, TextDelta, Token, ToolCalled
from hub.core.openai_json import Json

IMPOSSIBLE = -9999.0
"""OpenAI's log-probability for a token that has none; JSON cannot spell minus infinity."""

Said = TextDelta | ReasoningDelta | ToolCalled


class Reply(ABC):
    """The answer to one body. Use either `whole`, or `opening` and then `chunks`.

    Attributes:
        last_line: What ends a stream, after its last event.
    """

    last_line = b""

    def __init__(self, body: Body, model: str, *, parallel_calls: bool) -> None:
        self._model = model
        self._created = int(time.time())
        self._parallel_calls = parallel_calls
        self._notices = dict.fromkeys(body.notices)
        self._calls = 0
        self._reasoning_tokens = 0

    @abstractmethod
    def whole(self, events: Sequence[Output]) -> Json: ...

    @abstractmethod
    def opening(self, prompt_tokens: int) -> Iterable[Json]:
        """`prompt_tokens` is 0 if the backend tells only at the end."""

    @abstractmethod
    def chunks(self, batch: Sequence[Output]) -> Iterator[Json]: ...

    @abstractmethod
    def failed(self, failure: Failure) -> Iterable[Json]:
        """How a stream that has begun tells of a failure."""

    def _runs(self, events: Sequence[Output]) -> Iterator[Said | Finished]:
        """What the client is to see, with neighbouring deltas of one kind as one."""
        for kind, run in groupby(events, type):
            if kind in (TextDelta, ReasoningDelta):
                deltas = [event for event in run if isinstance(event, TextDelta | ReasoningDelta)]
                tokens = tuple(token for delta in deltas for token in delta.tokens)
                self._reasoning_tokens += len(tokens) * (kind is ReasoningDelta)
                yield type(deltas[0])("".join(delta.text for delta in deltas), tokens)
                continue
            for event in run:
                if isinstance(event, Notice):
                    self._notices[event.text] = None
                elif isinstance(event, ToolCalled) and self._calls and not self._parallel_calls:
                    yield TextDelta("", event.tokens)
                else:
                    self._calls = self._calls + 1 if isinstance(event, ToolCalled) else 0
                    yield event

    def _remarks(self, finished: Finished) -> Json:
        """Fields of our own: the timings, and all that was left out or cut so far."""
        return {"timings": _timings(finished)} | ({"notices": list(self._notices)} if self._notices else {})


@dataclass
class Stretch:
    """Reasoning, text or a call, from its `first` event to the next of another kind. `index` counts from 0."""

    index: int
    first: Said
    pieces: list[str] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class ListedReply(Reply):
    """An answer that is a list of stretches, each of which a stream opens, extends and closes."""

    _open: Stretch | None = None
    _count = 0

    def whole(self, events: Sequence[Output]) -> Json:
        deque(self.chunks(events), maxlen=0)
        return self._result()

    def chunks(self, batch: Sequence[Output]) -> Iterator[Json]:
        for event in self._runs(batch):
            if isinstance(event, Finished):
                yield from self._close(cut=event.reason == "length")
                yield from self._finished(event)
            else:
                yield from self._add(event)

    def _add(self, event: Said) -> Iterator[Json]:
        is_call = isinstance(event, ToolCalled)
        text = event.call.arguments if isinstance(event, ToolCalled) else event.text
        if self._open is None or type(event) is not type(self._open.first):
            if not (text or is_call):  # It carries only tokens that have no text.
                return
            yield from self._close()
            self._open, self._count = Stretch(self._count, event), self._count + 1
            yield from self._opened(self._open)
        self._open.pieces.append(text)
        self._open.tokens += event.tokens
        if text:
            yield self._extended(self._open, text, event.tokens)
        if is_call:
            yield from self._close()

    def _close(self, *, cut: bool = False) -> Iterator[Json]:
        if stretch := self._open:
            self._open = None
            yield from self._closed(stretch, cut=cut)

    @abstractmethod
    def _opened(self, stretch: Stretch) -> Iterable[Json]: ...

    @abstractmethod
    def _extended(self, stretch: Stretch, text: str, tokens: Sequence[Token]) -> Json: ...

    @abstractmethod
    def _closed(self, stretch: Stretch, *, cut: bool) -> Iterable[Json]: ...

    @abstractmethod
    def _finished(self, finished: Finished) -> Iterable[Json]: ...

    @abstractmethod
    def _result(self) -> Json:
        """The whole answer, so far."""


def logprob_rows(tokens: Iterable[Token]) -> list[Json]:
    return [_row(token) | {"top_logprobs": list(map(_row, token.alternatives))} for token in tokens]


def _row(token: Token) -> Json:
    logprob = IMPOSSIBLE if token.logprob is None else max(IMPOSSIBLE, token.logprob)
    return {"token": token.piece.decode(errors="backslashreplace"), "logprob": logprob, "bytes": list(token.piece)}


def _timings(finished: Finished) -> Json:
    """By llama.cpp's names, which chat clients know how to show."""
    read, seconds = finished.prompt_tokens - finished.cached_tokens, finished.first_token_seconds
    timings = {
        "cache_n": finished.cached_tokens,
        "prompt_n": read,
        "prompt_ms": 1000 * seconds,
        "prompt_per_second": read / seconds if seconds > 0 else 0.0,
        "predicted_n": finished.completion_tokens,
        "predicted_ms": 1000 * finished.decode_seconds,
        "predicted_per_second": finished.tokens_per_second,
        "draft_n": finished.drafted_tokens,
        "draft_n_accepted": finished.accepted_tokens,
    }
    return {name: round(value, 2) for name, value in timings.items()}
