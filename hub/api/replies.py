"""Events as OpenAI's chat completion objects, whole or in chunks."""

import time
import uuid
from collections.abc import Iterator, Sequence
from itertools import groupby

from hub.api.body import Body
from hub.api.relay import Output
from hub.core.events import Finished, Notice, ReasoningDelta, TextDelta, Token, ToolCalled
from hub.core.openai_json import Json, tool_call

IMPOSSIBLE = -9999.0
"""OpenAI's log-probability for a token that has none; JSON cannot spell minus infinity."""

Said = TextDelta | ReasoningDelta | ToolCalled


class Reply:
    """The answer to one body. Use either `whole`, or `opening` and then `chunks`."""

    def __init__(self, body: Body) -> None:
        self._identity = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": body.model}
        self._with_logprobs = body.logprobs
        self._with_usage = body.stream_options.include_usage
        self._parallel_calls = body.parallel_tool_calls
        self._calls = 0
        self._notices: list[str] = []

    def whole(self, events: Sequence[Output]) -> Json:
        finished = next(event for event in reversed(events) if isinstance(event, Finished))
        said = [event for event in events if isinstance(event, Said)]
        fields = self._fields(said)
        for call in fields.get("tool_calls", ()):
            del call["index"]
        message = {"role": "assistant", "content": None if self._calls else "", **fields}
        choice = {"index": 0, "message": message, "logprobs": self._logprobs(said), "finish_reason": finished.reason}
        whole = {**self._identity, "object": "chat.completion", "choices": [choice], "usage": _usage(finished)}
        return whole | self._noticed(events)

    def opening(self) -> Json:
        return self._chunk({"role": "assistant", "content": ""})

    def chunks(self, batch: Sequence[Output]) -> Iterator[Json]:
        """A chunk for each run of events of one kind."""
        for _, run in groupby((event for event in batch if isinstance(event, Said)), type):
            said = list(run)
            delta, logprobs = self._fields(said), self._logprobs(said)
            if delta or logprobs:
                yield self._chunk(delta, logprobs=logprobs)
        notices = self._noticed(batch)
        if isinstance(finished := batch[-1], Finished):
            yield self._chunk({}, finish_reason=finished.reason) | notices
            if self._with_usage:
                yield self._chunk({}) | {"choices": [], "usage": _usage(finished)}

    def _noticed(self, events: Sequence[Output]) -> Json:
        """All that was left out or cut so far, in a field of our own."""
        self._notices += [event.text for event in events if isinstance(event, Notice)]
        return {"notices": self._notices} if self._notices else {}

    def _chunk(self, delta: Json, logprobs: Json | None = None, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": finish_reason}
        return {**self._identity, "object": "chat.completion.chunk", "choices": [choice]}

    def _fields(self, said: list[Said]) -> Json:
        calls = []
        for event in said:
            if isinstance(event, ToolCalled) and (self._parallel_calls or not self._calls):
                calls.append({"index": self._calls, **tool_call(event.call)})
                self._calls += 1
        fields = {
            "reasoning_content": "".join(event.text for event in said if isinstance(event, ReasoningDelta)),
            "content": "".join(event.text for event in said if isinstance(event, TextDelta)),
            "tool_calls": calls,
        }
        return {name: value for name, value in fields.items() if value}

    def _logprobs(self, said: list[Said]) -> Json | None:
        if not self._with_logprobs:
            return None
        tokens = (token for event in said for token in event.tokens)
        return {"content": [_row(token) | {"top_logprobs": list(map(_row, token.alternatives))} for token in tokens]}


def _row(token: Token) -> Json:
    logprob = IMPOSSIBLE if token.logprob is None else max(IMPOSSIBLE, token.logprob)
    return {"token": token.piece.decode(errors="backslashreplace"), "logprob": logprob, "bytes": list(token.piece)}


def _usage(finished: Finished) -> Json:
    return {
        "prompt_tokens": finished.prompt_tokens,
        "completion_tokens": finished.completion_tokens,
        "total_tokens": finished.prompt_tokens + finished.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": finished.cached_tokens},
    }
