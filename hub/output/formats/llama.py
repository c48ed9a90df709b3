"""Llama 3.1's calls: an answer that is all `{"name": ..., "parameters": {...}}`."""

import re
from collections.abc import Sequence
from functools import partial

from hub.core.request import Tool
from hub.output.tool_formats import BARE_CALL, Call, ToolFormat, as_call, json_call_grammar, take_json


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    """Nothing is marked, so only the keys tell a call from an answer in JSON. Semicolons part its calls."""
    if not re.match(BARE_CALL, text):
        return []
    values = []
    while text:
        value, rest = take_json(text)
        values.append(value)
        text = rest.lstrip("; \n")
    if not any(key in values[0] for key in ("parameters", "arguments")):
        return []
    return [as_call(value) for value in values]


CALLS = ToolFormat(
    "",
    "",
    _read,
    partial(json_call_grammar, key="parameters"),
    separator="; ",
    signs=('"parameters": ', r"<\|start_header_id\|>"),
)
