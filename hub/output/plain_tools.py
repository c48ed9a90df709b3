"""What a chat template leaves undone about tools, done in the text: definitions, calls and results."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from hub.core.errors import InvalidRequest
from hub.core.messages import Message, Part, Text, ToolCall, ToolResult
from hub.core.request import Tool
from hub.output.dialects import Dialect
from hub.output.tool_formats import TAGGED_JSON


@dataclass(frozen=True)
class ControlText(Text):
    """Text of our own, whose control tokens reach the model as such."""


def spell_out_tools(messages: Sequence[Message], tools: Sequence[Tool], dialect: Dialect) -> tuple[Message, ...]:
    """The conversation with `tools` in its system prompt and with calls as text, each unless the template does it."""
    spelled = list(messages if dialect.takes_calls else _without_calls(messages, dialect))
    if not tools or dialect.takes_tools:
        return tuple(spelled)
    description = _describe(tools, dialect)
    if spelled[0].role == "system":
        return (Message.of("system", *spelled[0].parts, "\n\n", *description), *spelled[1:])
    return (Message.of("system", *description), *spelled)


def parsed_arguments(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments or "{}")
    except ValueError as error:
        raise InvalidRequest(f"The arguments of the earlier call to {call.name} are not JSON: {error}") from error
    if not isinstance(arguments, dict):
        raise InvalidRequest(f"The arguments of the earlier call to {call.name} are not a JSON object.")
    return arguments


def _without_calls(messages: Sequence[Message], dialect: Dialect) -> Iterator[Message]:
    for are_results, run in groupby(messages, key=lambda message: message.role == "tool"):
        if not are_results:
            for message in run:
                yield Message(message.role, tuple(new for part in message.parts for new in _written(part, dialect)))
        elif dialect.takes_tools:
            yield from run
        else:  # One turn for them all, since many templates insist that roles alternate.
            yield Message("user", tuple(_returned(part) for message in run for part in message.parts))


def _describe(tools: Sequence[Tool], dialect: Dialect) -> list[Part]:
    listing = "\n".join(json.dumps(tool.definition["function"], ensure_ascii=False) for tool in tools)
    description: list[Part] = [Text(f"You can use these tools:\n{listing}")]
    form = dialect.call_format
    if form.write:
        example = form.opening + form.write("the tool", {"a parameter": "its value"}) + form.closing
        own = ControlText if dialect.tools else Text
        description += [Text("\n\nTo use one, answer in this form and wait for the result:\n"), own(example + "\n")]
    return description


def _written(part: Part, dialect: Dialect) -> tuple[Part, ...]:
    if not isinstance(part, ToolCall):
        return (part,)
    form = dialect.call_format if dialect.call_format.write else TAGGED_JSON
    assert form.write is not None
    body = form.write(part.name, parsed_arguments(part))
    if form is dialect.tools:
        return (ControlText(form.opening), Text(body), ControlText(form.closing))
    return (Text(f"{form.opening}{body}{form.closing}\n"),)


def _returned(part: Part) -> Part:
    return Text(f"The tool returned:\n{part.text}\n") if isinstance(part, ToolResult) else part
