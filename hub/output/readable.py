"""An answer for people to read. Programs, and the drawing of boxes, get the model's own notation."""

from hub.output.boxes import without_box_tags, without_locations
from hub.output.doctags import doctags_as_markdown


def readable(answer: str) -> str:
    """Markdown in place of DocTags, and no tag that only says where something is. Tables keep their markup."""
    return without_box_tags(without_locations(doctags_as_markdown(answer)))
