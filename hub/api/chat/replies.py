"""Events as OpenAI's chat completion objects, whole or in chunks."""

import uuid
from collections.abc import Iterator, Sequence

from hub.api.chat import manners
from hub.api.chat.body import ChatBody
from hub.api.failures import Failure
from hub.api.relay import Output
from hub.api.replies import Reply, Said, logprob_rows
from hub.core.events import Finished, ReasoningDelta, TextDelta, ToolCalled
from hub.core.openai_json import Json, tool_call


class ChatReply(Reply):
    """Its choices come one after another. The timings of the whole are those of the first, which read the prompt."""

    last_line = b"data: [DONE]\n\n"

    def __init__(self, body: ChatBody, model: str) -> None:
        super().__init__(body, model, parallel_calls=body.parallel_tool_calls)
        self._body = body
        self._identity = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": self._created, "model": model}
        self._ends: list[Finished] = []

    def whole(self, events: Sequence[Output]) -> Json:
        choices, said = [], []
        for event in self._runs(events):
            if not isinstance(event, Finished):
                said.append(event)
                continue
            fields = _fields(said)
            message = {"role": "assistant", "content": None if "tool_calls" in fields else "", **fields}
            choices.append(self._choice(said, event.reason, message=message))
            self._ends.append(event)
            said = []
        return {**self._identity, "object": "chat.completion", "choices": choices, **self._totals()}

    def opening(self, prompt_tokens: int) -> list[Json]:
        opened = self._choice([], delta={"role": "assistant", "content": ""})
        return [self._chunk(opened | {"index": index}) for index in range(self._body.n)]

    def chunks(self, batch: Sequence[Output]) -> Iterator[Json]:
        for event in self._runs(batch):
            if isinstance(event, Finished):
                yield self._chunk(self._choice([], event.reason, delta={})) | self._remarks(event)
                self._ends.append(event)
                if self._body.include_usage and len(self._ends) == self._body.n:
                    yield self._chunk() | self._totals()
                continue
            delta = _fields([event])
            for call in delta.get("tool_calls", ()):
                call["index"] = self._calls - 1
            if delta or self._body.logprobs:
                yield self._chunk(self._choice([event], delta=delta))

    def failed(self, failure: Failure) -> list[Json]:
        return [manners.error(failure)]

    def _chunk(self, *choices: Json) -> Json:
        return {**self._identity, "object": "chat.completion.chunk", "choices": choices}

    def _choice(self, said: list[Said], reason: str | None = None, **content: Json) -> Json:
        tokens = (token for event in said for token in event.tokens)
        logprobs = {"content": logprob_rows(tokens)} if self._body.logprobs and said else None
        return {"index": len(self._ends), **content, "logprobs": logprobs, "finish_reason": reason}

    def _totals(self) -> Json:
        first, written = self._ends[0], sum(end.completion_tokens for end in self._ends)
        usage = {
            "prompt_tokens": first.prompt_tokens,
            "completion_tokens": written,
            "total_tokens": first.prompt_tokens + written,
            "prompt_tokens_details": {"cached_tokens": first.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": self._reasoning_tokens},
        }
        return {"usage": usage, **self._remarks(first)}


def _fields(said: list[Said]) -> Json:
    fields = {
        "reasoning_content": "".join(event.text for event in said if isinstance(event, ReasoningDelta)),
        "content": "".join(event.text for event in said if isinstance(event, TextDelta)),
        "tool_calls": [tool_call(event.call) for event in said if isinstance(event, ToolCalled)],
    }
    return {name: value for name, value in fields.items() if value}
