"""GLM's calls since 4.5: `NAME<arg_key>KEY</arg_key><arg_value>VALUE</arg_value>`. Before 4.7 each tag has a line."""

import re
from collections.abc import Sequence

from hub.core.request import Tool
from hub.output.parameters import Schema, parameters_rules, read_unquoted, value_rule
from hub.output.schemas import literal
from hub.output.tool_formats import Call, ToolFormat, UnfinishedCall

_NAME = r"[^<>\s{}]+"
_KEY = r"<arg_key>[^<]+</arg_key>\s*<arg_value>"
_VALUE = r"(?:(?!</arg_value>).)*"
_WHOLE = rf"{_NAME}\s*(?:{_KEY}{_VALUE}</arg_value>\s*)*"
_FIELD = {
    "open_pattern": rf"\A(?P<name>{_NAME})",
    "content": "xml-inline",
    "content_args": {"tag_pattern": r"<arg_key>(?P<key>[^<]+)</arg_key>\s*<arg_value>(?P<value>.*?)</arg_value>"},
    "transform": {"function": {"name": "{name}", "arguments": "{content}"}},
}


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    if re.fullmatch(_WHOLE, text, re.DOTALL):
        return read_unquoted(text + "\n", _FIELD, tools)  # A name alone could still grow, and so would open nothing.
    if re.fullmatch(_WHOLE + _KEY + _VALUE, text, re.DOTALL):
        raise UnfinishedCall("a value in it never ends")
    raise ValueError("its key and value tags do not pair up")


def _parameter(key: str, schema: Schema) -> str:
    value = value_rule(schema, text="until_value_end", after="value_end", after_json="value_end")
    return rf'key_start {literal(key)} key_end "\n"? value_start {value} "\n"?'


def _grammar(tool: Tool) -> str:
    return rf'start: {literal(tool.name)} "\n"? parameters' + "\n" + parameters_rules(tool, _parameter)


CALLS = ToolFormat(
    "<tool_call>",
    "</tool_call>",
    _read,
    _grammar,
    inner_markers={
        "key_start": "<arg_key>",
        "key_end": "</arg_key>",
        "value_start": "<arg_value>",
        "value_end": "</arg_value>",
    },
    end_tokens=("<|observation|>",),
    signs=("<tool_call>", "<arg_key>"),
)
