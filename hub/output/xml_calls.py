"""Qwen3.5's tool calls: `<function=NAME><parameter=KEY>VALUE</parameter></function>`.

Values carry no types, so the tool's schema says how each is read. A free string, or one of a list, is written
as it is; any other value is JSON.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hub.core.errors import InvalidRequest
from hub.core.request import Tool
from hub.output.schemas import json_rule, property_schemas
from hub.output.tool_formats import Call, ToolFormat, UnfinishedCall

_NAME = r"[^>\n]+"
_VALUE = r"(?:(?!</parameter>).)*"
_HEAD = rf"\s*<function={_NAME}>\s*(?:<parameter={_NAME}>{_VALUE}</parameter>\s*)*"
_WHOLE = re.compile(rf"{_HEAD}</function>\s*", re.DOTALL)
_INSIDE_VALUE = re.compile(rf"{_HEAD}<parameter={_NAME}>{_VALUE}", re.DOTALL)
_ANNOTATIONS = frozenset({"type", "title", "description", "default", "examples"})
_RESPONSE_TEMPLATE = {
    "start_anchor": "<tool_call>",
    "fields": {
        "call": {
            "open_pattern": rf"<function=(?P<name>{_NAME})>",
            "close_pattern": r"</function>\s*\Z",
            "content": "xml-inline",
            # Only the line breaks next to the tags are markup: code keeps its indentation.
            "content_args": {"tag_pattern": rf"<parameter=(?P<key>{_NAME})>\n?(?P<value>.*?)\n?</parameter>"},
            "transform": {"function": {"name": "{name}", "arguments": "{content}"}},
        }
    },
}


def _read(text: str, tools: Sequence[Tool]) -> list[Call]:
    from hub.models.compat import parse_response

    # transformers' parser skips what it does not recognize, which would lose a broken argument in silence.
    if not _WHOLE.fullmatch(text):
        if _INSIDE_VALUE.fullmatch(text):
            raise UnfinishedCall("a parameter in it never ends")
        raise ValueError("its function and parameter tags do not pair up")
    definitions = [tool.definition for tool in tools]
    try:
        call = parse_response(text, _RESPONSE_TEMPLATE, prefix="", tools=definitions)["call"]["function"]
        schemas = next((property_schemas(tool.parameters) for tool in tools if tool.name == call["name"]), {})
        arguments = {key: _decoded(value, schemas.get(key)) for key, value in call["arguments"].items()}
    except (TypeError, InvalidRequest) as error:  # Nothing has checked the schema unless the call was required.
        raise ValueError("the tool's parameters are not a JSON schema") from error
    return [(call["name"], arguments)]


def _decoded(value: Any, schema: Mapping[str, Any] | None) -> Any:
    """Finishes what transformers leaves as text: quoted strings, and values whose type is behind a reference."""
    if schema is None or not isinstance(value, str) or _is_free_text(schema) or value in _choices(schema):
        return value
    try:
        decoded = json.loads(value)
    except ValueError:
        return value
    branches = [schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    may_be_text = any("string" in branch.get("type", ()) for branch in branches if isinstance(branch, dict))
    return value if may_be_text and not isinstance(decoded, str | list | dict) else decoded


def _is_free_text(schema: Mapping[str, Any]) -> bool:
    return schema.get("type") == "string" and schema.keys() <= _ANNOTATIONS | {"$defs", "definitions"}


def _choices(schema: Mapping[str, Any]) -> list[str]:
    choices = schema.get("enum")
    return choices if isinstance(choices, list) and all(isinstance(choice, str) for choice in choices) else []


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _value_rule(schema: Mapping[str, Any]) -> str:
    end = _literal("\n</parameter>")
    if _is_free_text(schema):
        return "text"
    if choices := _choices(schema):
        return f"({' | '.join(map(_literal, choices))}) {end}"
    return f"{json_rule(schema)} {end}"


def _grammar(tool: Tool) -> str:
    required = tool.parameters.get("required", [])
    schemas = property_schemas(tool.parameters)
    steps = [_literal(f"\n<function={tool.name}>\n")]
    rules = [r"text[lazy]: /(?s:.*)<\/parameter>/"]
    for index, (key, schema) in enumerate(schemas.items()):
        tag = _literal(f"<parameter={key}>\n")
        steps.append(f"parameter_{index}" + ("" if key in required else "?"))
        rules.append(rf'parameter_{index}: {tag} {_value_rule(schema)} "\n"')
    return "\n".join([rf'start: {" ".join(steps)} "</function>\n"', *rules])


TAGGED_XML = ToolFormat("<tool_call>", "</tool_call>", _read, _grammar)
