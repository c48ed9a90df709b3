"""LFM2's calls: a Python list, `[NAME(KEY=VALUE), ...]`, or a JSON one if its system prompt asks for that."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hub.core.request import Tool
from hub.output.parameters import Schema, parameters_rules
from hub.output.schemas import json_rule, literal
from hub.output.tool_formats import Call, ToolFormat, UnfinishedCall, as_call, read_by_template, whole_json

_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""", re.DOTALL)
_FIELD = {"content": "python-call-list"}


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    if re.match(r"\[\s*\{", text):
        return [as_call(call) for call in whole_json(text)]
    if re.search("[\"']", _STRING.sub("", text)):
        raise UnfinishedCall("a string in it never ends")
    # Its template leaves line breaks in strings as they are, and so does the model.
    escaped = _STRING.sub(lambda string: string[0].replace("\n", r"\n").replace("\r", r"\r"), text)
    return read_by_template(escaped, _FIELD, tools)


def _write(name: str, arguments: Mapping[str, Any]) -> str:
    def written(value: Any) -> str:
        return repr(value) if value is None or isinstance(value, bool) else json.dumps(value, ensure_ascii=False)

    return f"[{name}({', '.join(f'{key}={written(value)}' for key, value in arguments.items())})]"


def _parameter(key: str, schema: Schema) -> str:
    is_switch = schema.get("type") == "boolean" and not schema.keys() & {"const", "enum"}
    return f"{literal(key + '=')} " + ('("True" | "False")' if is_switch else json_rule(schema))


def _grammar(tool: Tool) -> str:
    parameters = parameters_rules(tool, _parameter, separator='", "')
    return f'start: {literal(f"{tool.name}(")} parameters ")"\n{parameters}'


CALLS = ToolFormat(
    "<|tool_call_start|>",
    "<|tool_call_end|>",
    _read,
    _grammar,
    write=_write,
    separator=", ",
    brackets=("[", "]"),
    signs=(r"<\|tool_(?:call|list)_start\|>|List of tools: ", r"<\|im_start\|>"),
)
