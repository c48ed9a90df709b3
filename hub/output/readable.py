"""An answer for people to read. Programs, and the drawing of boxes, get the model's own notation."""

import re

from hub.output.boxes import without_box_tags, without_locations
from hub.output.doctags import doctags_as_markdown

_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]+`)", re.DOTALL)


def readable(answer: str) -> str:
    """Markdown in place of DocTags, and no tag that only says where something is. Tables keep their markup."""
    parts = _CODE.split(doctags_as_markdown(answer))
    parts[::2] = [without_box_tags(without_locations(prose)) for prose in parts[::2]]
    return "".join(parts)
