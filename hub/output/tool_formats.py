"""The forms in which models write tool calls: how each is read, and the grammar that enforces it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hub.core.request import Tool
from hub.output.schemas import json_rule

Call = tuple[str, Mapping[str, Any]]
"""A tool's name and its arguments."""


class UnfinishedCall(ValueError):
    """The text ends inside a value, so a closing marker there is part of that value."""


@dataclass(frozen=True)
class ToolFormat:
    """One form of tool call. A plugin in `lenshub.tool_parsers` is an instance.

    Attributes:
        opening: The marker before a call. If empty, a call is a whole answer that begins with `{`.
        closing: The marker after a call. If empty, the call runs to the end of the answer.
        read: The calls in the text between the markers. It raises `ValueError` for a malformed call, and
            returns none for text that was not meant as one.
        grammar: An llguidance Lark grammar for the text between the markers, when the tool is called.
            Without it, a call cannot be required.
    """

    opening: str
    closing: str
    read: Callable[[str, Sequence[Tool]], Sequence[Call]]
    grammar: Callable[[Tool], str] | None = None


def _as_call(value: Any) -> Call:
    if not isinstance(value, dict) or not isinstance(value.get("name"), str) or not value["name"]:
        raise ValueError("it names no tool")
    arguments = value.get("arguments", value.get("parameters", {}))
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    if not isinstance(arguments, dict):
        raise ValueError("its arguments are not a JSON object")
    return value["name"], arguments


def _read_json(text: str, tools: Sequence[Tool]) -> list[Call]:
    try:
        return [_as_call(json.loads(text))]
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated string"):
            raise UnfinishedCall("a string in it never ends") from error
        raise


def _read_bare_json(text: str, tools: Sequence[Tool]) -> list[Call]:
    """Llama 3 marks nothing, so only the keys tell a call from an answer in JSON. Semicolons part its calls."""
    if not re.match(r'\{\s*("type":\s*"function",\s*)?"name"', text):
        return []
    values = []
    while text:
        value, end = json.JSONDecoder().raw_decode(text)
        values.append(value)
        text = text[end:].lstrip("; \n")
    if not any(key in values[0] for key in ("parameters", "arguments")):
        return []
    return [_as_call(value) for value in values]


def _json_grammar(tool: Tool, *, key: str, margin: str) -> str:
    head = f'{margin}{{"name": {json.dumps(tool.name, ensure_ascii=False)}, "{key}": '
    arguments = json_rule({"type": "object", **tool.parameters})
    return f"start: {json.dumps(head, ensure_ascii=False)} arguments {json.dumps('}' + margin)}\narguments: {arguments}"


TAGGED_JSON = ToolFormat(
    "<tool_call>", "</tool_call>", _read_json, partial(_json_grammar, key="arguments", margin="\n")
)
BARE_JSON = ToolFormat("", "", _read_bare_json, partial(_json_grammar, key="parameters", margin=""))
