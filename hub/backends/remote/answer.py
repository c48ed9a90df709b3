"""A server's chunks as our events."""

from __future__ import annotations

import secrets
import time
from dataclasses import dataclass, field

from pydantic import BaseModel

from hub.core.events import (
    Event,
    Finished,
    FinishReason,
    Notice,
    Progress,
    ReasoningDelta,
    TextDelta,
    Token,
    ToolCalled,
)
from hub.core.messages import ToolCall


class _Row(BaseModel):
    """llama.cpp adds the token's `id`."""

    id: int = -1
    token: str = ""
    bytes: list[int] | None = None
    logprob: float | None = None
    top_logprobs: list[_Row] | None = None

    def as_token(self) -> Token:
        piece = self.token.encode() if self.bytes is None else bytes(self.bytes)
        return Token(self.id, piece, self.logprob, tuple(row.as_token() for row in self.top_logprobs or ()))


class _Logprobs(BaseModel):
    content: list[_Row] | None = None


class _FunctionPiece(BaseModel):
    name: str | None = None
    arguments: str | None = None


class _CallPiece(BaseModel):
    index: int = 0
    id: str | None = None
    function: _FunctionPiece | None = None


class _Delta(BaseModel):
    """vLLM and Ollama say `reasoning`; SGLang, FastDeploy, llama.cpp and older vLLM say `reasoning_content`."""

    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_CallPiece] | None = None


class _Choice(BaseModel):
    """vLLM and SGLang each have a name for the stop string, or the id of the token, that ended it."""

    delta: _Delta = _Delta()
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None
    stop_reason: str | int | None = None
    matched_stop: str | int | None = None


class _PromptDetails(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _PromptDetails | None = None


class StreamChunk(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


@dataclass
class _PendingCall:
    id: str
    name: str = ""
    arguments: str = ""


@dataclass
class StreamedAnswer:
    """One answer as it arrives. Tool calls come in pieces, and are held until it ends."""

    finish_reason: str | None = None
    _stop_string: str = ""
    _calls: list[_PendingCall] = field(default_factory=list)
    _open_calls: dict[int, _PendingCall] = field(default_factory=dict)
    _tokens: list[Token] = field(default_factory=list)
    _usage: _Usage | None = None
    _asked_at: float = field(default_factory=time.monotonic)
    _arrivals: list[float] = field(default_factory=list)

    @property
    def progress(self) -> Progress:
        return Progress("answer", len(self._arrivals)) if self._arrivals else Progress("prompt")

    @property
    def called(self) -> bool:
        return bool(self._calls)

    def push(self, chunk: StreamChunk) -> list[Event]:
        self._usage = chunk.usage or self._usage
        if not chunk.choices:
            return []
        choice, delta = chunk.choices[0], chunk.choices[0].delta
        self.finish_reason = choice.finish_reason or self.finish_reason
        if isinstance(met := choice.stop_reason or choice.matched_stop, str):
            self._stop_string = met
        if choice.logprobs:
            self._tokens += (row.as_token() for row in choice.logprobs.content or ())
        for piece in delta.tool_calls or ():
            self._extend_call(piece)
        events: list[Event] = []
        if reasoning := delta.reasoning or delta.reasoning_content:
            events.append(ReasoningDelta(reasoning, self._take_tokens()))
        if delta.content:
            events.append(TextDelta(delta.content, self._take_tokens()))
        if events or delta.tool_calls:
            self._arrivals.append(time.monotonic())
        return events

    def finish(self) -> list[Event]:
        cut_off = self._calls.pop() if self._calls and self.finish_reason == "length" else None
        events: list[Event] = [
            ToolCalled(ToolCall(call.id, call.name, call.arguments or "{}"), self._take_tokens())
            for call in self._calls
        ]
        if cut_off:
            events.append(TextDelta(f"{cut_off.name}({cut_off.arguments}", self._take_tokens()))
            events.append(Notice("The model's tool call is cut off, so it is shown as text."))
        if self._tokens:
            events.append(TextDelta("", self._take_tokens()))
        return [*events, self._finished()]

    def _finished(self) -> Finished:
        # vLLM ends the call of a named tool with "stop".
        reason: FinishReason = "length" if self.finish_reason == "length" else "tool_calls" if self._calls else "stop"
        usage = self._usage or _Usage(completion_tokens=len(self._arrivals))
        details = usage.prompt_tokens_details or _PromptDetails()
        arrivals = self._arrivals or [time.monotonic()]
        return Finished(
            reason,
            usage.prompt_tokens,
            usage.completion_tokens,
            details.cached_tokens or 0,
            first_token_seconds=arrivals[0] - self._asked_at,
            decode_seconds=arrivals[-1] - arrivals[0],
            stop_string=self._stop_string,
        )

    def _extend_call(self, piece: _CallPiece) -> None:
        call = self._open_calls.get(piece.index)
        if call is None or (piece.id and piece.id != call.id):  # Some servers give every call the index 0.
            call = self._open_calls[piece.index] = _PendingCall(piece.id or f"call_{secrets.token_hex(12)}")
            self._calls.append(call)
        if piece.function:
            call.name = piece.function.name or call.name
            call.arguments += piece.function.arguments or ""

    def _take_tokens(self) -> tuple[Token, ...]:
        tokens, self._tokens = tuple(self._tokens), []
        return tokens
