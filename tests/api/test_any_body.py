"""No body, in any dialect, gives more than a request or a refusal; and no cutting of an answer changes it."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.api.chat import CHAT
from hub.api.messages import MESSAGES
from hub.api.responses import RESPONSES
from hub.api.shapes import parse_body
from hub.core.errors import InvalidRequest
from hub.core.events import Finished, Notice, ReasoningDelta, TextDelta, ToolCalled
from hub.core.messages import ToolCall
from hub.core.openai_json import chat_body
from tests.api.test_requests import EVERYTHING

TEXT, SCHEMA = {"type": "text", "text": "Hi"}, {"type": "json_schema", "schema": {}}
RESPONSE = {
    "input": [
        {"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}, TEXT]},
        {"type": "reasoning", "summary": [TEXT]},
        {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": [{"type": "input_file", "file_url": "data:,"}]},
    ],
    "tools": [
        {"type": "function", "name": "f"},
        {"type": "namespace", "name": "n", "tools": [{"type": "function", "name": "f"}, {"type": "custom"}]},
    ],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "f"}]},
    "text": {"format": SCHEMA},
}
MESSAGE = {
    "system": [TEXT],
    "messages": [
        {"role": "user", "content": [{"type": "document", "source": {"type": "content", "content": [TEXT]}}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [TEXT]}]},
    ],
    "tools": [{"name": "f", "input_schema": {}}],
    "thinking": {"type": "enabled", "budget_tokens": 5},
    "output_config": {"format": SCHEMA},
}
BODIES = {
    "chat": (CHAT, chat_body("model", EVERYTHING, lambda media: [])),
    "responses": (RESPONSES, RESPONSE),
    "messages": (MESSAGES, MESSAGE),
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text(max_size=3) | st.just("{field}"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "role", "name"]), inner),
    max_leaves=3,
)


def _places(value, path=()):
    yield path
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, child in children:
        yield from _places(child, (*path, step))


def _replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = _replaced(value[path[0]], path[1:], new)
    return copy


def _request(dialect, body):
    return dialect.to_request(parse_body(dialect.body, json.dumps(body).encode()), lambda sent: ())


@pytest.mark.parametrize("name", BODIES)
@given(st.data(), JSON)
def test_any_value_anywhere_gives_a_request_or_a_refusal(name, data, value):
    dialect, body = BODIES[name]
    assert len(_request(dialect, body).messages) > 2
    try:
        assert _request(dialect, _replaced(body, data.draw(st.sampled_from(list(_places(body)))), value)).messages
    except InvalidRequest as refusal:
        assert str(refusal).endswith(".")


WORDS = st.sampled_from(["", "a", "é\n"])
EVENTS = st.builds(TextDelta, WORDS) | st.builds(ReasoningDelta, WORDS) | st.builds(Notice, WORDS)
EVENTS |= st.just(ToolCalled(ToolCall("1", "f", '{"a": 1}')))


@pytest.mark.parametrize("name", ["responses", "messages"])
@given(st.lists(st.lists(EVENTS, min_size=1, max_size=3), max_size=4))
def test_a_stream_builds_the_whole_answer_however_it_is_batched(name, batches):
    dialect, body = BODIES[name]
    batches, body = [*batches, [Finished("stop", 1, 1)]], dialect.body.model_validate(body)
    whole = dialect.reply(body, "model").whole([event for batch in batches for event in batch])
    reply, built = dialect.reply(body, "model"), {}
    for event in (event for batch in batches for event in reply.chunks(batch)):
        if re.search(r"\.delta|block_delta", event["type"]):
            index, delta = event.get("index", event.get("output_index")), event["delta"]
            built[index] = built.get(index, "") + (delta if name == "responses" else _words(delta))
    items = whole["output" if name == "responses" else "content"]
    assert list(built.items()) == [(index, _words(item)) for index, item in enumerate(items)]


def _words(part):
    if "input" in part:
        return json.dumps(part["input"])
    inner = part.get("content") or [part]
    return "".join(inner[0].get(field, "") for field in ("text", "thinking", "partial_json", "arguments"))
