"""Pages as one HTML file, drawn as the tab draws them. It needs no gradio, script or network."""

from collections.abc import Sequence

from hub.ocr.results import PageResult
from hub.output.elements import as_blocks
from hub.ui.views import render


def to_html(pages: Sequence[PageResult], unread: Sequence[str] = ()) -> str:
    missing = [render("ocr/unread.html", names=unread)] if unread else []
    return "\n".join([html_head(pages[0].name), *map(page_html, pages), *missing]) + "\n"


def html_head(title: str) -> str:
    return str(render("ocr/saved-head.html", title=title))


def page_html(page: PageResult) -> str:
    return str(render("ocr/saved-page.html", page=page, blocks=as_blocks(page.marked_elements)))
