"""Calls that list their arguments one by one, in place of a JSON object: their values, and their grammar."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hub.core.errors import InvalidRequest
from hub.core.request import Tool
from hub.output.schemas import json_rule, literal, property_schemas
from hub.output.tool_formats import Call, read_by_template

Schema = Mapping[str, Any]

_ANNOTATIONS = frozenset({"type", "title", "description", "default", "examples", "$defs", "definitions"})


def read_unquoted(text: str, field: Mapping[str, Any], tools: Sequence[Tool]) -> list[Call]:
    """A call whose strings are written as they are and whose other values are JSON. The schema tells them apart."""
    [(name, arguments)] = read_by_template(text, field, tools)
    try:
        schemas = next((property_schemas(tool.parameters) for tool in tools if tool.name == name), {})
        return [(name, {key: _decoded(value, schemas.get(key)) for key, value in arguments.items()})]
    except (TypeError, InvalidRequest) as error:
        raise ValueError("the tool's parameters are not a JSON schema") from error


def value_rule(schema: Schema, *, text: str, before: str = "", after: str = "", after_json: str = "") -> str:
    """The Lark expression for a value: `text` for a free string, one of a list as it is, and JSON for any other.

    `before` and `after` are the expressions around a string; `text` takes the place of `after` too.
    """
    if _is_free_text(schema):
        return f"{before} {text}"
    if choices := _choices(schema):
        return f"{before} ({' | '.join(map(literal, choices))}) {after}"
    return f"{json_rule(schema)} {after_json}"


def parameters_rules(
    tool: Tool, rule: Callable[[str, Schema], str], *, separator: str = "", alphabetical: bool = False
) -> str:
    """The Lark rule `parameters`: every required one and any of the others, each written by `rule(key, schema)`."""
    schemas = property_schemas(tool.parameters)
    keys = sorted(schemas, key=str.lower) if alphabetical else list(schemas)
    optional = [key not in tool.parameters.get("required", []) for key in keys]
    later = [f"({separator} parameter_{index}){'?' * skipped}" for index, skipped in enumerate(optional)]
    may_lead = (index for index in range(len(keys)) if all(optional[:index]))
    forms = [" ".join([f"parameter_{index}", *later[index + 1 :]]) for index in may_lead]
    rules = [f"parameter_{index}: {rule(key, schemas[key])}" for index, key in enumerate(keys)]
    return "\n".join([f"parameters: {' | '.join(forms + [literal('')] * all(optional))}", *rules])


def _decoded(value: Any, schema: Schema | None) -> Any:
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


def _is_free_text(schema: Schema) -> bool:
    return schema.get("type") == "string" and schema.keys() <= _ANNOTATIONS


def _choices(schema: Schema) -> list[str]:
    choices = schema.get("enum")
    return choices if isinstance(choices, list) and all(isinstance(choice, str) for choice in choices) else []
