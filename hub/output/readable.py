"""An answer for people to read. Programs, and the drawing of boxes, get the model's own notation."""

import re

from hub.output.boxes import without_box_tags, without_locations
from hub.output.doctags import doctags_elements, is_doctags
from hub.output.elements import as_blocks
from hub.output.table_markup import split_tables
from hub.output.tables import Table

_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]+`)", re.DOTALL)
_OTSL_OPENING = re.compile(r"\s*(<otsl>\s*)?<(fcel|ecel|ched|rhed|srow)>")


def readable(answer: str) -> str:
    """Without any tag that only says where something is."""
    parts = _CODE.split(answer)
    parts[::2] = [without_box_tags(without_locations(prose)) for prose in parts[::2]]
    return "".join(parts)


def answer_blocks(text: str) -> list[str | Table]:
    """A document model's answer as Markdown and tables. Any other is Markdown throughout, even if it quotes tags."""
    if is_doctags(text):
        return as_blocks(doctags_elements(text))
    return split_tables(readable(text)) if _OTSL_OPENING.match(text) else [readable(text)]
