"""Tools for a model whose chat template knows none: definitions, calls and results as plain text."""

import json
from collections.abc import Sequence
from itertools import groupby

from hub.core.messages import Message, Part, Text, ToolCall, ToolResult
from hub.core.request import Tool
from hub.output.dialects import Dialect
from hub.output.tool_formats import TAGGED_JSON


def spell_out_tools(messages: Sequence[Message], tools: Sequence[Tool], dialect: Dialect) -> tuple[Message, ...]:
    """The conversation with `tools` described in its system prompt, and with no part or role that is about tools."""
    spelled: list[Message] = []
    for are_results, run in groupby(messages, key=lambda message: message.role == "tool"):
        if are_results:  # One turn for them all, since many templates insist that roles alternate.
            spelled.append(Message("user", tuple(_as_text(part) for message in run for part in message.parts)))
        else:
            spelled += (Message(message.role, tuple(map(_as_text, message.parts))) for message in run)
    if not tools:
        return tuple(spelled)
    description = _describe(tools, dialect)
    if spelled[0].role == "system":
        return (Message.of("system", *spelled[0].parts, "\n\n" + description), *spelled[1:])
    return (Message.of("system", description), *spelled)


def _describe(tools: Sequence[Tool], dialect: Dialect) -> str:
    listing = "\n".join(json.dumps(tool.definition["function"], ensure_ascii=False) for tool in tools)
    if dialect.call_format is not TAGGED_JSON:  # A parser was named, so the model has a form of its own.
        return f"You can use these tools:\n{listing}"
    example = _call_text('"the tool"', '{"a parameter": "its value"}')
    return f"You can use these tools:\n{listing}\n\nTo use one, answer in this form and wait for the result:\n{example}"


def _call_text(name: str, arguments: str) -> str:
    return f'{TAGGED_JSON.opening}\n{{"name": {name}, "arguments": {arguments}}}\n{TAGGED_JSON.closing}\n'


def _as_text(part: Part) -> Part:
    if isinstance(part, ToolCall):
        return Text(_call_text(json.dumps(part.name, ensure_ascii=False), part.arguments))
    if isinstance(part, ToolResult):
        return Text(f"The tool returned:\n{part.text}\n")
    return part
