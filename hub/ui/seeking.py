"""Times in an answer, as links into its clip."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from hub.chats import Node
from hub.core.messages import Audio, Video
from hub.core.units import TIME, seconds_of

_TAG_OR_CODE = re.compile(r"(<(?:pre|code|math|a|button)\b.*?</(?:pre|code|math|a|button)>|<[^>]*>)", re.DOTALL)


def played(path: Iterable[Node]) -> dict[str, Video | Audio | None]:
    """For each message, the clip or recording that its times are in: the latest, unless that came with others."""
    found, latest = {}, None
    for node in path:
        if timed := [part for part in node.message.parts if isinstance(part, Video | Audio)]:
            latest = timed[0] if len(timed) == 1 else None
        found[node.id] = latest
    return found


def with_time_links(html: Markup, part: Video | Audio | None) -> Markup:
    """`1:30`, `90 seconds` and their like, unless they are code or lie past the end."""
    if part is None:
        return html

    def link(found: re.Match[str]) -> str:
        seconds = seconds_of(found)
        if seconds > (part.duration if isinstance(part, Video) else part.end):
            return found[0]
        target = f'data-seek="{seconds:g}" data-of="{escape(part.digest)}"'
        return f'<button type="button" class="time" {target}>{found[0]}</button>'

    pieces = _TAG_OR_CODE.split(str(html))
    return Markup("".join(piece if index % 2 else TIME.sub(link, piece) for index, piece in enumerate(pieces)))
