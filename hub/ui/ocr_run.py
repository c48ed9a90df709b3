"""One press of the OCR tab's Read button, as the HTML that shows it."""

import base64
import logging
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import PurePath

from markupsafe import Markup

from hub.core.errors import LenshubError
from hub.core.pacing import Pace
from hub.media import Page
from hub.ocr.reader import PageReader
from hub.ocr.results import PageResult, csv_file, to_markdown
from hub.output.drawing import draw_boxes
from hub.output.tables import Table
from hub.ui.pictures import picture_uri
from hub.ui.views import error_html, render

logger = logging.getLogger(__name__)

STOPPED_NOTICE = "Stopped before the end of this page."

_SOURCE_SIDE = 1100
_SECONDS_BETWEEN_UPDATES = 0.2


@dataclass(frozen=True)
class Update:
    """What is under way, and the finished pages unless they are as they were. `place` reads "2 of 5"."""

    current: str = ""
    finished: str | None = None
    place: str = ""


class OcrRun:
    """Finished pages are sent once each, and keep only their HTML and text, so a long document stays light."""

    def __init__(self, reader: PageReader, pages: list[Page], stopped: Callable[[], bool]) -> None:
        self._reader = reader
        self._pages = pages
        self._stopped = stopped
        self._results: list[PageResult] = []
        self._shown: list[Markup] = []

    def updates(self) -> Generator[Update, None, None]:
        """Closing this, or `stopped()` turning true, cancels the work. A failure is shown and not raised."""
        try:
            with closing(self._reader.prepare()) as loading:
                for progress in loading:
                    if self._stopped():
                        break
                    yield Update(render("ocr/waiting.html", progress=progress))
        except LenshubError as error:
            yield Update(error_html(str(error)))
            return
        except Exception:
            logger.exception("Loading a model for OCR failed")
            yield Update(error_html("The model failed to load unexpectedly. The log has the details."))
            return
        if not self._stopped():
            yield Update(finished="")  # An earlier run's pages stay until this one is sure to start.
        for page in self._pages:
            if not self._stopped():
                yield from self._read(page)
        yield Update()

    def _read(self, page: Page) -> Generator[Update, None, None]:
        source, pace = "", Pace(_SECONDS_BETWEEN_UPDATES)
        with closing(self._reader.read(page)) as growing:
            for result in growing:
                if result.progress is None or self._stopped():
                    break
                if pace.due(result.progress):
                    source = source or _source_uri(result)
                    yield Update(self._page_html(result, source), place=self._place)
        if not result.done:
            result = replace(result, progress=None, notices=(*result.notices, STOPPED_NOTICE))
        self._shown.append(self._page_html(result, _source_uri(result)))
        self._results.append(replace(result, pixels=None))
        yield Update(finished=self._finished_html())

    @property
    def _place(self) -> str:
        return f"{len(self._shown) + 1} of {len(self._pages)}"

    def _page_html(self, result: PageResult, source: str) -> Markup:
        return render("ocr/page.html", page=result, source=source, place=self._place, csv_uri=_csv_uri)

    def _finished_html(self) -> Markup:
        markdown = to_markdown(self._results)
        return render(
            "ocr/finished.html",
            pages=self._shown,
            total=len(self._pages),
            failed=sum(bool(result.error) for result in self._results),
            markdown=markdown,
            markdown_uri=_data_uri("text/markdown", markdown.encode()),
            stem=PurePath(self._pages[0].name).stem,
        )


def _source_uri(result: PageResult) -> str:
    if result.pixels is None:
        return ""
    return picture_uri(draw_boxes(result.pixels, result.boxes) if result.boxes else result.pixels, _SOURCE_SIDE)


def _csv_uri(table: Table) -> str:
    return _data_uri("text/csv", csv_file([table]))


def _data_uri(kind: str, content: bytes) -> str:
    """Downloads travel inside the page, so no file is left where another visitor could ask for it."""
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(content).decode()}"
