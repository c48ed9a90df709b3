"""Events as OpenAI's response object, whole or as the events that build it."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from hub.api.chat import manners
from hub.api.failures import Failure
from hub.api.replies import ListedReply, Stretch, logprob_rows
from hub.api.responses.body import ResponsesBody
from hub.core.events import Finished, ReasoningDelta, Token, ToolCalled
from hub.core.openai_json import Json

_ECHOED = {"instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "temperature", "text"}
_ECHOED |= {"tool_choice", "tools", "top_logprobs", "top_p", "truncation"}


@dataclass(frozen=True)
class _PartKind:
    """The one part of an item: its `type`, the item's `list` that holds it, and what its events are named for."""

    type: str
    list: str
    part_event: str
    text_event: str


_TEXT = _PartKind("output_text", "content", "content_part", "output_text")
_THOUGHT = _PartKind("reasoning_text", "content", "content_part", "reasoning_text")
_SUMMARY = _PartKind("summary_text", "summary", "reasoning_summary_part", "reasoning_summary_text")


class ResponsesReply(ListedReply):
    """A client that asks for a summary of the reasoning looks nowhere else, so it gets all of it there."""

    def __init__(self, body: ResponsesBody, model: str) -> None:
        super().__init__(body, model, parallel_calls=body.parallel_tool_calls)
        self._body = body
        self._id = uuid.uuid4().hex
        self._numbers = count()
        self._output: list[Json] = []
        self._outcome: Json = {"status": "in_progress"}

    def opening(self, prompt_tokens: int) -> list[Json]:
        return [self._event(name, response=self._result()) for name in ("created", "in_progress")]

    def failed(self, failure: Failure) -> Iterator[Json]:
        """The `openai` client raises at an event that has an `error`. Others wait for the response's end."""
        error = manners.error(failure)["error"]
        yield {**error, "type": "error", "error": error, "sequence_number": next(self._numbers)}
        code = "rate_limit_exceeded" if failure.status == 429 else "server_error"
        self._outcome = {"status": "failed", "error": {"code": code, "message": failure.message}}
        yield self._event("failed", response=self._result())

    def _opened(self, stretch: Stretch) -> Iterator[Json]:
        yield self._event("output_item.added", output_index=stretch.index, item=self._item(stretch, "in_progress"))
        if kind := self._kind(stretch):
            yield self._event(f"{kind.part_event}.added", **self._place(stretch), part=self._part(stretch, kind))

    def _extended(self, stretch: Stretch, text: str, tokens: Sequence[Token]) -> Json:
        kind = self._kind(stretch)
        name = kind.text_event if kind else "function_call_arguments"
        return self._event(f"{name}.delta", **self._place(stretch), delta=text, **self._logprobs(kind, tokens))

    def _closed(self, stretch: Stretch, *, cut: bool) -> Iterator[Json]:
        item, place = self._item(stretch, "incomplete" if cut else "completed"), self._place(stretch)
        if kind := self._kind(stretch):
            part = self._part(stretch, kind)
            item[kind.list] = [part]
            logprobs = self._logprobs(kind, stretch.tokens)
            yield self._event(f"{kind.text_event}.done", **place, text=part["text"], **logprobs)
            yield self._event(f"{kind.part_event}.done", **place, part=part)
        else:
            yield self._event("function_call_arguments.done", **place, name=item["name"], arguments=stretch.text)
        self._output.append(item)
        yield self._event("output_item.done", output_index=stretch.index, item=item)

    def _finished(self, finished: Finished) -> list[Json]:
        usage = {
            "input_tokens": finished.prompt_tokens,
            "input_tokens_details": {"cached_tokens": finished.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": finished.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": self._reasoning_tokens},
            "total_tokens": finished.prompt_tokens + finished.completion_tokens,
        }
        self._outcome = {"usage": usage, **self._remarks(finished)}
        if finished.reason == "length":
            self._outcome |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        else:
            self._outcome |= {"status": "completed", "completed_at": int(time.time())}
        return [self._event(self._outcome["status"], response=self._result())]

    def _result(self) -> Json:
        return {
            "id": f"resp_{self._id}",
            "object": "response",
            "created_at": self._created,
            "model": self._model,
            "output": list(self._output),
            **dict.fromkeys(("error", "incomplete_details", "previous_response_id", "usage")),
            **self._body.model_dump(include=_ECHOED, by_alias=True),
            "reasoning": self._body.reasoning.model_dump(include={"effort", "summary"}),
            "store": False,
            **self._outcome,
        }

    def _event(self, name: str, /, **fields: Any) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}

    def _kind(self, stretch: Stretch) -> _PartKind | None:
        if isinstance(stretch.first, ReasoningDelta):
            return _SUMMARY if self._body.reasoning.summary else _THOUGHT
        return None if isinstance(stretch.first, ToolCalled) else _TEXT

    def _item_id(self, stretch: Stretch) -> str:
        prefix = {None: "fc", _TEXT: "msg"}.get(self._kind(stretch), "rs")
        return f"{prefix}_{self._id}{stretch.index}"

    def _item(self, stretch: Stretch, status: str) -> Json:
        """With no part in it yet."""
        item = {"id": self._item_id(stretch), "status": status}
        match stretch.first:
            case ToolCalled(call):
                return item | {
                    "type": "function_call",
                    "call_id": call.id,
                    **self._body.toolbox.address(call.name),
                    "arguments": stretch.text,
                }
            case ReasoningDelta():
                return {**item, "type": "reasoning", "summary": [], "content": []}
        return {**item, "type": "message", "role": "assistant", "content": []}

    def _place(self, stretch: Stretch) -> Json:
        kind = self._kind(stretch)
        inner = {f"{kind.list}_index": 0} if kind else {}
        return {"item_id": self._item_id(stretch), "output_index": stretch.index, **inner}

    def _part(self, stretch: Stretch, kind: _PartKind) -> Json:
        extras = {"annotations": [], **self._logprobs(kind, stretch.tokens)} if kind is _TEXT else {}
        return {"type": kind.type, "text": stretch.text, **extras}

    def _logprobs(self, kind: _PartKind | None, tokens: Sequence[Token]) -> Json:
        return {"logprobs": logprob_rows(tokens if self._body.logprobs else ())} if kind is _TEXT else {}
