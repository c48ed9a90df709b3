"""What a form of tool call is, and the readers and grammars that several families' forms share."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

from hub.core.errors import InvalidRequest
from hub.core.request import Tool
from hub.output.schemas import json_rule, literal

Call = tuple[str, Mapping[str, Any]]
"""A tool's name and its arguments."""
BARE_CALL = r'\{\s*(?:"type":\s*"function",\s*)?"name"'
"""How a call begins in a form that has no opening marker."""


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
        inner_markers: The markers inside a call that may be special tokens, by name. In `grammar`, the rule
            `NAME` is the marker, and `until_NAME` is any text and then the marker.
        write: The text between the markers for a name and arguments, for a template that does not write calls.
        separator: What parts two calls between one pair of markers, if `grammar` may be repeated there.
        brackets: What encloses the calls inside the markers, where they are a list. `grammar` leaves it out.
        end_tokens: Tokens with which the model stops to wait for results.
        signs: Regular expressions that all match a chat template which uses this form.
    """

    opening: str
    closing: str
    read: Callable[[str, Sequence[Tool]], Sequence[Call]]
    grammar: Callable[[Tool], str] | None = None
    _: KW_ONLY
    inner_markers: Mapping[str, str] = field(default_factory=dict, hash=False)
    write: Callable[[str, Mapping[str, Any]], str] | None = None
    separator: str | None = None
    brackets: tuple[str, str] = ("", "")
    end_tokens: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()

    @property
    def markers(self) -> tuple[str, ...]:
        return (self.opening, self.closing, *self.inner_markers.values())


def as_call(value: Any) -> Call:
    """From an object with a name and arguments."""
    if not isinstance(value, dict) or not isinstance(value.get("name"), str) or not value["name"]:
        raise ValueError("it names no tool")
    arguments = value.get("arguments", value.get("parameters", {}))
    if isinstance(arguments, str):
        arguments = json.loads(arguments)
    if not isinstance(arguments, dict):
        raise ValueError("its arguments are not a JSON object")
    return value["name"], arguments


def take_json(text: str) -> tuple[Any, str]:
    """The JSON value that `text` begins with, and the rest. Markers inside its strings are thus passed over."""
    text = text.lstrip()
    try:
        value, end = json.JSONDecoder().raw_decode(text)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated string"):
            raise UnfinishedCall("a string in it never ends") from error
        raise
    return value, text[end:].lstrip()


def whole_json(text: str) -> Any:
    value, rest = take_json(text)
    if rest:
        raise ValueError("something follows its JSON")
    return value


def read_by_template(text: str, field: Mapping[str, Any], tools: Sequence[Tool]) -> list[Call]:
    """The calls that transformers finds with the `tool_calls` field of a response template.

    It types values by the tool's schema. It also skips what it does not recognize, so check the text first.
    """
    from hub.models.compat import parse_response

    template = {"start_anchor": "\0", "fields": {"calls": field}}
    try:
        found = parse_response(text, template, prefix="", tools=[tool.definition for tool in tools]).get("calls")
    except ValueError as error:
        raise ValueError("its arguments cannot be read") from error  # transformers' message quotes the whole call.
    except (TypeError, KeyError, InvalidRequest) as error:  # Nothing has checked a schema unless a call was required.
        raise ValueError("the tool's parameters are not a JSON schema") from error
    groups = found if isinstance(found, list) else [found]
    calls = [call for group in groups for call in (group if isinstance(group, list) else [group])]
    return [as_call(call.get("function", call) if isinstance(call, dict) else call) for call in calls]


def arguments_rule(tool: Tool) -> str:
    """The Lark expression for a tool's arguments as a JSON object."""
    return json_rule({"type": "object", **tool.parameters})


def json_call_grammar(tool: Tool, *, key: str = "arguments", before: str = "", after: str = "") -> str:
    head = f'{before}{{"name": {literal(tool.name)}, "{key}": '
    return f"start: {literal(head)} arguments {literal('}' + after)}\narguments: {arguments_rule(tool)}"


TAGGED_JSON = ToolFormat(
    "<tool_call>",
    "</tool_call>",
    lambda text, tools: [as_call(whole_json(text))],
    partial(json_call_grammar, before="\n", after="\n"),
    write=lambda name, arguments: f"\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n",
    signs=("<tool_call>", r"""["']arguments\\?["']\s*:"""),
)
