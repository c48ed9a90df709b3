"""Mistral: `[THINK]`, and three generations of calls after `[TOOL_CALLS]`. One reader takes them all."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hub.core.request import Tool
from hub.output.reasoning_formats import ReasoningFormat
from hub.output.schemas import literal
from hub.output.tool_formats import Call, ToolFormat, arguments_rule, as_call, json_call_grammar, take_json, whole_json

_OPENING = "[TOOL_CALLS]"
_HEAD = re.compile(r"\s*(?P<name>[^\[\s{]+)\s*(?:\[CALL_ID\]\w*)?(?:\[ARGS\])?")


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    if text.startswith("["):
        return [as_call(call) for call in whole_json(text)]
    if not (head := _HEAD.match(text)):
        raise ValueError("it names no tool")
    arguments, rest = take_json(text[head.end() :])
    if rest and not rest.startswith(_OPENING):
        raise ValueError("something follows its JSON")
    later = _read(rest.removeprefix(_OPENING), tools) if rest else []
    return [as_call({"name": head["name"], "arguments": arguments}), *later]


def _grammar(tool: Tool, call_id: str = "") -> str:
    return f"start: {literal(tool.name)} {call_id} args arguments\narguments: {arguments_rule(tool)}"


REASONING = ReasoningFormat("[THINK]", "[/THINK]", signs=(r"\[THINK\]",))
CALLS = ToolFormat(
    _OPENING,
    "",
    _read,
    _grammar,
    inner_markers={"call_id": "[CALL_ID]", "args": "[ARGS]"},
    separator=_OPENING,
    signs=(r"\[TOOL_CALLS\]", r"\[ARGS\]"),
)
CALLS_WITH_IDS = replace(
    CALLS, grammar=partial(_grammar, call_id="call_id /[a-zA-Z0-9]{9}/"), signs=(*CALLS.signs, r"\[CALL_ID\]")
)
LISTED_CALLS = replace(CALLS, grammar=json_call_grammar, separator=", ", brackets=("[", "]"), signs=CALLS.signs[:1])
