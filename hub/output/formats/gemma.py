"""Gemma 4: a thought channel, and `call:NAME{KEY:VALUE}`. It is JSON with bare keys and a token for a quote."""

import json
import re
from collections.abc import Sequence

from hub.core.request import Tool
from hub.output.parameters import Schema, parameters_rules, value_rule
from hub.output.reasoning_formats import ReasoningFormat
from hub.output.schemas import literal
from hub.output.tool_formats import Call, ToolFormat, UnfinishedCall, as_call, whole_json

_QUOTE = '<|"|>'
_CALL = re.compile(r"call:(?P<name>[^{\s]+)\s*(?P<arguments>\{.*)", re.DOTALL)
_LEXEME = re.compile(
    r'<\|"\|>(?P<string>.*?)<\|"\|>'
    r'|"(?:[^"\\]|\\.)*+"'
    r'|(?<=[{,])\s*+(?P<key>[^{}\[\],:"<]++)(?=:)'
    r"|(?P<null>\bNone\b)",  # The template writes a null as Python does.
    re.DOTALL,
)


def _as_json(lexeme: re.Match[str]) -> str:
    match lexeme.lastgroup:
        case "string":
            return json.dumps(lexeme["string"])
        case "key":
            return json.dumps(lexeme["key"].strip())
        case "null":
            return "null"
    return lexeme[0]


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    if text.count(_QUOTE) % 2:
        raise UnfinishedCall("a string in it never ends")
    if not (call := _CALL.fullmatch(text)):
        raise ValueError("it names no tool")
    return [as_call({"name": call["name"], "arguments": whole_json(_LEXEME.sub(_as_json, call["arguments"]))})]


def _parameter(key: str, schema: Schema) -> str:
    return f"{literal(key + ':')} {value_rule(schema, text='until_quote', before='quote', after='quote')}"


def _grammar(tool: Tool) -> str:
    parameters = parameters_rules(tool, _parameter, separator='","', alphabetical=True)
    return f'start: {literal(f"call:{tool.name}{{")} parameters "}}"\n{parameters}'


REASONING = ReasoningFormat("<|channel>thought", "<channel|>", recurs=True, signs=(r"<channel\|>",))
CALLS = ToolFormat(
    "<|tool_call>",
    "<tool_call|>",
    _read,
    _grammar,
    inner_markers={"quote": _QUOTE},
    end_tokens=("<|tool_response>",),
    signs=(r"<\|tool_call>",),
)
