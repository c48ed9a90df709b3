"""The forms that a checkpoint declares in its tokenizer's `response_template`."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hub.core.request import Tool
from hub.output.reasoning_formats import ReasoningFormat
from hub.output.tool_formats import Call, ToolFormat, read_by_template

Field = Mapping[str, Any]

_LITERAL = r"(?:(?:\\\W|\\n|[^\\.^$*+?{}\[\]()|])(?![*+?{]))+"
_PADDING = r"(?:\\s[*+])?"


def declared_reasoning(response_template: Any) -> ReasoningFormat | None:
    field = _field(response_template, "reasoning_content") or _field(response_template, "thinking")
    opening, closing = _opening(field), _closing(field)
    return ReasoningFormat(opening, closing) if opening and closing else None


def declared_calls(response_template: Any) -> ToolFormat | None:
    """transformers reads these calls. Nothing says how to write one, so none can be required."""
    field = _field(response_template, "tool_calls")
    opening, closing = _opening(field), _closing(field)

    def read(text: str, tools: Sequence[Tool]) -> list[Call]:
        # White space next to the markers has been taken off, so it cannot be asked for.
        trimmed = {key: value for key, value in field.items() if key not in ("open", "close")}
        trimmed |= {key: marker for key, marker in (("open", opening), ("close", closing)) if key in field}
        return read_by_template(opening + text + closing, trimmed, tools)

    # Whichever special tokens the field names, in a pattern or as a string's delimiters.
    named = json.dumps(field, ensure_ascii=False).replace("\\", "")
    return ToolFormat(opening, closing, read, inner_markers={"any": named}) if opening else None


def _field(response_template: Any, name: str) -> Field:
    match response_template:
        case {"fields": {**fields}} if isinstance(field := fields.get(name), Mapping):
            return field
    return {}


def _opening(field: Field) -> str:
    """The field's opening marker, or the text that its pattern begins with."""
    return _marker(field.get("open"), field.get("open_pattern"), rf"^{_PADDING}({_LITERAL})")


def _closing(field: Field) -> str:
    return _marker(field.get("close"), field.get("close_pattern"), rf"(?:^|[*+?)])({_LITERAL}){_PADDING}$")


def _marker(given: Any, pattern: Any, literal_part: str) -> str:
    if given:
        return str(given[0] if isinstance(given, list) else given).strip()
    found = re.search(literal_part, str(pattern or ""))
    return re.sub(r"\\(.)", r"\1", found[1].replace(r"\n", "\n")).strip() if found else ""
