"""JSON schemas as rules of an llguidance grammar."""

import json
from collections.abc import Mapping
from typing import Any

from hub.core.errors import InvalidRequest

# One optional space after a separator: left free, a small model pads its JSON until the tokens run out.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ?", "key_separator": ": ?"}
_DEFINITIONS = ("$defs", "definitions")
_SCHEMA_MAPS = ("properties", *_DEFINITIONS)
_SCHEMA_LISTS = ("anyOf", "oneOf", "prefixItems")
_ABOUT_OTHER_KEYS = frozenset({"additionalProperties", "patternProperties", "minProperties"})
_COMBINERS = frozenset({"anyOf", "oneOf", "$ref"})


def literal(text: str) -> str:
    """The Lark expression for exactly `text`."""
    return json.dumps(text, ensure_ascii=False)


def json_rule(schema: Mapping[str, Any]) -> str:
    """The Lark expression for JSON that follows `schema`."""
    try:
        narrowed = schema if _combines_objects(schema) else _without_other_keys(schema)
        return "%json " + json.dumps({**narrowed, "x-guidance": _LAYOUT})
    except RecursionError as error:
        raise InvalidRequest("The schema is nested too deeply to be enforced. Flatten it.") from error


def property_schemas(schema: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The schema of each listed or required property, with the definitions that it may refer to."""
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if not isinstance(properties, dict) or not isinstance(required, list):
        raise InvalidRequest("In a tool's parameters, `properties` must be an object and `required` a list.")
    definitions = {key: schema[key] for key in _DEFINITIONS if key in schema}
    named: dict[str, Any] = properties | {str(key): {} for key in required if str(key) not in properties}
    return {key: {**definitions, **(value if isinstance(value, dict) else {})} for key, value in named.items()}


def loosened(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A tool's parameters with nothing left to enforce. Some forms must still know their names, and which are text."""
    is_text = {key: schema.get("type") == "string" for key, schema in property_schemas(parameters).items()}
    properties = {key: {"type": "string"} if text else {} for key, text in is_text.items()}
    return {"type": "object", "properties": properties, "additionalProperties": True}


def _combines_objects(node: Any) -> bool:
    """Whether an object's keys may be listed in several places, so that no one list is complete."""
    if isinstance(node, list):
        return any(map(_combines_objects, node))
    if not isinstance(node, Mapping):
        return False
    here = "allOf" in node or bool(node.keys() & {"properties", "required"} and node.keys() & _COMBINERS)
    return here or any(map(_combines_objects, node.values()))


def _without_other_keys(schema: Any) -> Any:
    """`schema`, with objects held to the properties that they list unless they say otherwise.

    What follows the result follows the original, and a small model cannot go on inventing keys.
    """
    if not isinstance(schema, Mapping):
        return schema
    narrowed = dict(schema)
    for key, value in schema.items():
        if key in _SCHEMA_MAPS and isinstance(value, Mapping):
            narrowed[key] = {name: _without_other_keys(inner) for name, inner in value.items()}
        elif key in _SCHEMA_LISTS and isinstance(value, list):
            narrowed[key] = [_without_other_keys(inner) for inner in value]
        elif key in ("items", "additionalProperties"):
            narrowed[key] = _without_other_keys(value)
    listed, required = schema.get("properties"), schema.get("required", [])
    complete = isinstance(listed, Mapping) and isinstance(required, list) and all(str(k) in listed for k in required)
    if complete and not schema.keys() & _ABOUT_OTHER_KEYS:
        narrowed["additionalProperties"] = False
    return narrowed
