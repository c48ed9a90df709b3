"""Qwen3.5's calls: `<function=NAME><parameter=KEY>VALUE</parameter></function>`. Earlier Qwens write `TAGGED_JSON`."""

import re
from collections.abc import Sequence

from hub.core.request import Tool
from hub.output.parameters import Schema, parameters_rules, read_unquoted, value_rule
from hub.output.schemas import literal
from hub.output.tool_formats import Call, ToolFormat, UnfinishedCall

_NAME = r"[^>\n]+"
_VALUE = r"(?:(?!</parameter>).)*"
_HEAD = rf"\s*<function={_NAME}>\s*(?:<parameter={_NAME}>{_VALUE}</parameter>\s*)*"
_WHOLE = re.compile(rf"{_HEAD}</function>\s*", re.DOTALL)
_INSIDE_VALUE = re.compile(rf"{_HEAD}<parameter={_NAME}>{_VALUE}", re.DOTALL)
_FIELD = {
    "open_pattern": rf"<function=(?P<name>{_NAME})>",
    "close_pattern": r"</function>\s*\Z",
    "content": "xml-inline",
    # Only the line breaks next to the tags are markup: code keeps its indentation.
    "content_args": {"tag_pattern": rf"<parameter=(?P<key>{_NAME})>\n?(?P<value>.*?)\n?</parameter>"},
    "transform": {"function": {"name": "{name}", "arguments": "{content}"}},
}


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    if _WHOLE.fullmatch(text):
        return read_unquoted(text, _FIELD, tools)
    if _INSIDE_VALUE.fullmatch(text):
        raise UnfinishedCall("a parameter in it never ends")
    raise ValueError("its function and parameter tags do not pair up")


def _parameter(key: str, schema: Schema) -> str:
    tag, end = literal(f"<parameter={key}>\n"), r'"\n" value_end'
    return rf'{tag} {value_rule(schema, text="until_value_end", after=end, after_json=end)} "\n"'


def _grammar(tool: Tool) -> str:
    head = literal(f"\n<function={tool.name}>\n")
    return rf'start: {head} parameters "</function>\n"' + "\n" + parameters_rules(tool, _parameter)


XML_CALLS = ToolFormat(
    "<tool_call>",
    "</tool_call>",
    _read,
    _grammar,
    inner_markers={"value_end": "</parameter>"},
    signs=("<tool_call>", "<function="),
)
