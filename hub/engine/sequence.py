"""All of one request's state. None of it lives on the model, so any number can be stepped in any order."""

from __future__ import annotations

import time
from collections.abc import Generator
from dataclasses import dataclass, field

from torch import Tensor
from transformers import Cache

from hub.core.events import Event, Finished, FinishReason, Notice, Progress
from hub.core.request import Request
from hub.engine.kv_cache import States, can_rewind, copy_states
from hub.engine.model_runner import Decoder
from hub.engine.prefix_cache import Key
from hub.engine.sampling import Sampler
from hub.output import AnswerStream
from hub.prompt.builder import Prompt


@dataclass
class Context:
    """The tokens so far, of which the first `computed` are in the cache; `reused` of those came from earlier work."""

    prompt: Prompt
    tokens: list[int]
    cache: Cache
    checkpoints: dict[int, States]
    reused: int
    computed: int
    position_offset: int

    @property
    def key(self) -> Key:
        """What the cache holds."""
        return (*self.prompt.key, *self.tokens[len(self.prompt.ids) :])[: self.computed]

    @property
    def generated(self) -> int:
        return len(self.tokens) - len(self.prompt.ids)

    def checkpoint(self) -> None:
        """Let a later prompt resume from here, in a model whose cache cannot be rewound."""
        if not can_rewind(self.cache) and self.computed not in self.checkpoints:
            self.checkpoints[self.computed] = copy_states(self.cache)


@dataclass(frozen=True)
class Writer:
    """What turns logits into the answer."""

    sampler: Sampler
    stream: AnswerStream
    end_ids: frozenset[int]
    max_tokens: int


@dataclass(eq=False)
class Sequence:
    """It reads while `reading` lasts, then decodes a token a step with the `decoder` that it started on."""

    request: Request
    decoder: Decoder
    reading: Generator[Progress, None, None] | None = None
    context: Context | None = None
    writer: Writer | None = None
    memory_bytes: int = 0
    done: bool = False
    _started: float = field(default_factory=time.perf_counter)
    _first_token: float = 0.0
    _outbox: list[Event | Exception] = field(default_factory=list)

    @property
    def decoding(self) -> bool:
        return self.reading is None

    @property
    def needs_exact_logits(self) -> bool:
        """It may use logits far from the top. Log-probabilities that are only for the eye do not."""
        request = self.request
        constrained = request.schema is not None or request.tool_choice == "required"
        return constrained or (request.logprobs is not None and not request.inspect)

    def emit(self, *events: Event) -> None:
        self._outbox += events

    def drain(self) -> list[Event | Exception]:
        drained, self._outbox = self._outbox, []
        return drained

    def fail(self, error: Exception) -> None:
        """End with an error. The cache may be half written, so nothing of it is kept."""
        self._outbox.append(error)
        self.context, self.done = None, True

    def accept(self, logits: Tensor) -> None:
        """Take the logits that follow the last token, and choose the next."""
        context, writer = self.context, self.writer
        assert context is not None and writer is not None
        context.computed += 1
        token = writer.sampler.choose(logits)
        context.tokens.append(token.id)
        self._first_token = self._first_token or time.perf_counter()
        self.emit(*writer.stream.push(token) or [Progress("answer", context.generated)])
        if token.id in writer.end_ids or writer.stream.stopped:
            self._finish(context, writer, "stop")
        elif context.generated >= writer.max_tokens:
            self._finish(context, writer, "length")

    def _finish(self, context: Context, writer: Writer, reason: FinishReason) -> None:
        self.emit(*writer.stream.finish())
        if writer.sampler.broke_loop:
            self.emit(Notice("The model was repeating itself, so its JSON was closed early."))
        finished = Finished(
            "tool_calls" if writer.stream.called and reason == "stop" else reason,
            prompt_tokens=len(context.prompt.ids),
            completion_tokens=context.generated,
            cached_tokens=context.reused,
            first_token_seconds=self._first_token - self._started,
            decode_seconds=time.perf_counter() - self._first_token,
        )
        self.emit(finished)
        self.done = True
