"""DeepSeek's calls: a section of them. R1 and V3 fence the arguments, and V3.1 does not. One reader takes both."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hub.core.request import Tool
from hub.output.schemas import literal
from hub.output.tool_formats import Call, ToolFormat, arguments_rule, as_call, take_json

_BEGIN, _SEP, _END = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"
_HEAD = re.compile(rf"{_BEGIN}(?:function{_SEP}(?P<fenced>[^\s{{]+)\s*```json|(?P<plain>[^<\s]+){_SEP})")
_TAIL = re.compile(rf"(?:```)?\s*{_END}\s*")


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    if not (head := _HEAD.match(text)):
        raise ValueError("it names no tool")
    arguments, rest = take_json(text[head.end() :])
    if not (tail := _TAIL.match(rest)):
        raise ValueError("something follows its JSON")
    later = _read(rest[tail.end() :], tools) if rest[tail.end() :] else []
    return [as_call({"name": head["fenced"] or head["plain"], "arguments": arguments}), *later]


def _write(name: str, arguments: Mapping[str, Any]) -> str:
    return f"{_BEGIN}{name}{_SEP}{json.dumps(arguments, ensure_ascii=False)}{_END}"


def _write_fenced(name: str, arguments: Mapping[str, Any]) -> str:
    return f"{_BEGIN}function{_SEP}{name}\n```json\n{json.dumps(arguments, ensure_ascii=False)}\n```{_END}"


def _grammar(tool: Tool) -> str:
    return f"start: begin {literal(tool.name)} sep arguments end\narguments: {arguments_rule(tool)}"


def _fenced_grammar(tool: Tool) -> str:
    head, tail = literal(f"{tool.name}\n```json\n"), literal("\n```")
    return f'start: begin "function" sep {head} arguments {tail} end\narguments: {arguments_rule(tool)}'


CALLS = ToolFormat(
    "<｜tool▁calls▁begin｜>",
    "<｜tool▁calls▁end｜>",
    _read,
    _grammar,
    inner_markers={"begin": _BEGIN, "sep": _SEP, "end": _END},
    write=_write,
    separator="",
    signs=(_SEP,),
)
FENCED_CALLS = replace(CALLS, grammar=_fenced_grammar, write=_write_fenced, separator="\n", signs=(_SEP, "```json"))
