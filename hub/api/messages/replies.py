"""Events as Anthropic's message object, whole or as the events that build it."""

import json
import uuid
from collections.abc import Iterator, Sequence

from hub.api.failures import Failure
from hub.api.messages import manners
from hub.api.messages.body import MessagesBody
from hub.api.replies import ListedReply, Stretch
from hub.core.errors import ModelError
from hub.core.events import Finished, ReasoningDelta, TextDelta, Token, ToolCalled
from hub.core.messages import ToolCall
from hub.core.openai_json import Json

SIGNATURE = "unsigned"
"""We check none, but clients hand back only the reasoning that has one."""
_DELTAS = {
    TextDelta: ("text_delta", "text"),
    ReasoningDelta: ("thinking_delta", "thinking"),
    ToolCalled: ("input_json_delta", "partial_json"),
}
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}


class MessagesReply(ListedReply):
    def __init__(self, body: MessagesBody, model: str) -> None:
        super().__init__(body, model, parallel_calls=not body.tool_choice.disable_parallel_tool_use)
        self._body = body
        self._id = f"msg_{uuid.uuid4().hex}"
        self._content: list[Json] = []
        self._outcome: Json = {"stop_reason": None, "stop_sequence": None}

    def opening(self, prompt_tokens: int) -> list[Json]:
        usage = {"input_tokens": prompt_tokens, "output_tokens": 0}
        return [{"type": "message_start", "message": self._result() | {"usage": usage}}]

    def failed(self, failure: Failure) -> list[Json]:
        return [manners.error(failure)]

    def _opened(self, stretch: Stretch) -> list[Json]:
        return [{"type": "content_block_start", "index": stretch.index, "content_block": _block(stretch)}]

    def _extended(self, stretch: Stretch, text: str, tokens: Sequence[Token]) -> Json:
        kind, field = _DELTAS[type(stretch.first)]
        return _delta(stretch, {"type": kind, field: text})

    def _closed(self, stretch: Stretch, *, cut: bool) -> Iterator[Json]:
        self._content.append(_block(stretch))
        if isinstance(stretch.first, ReasoningDelta):
            yield _delta(stretch, {"type": "signature_delta", "signature": SIGNATURE})
        yield {"type": "content_block_stop", "index": stretch.index}

    def _finished(self, finished: Finished) -> list[Json]:
        met = finished.stop_string if finished.reason == "stop" else ""
        ending = {
            "stop_reason": "stop_sequence" if met else _STOP_REASONS[finished.reason],
            "stop_sequence": met or None,
        }
        # Here `input_tokens` leaves out the cached ones, which only a client that asks for caching expects.
        cached = finished.cached_tokens if self._body.asks_for_caching else 0
        usage = {
            "input_tokens": finished.prompt_tokens - cached,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": cached,
            "output_tokens": finished.completion_tokens,
        }
        totals = {"usage": usage, **self._remarks(finished)}
        self._outcome = ending | totals
        return [{"type": "message_delta", "delta": ending, **totals}, {"type": "message_stop"}]

    def _result(self) -> Json:
        identity = {"id": self._id, "type": "message", "role": "assistant", "model": self._model}
        return {**identity, "content": list(self._content), **self._outcome}


def _delta(stretch: Stretch, delta: Json) -> Json:
    return {"type": "content_block_delta", "index": stretch.index, "delta": delta}


def _block(stretch: Stretch) -> Json:
    """As far as it has come."""
    match stretch.first:
        case ToolCalled(call):
            return {"type": "tool_use", "id": call.id, "name": call.name, "input": _input(call) if stretch.text else {}}
        case ReasoningDelta():
            return {"type": "thinking", "thinking": stretch.text, "signature": SIGNATURE if stretch.text else ""}
    return {"type": "text", "text": stretch.text}


def _input(call: ToolCall) -> object:
    try:
        return json.loads(call.arguments)
    except ValueError as error:  # A remote engine's calls are not checked.
        raise ModelError(f"The model called {call.name} with arguments that are not JSON. Try again.") from error
