"""An OCR job's pages, and what a browser that already has some of them is sent."""

import base64
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import NonNegativeInt

from hub.jobs.job import Job
from hub.media import Page
from hub.ocr.files import page_json, page_markdown, to_csv
from hub.ocr.reader import PageReader
from hub.ocr.results import PageResult
from hub.output.drawing import draw_boxes
from hub.output.elements import Element, as_blocks
from hub.output.tables import Table
from hub.ui.ocr_html import page_html
from hub.ui.pictures import picture_uri
from hub.ui.tab_jobs import Following
from hub.ui.views import render

STOPPED_NOTICE = "Stopped before the end of this page."
_SOURCE_SIDE = 1100


@dataclass(frozen=True)
class ShownPage:
    """A result without its pixels, so that a long document stays light. `source` is a small copy of them."""

    result: PageResult
    source: str = ""


class FollowingPages(Following):
    """What the browser has: so many finished `pages`, and perhaps the picture of the next."""

    pages: NonNegativeInt = 0
    has_source: bool = False


def ocr_job(reader: PageReader, pages: list[Page]) -> Job[ShownPage]:
    return Job([partial(_read, reader, page) for page in pages], reader.pages_at_once)


def news(job: Job[ShownPage], browser: FollowingPages) -> dict[str, Any]:
    """Each page's picture goes once, unless boxes come to be drawn on it."""
    state = job.look()
    current = state.current
    if current and not state.running:
        stopped = replace(current.result, progress=None).flag(STOPPED_NOTICE)
        current = replace(current, result=stopped) if current.source else None

    def sent(index: int, page: ShownPage) -> dict[str, Any]:
        result, total = page.result, len(job.steps)
        known = browser.has_source and index == browser.pages and not result.boxes
        shown = {"blocks": as_blocks(result.marked_elements), "csv_uri": partial(_csv_uri, result)}
        return {
            "html": render("ocr/page.html", page=result, place=f"{index + 1} of {total}", **shown),
            **(_files(result, headed=total > 1) if result.done else {}),
            "failed": bool(result.error),
            "flagged": result.flagged,
            "source": None if known else page.source,
        }

    return {
        "pages": [sent(index, page) for index, page in enumerate(state.results) if index >= browser.pages],
        "current": current and sent(len(state.results), current),
        "running": state.running,
        "error": state.error,
    }


def _files(page: PageResult, *, headed: bool) -> dict[str, Any]:
    """Its share of each download, which the browser joins."""
    return {"markdown": page_markdown(page, headed=headed), "saved": page_html(page), "json": page_json(page)}


def _read(reader: PageReader, page: Page) -> Generator[ShownPage, None, None]:
    source = ""
    with closing(reader.step(page)) as growing:
        for result in growing:
            if result.pixels and (result.boxes or not source):
                pixels = draw_boxes(result.pixels, result.boxes) if result.boxes else result.pixels
                source = picture_uri(pixels, _SOURCE_SIDE)
            elif result.found and not source:
                source = picture_uri(page.render(), _SOURCE_SIDE)
            yield ShownPage(replace(result, pixels=None), source)


def _csv_uri(page: PageResult, table: Table) -> str:
    """It travels inside the page, so no file is left where another visitor could ask for it."""
    text = to_csv([replace(page, found=(Element("table", table=table),))])
    return f"data:text/csv;charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
