"""The page's HTML, from the templates beside this file. Every value is escaped unless it is `Markup`."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hub.core.messages import Message, sound_of
from hub.core.units import counted, format_bytes, format_clock, format_count, whole_clock
from hub.output.readable import answer_blocks
from hub.output.unsure import CLOSING, OPENING
from hub.ui.markdown import render_json, render_markdown
from hub.ui.pictures import picture_uri, skipped_times
from hub.ui.seeking import with_time_links
from hub.ui.wording import describe_model, describe_progress, describe_statistics, short_name


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("hub.ui"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        blocks=answer_blocks,
        markdown=render_markdown,
        as_json=render_json,
        highlighted=_highlighted,
        picture_uri=picture_uri,
        skipped_times=skipped_times,
        progress=describe_progress,
        statistics=describe_statistics,
        model_facts=describe_model,
        short_name=short_name,
        bytes=format_bytes,
        day=_day,
        clock=format_clock,
        whole_clock=whole_clock,
        sound=sound_of,
        time_links=with_time_links,
        counted=counted,
        count_of=format_count,
        thousands="{:,}".format,
    )
    templates.tests["a"] = lambda value, kind: type(value).__name__ == kind
    return templates


def _day(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()


def _highlighted(html: Markup) -> Markup:
    """The words that a model was unsure of."""
    return html.replace(OPENING, Markup("<mark>")).replace(CLOSING, Markup("</mark>"))


def render(template: str, /, **values: Any) -> Markup:
    """Fill in a file of `templates/`."""
    return Markup(_templates().get_template(template).render(values))


def _macro(name: str, *arguments: Any) -> Markup:
    return Markup(getattr(_templates().get_template("parts.html").module, name)(*arguments))


def message_html(message: Message) -> Markup:
    """What a user sent: pictures, strips of frames, files, and the text exactly as typed."""
    return _macro("message", message)


def notice_html(text: str) -> Markup:
    return _macro("notice", text)


def error_html(text: str) -> Markup:
    return _macro("error", text)
