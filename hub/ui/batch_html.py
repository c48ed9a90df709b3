"""A run as HTML: the tab's summary and grid, and the report that holds both. It needs no gradio."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import get_args

from markupsafe import Markup

from hub.batch.captions import is_visual
from hub.batch.cases import Case, Location
from hub.batch.results import Filter, Results
from hub.batch.rows import ResultRow
from hub.batch.summary import Standing, Summary, summarize
from hub.core.errors import InvalidRequest
from hub.core.messages import Image, Video
from hub.media import ReadOptions, read_file
from hub.ui.pictures import picture_uri
from hub.ui.views import render

PAGE_CASES = 20
THUMBNAIL_SIDE = 240
MOST_THUMBNAILS, MOST_THUMBNAILS_EACH = 1000, 4


@dataclass(frozen=True)
class GridLine:
    """`filters` are those that it passes."""

    number: int
    case: Case
    thumbnails: Sequence[str]
    rows: Sequence[ResultRow | None]
    filters: Sequence[str]


@dataclass(frozen=True)
class Plot:
    """Score against seconds a case. `dots` are by the candidate's place."""

    dots: dict[int, Standing]
    most_seconds: float

    @classmethod
    def of(cls, summary: Summary) -> "Plot":
        dots = {place: one for place, one in enumerate(summary.standings) if one.scores}
        slowest = 1.05 * max([one.seconds for one in dots.values()] + [0.01])
        unit = 10 ** math.floor(math.log10(slowest))
        return cls(dots, next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= slowest))


class BatchViews:
    """It keeps the thumbnails that it drew last."""

    def __init__(self) -> None:
        self._thumbnail = lru_cache(MOST_THUMBNAILS)(_thumbnail)

    def summary(self, results: Results, summary: Summary, remarks: Iterable[str]) -> Markup:
        values = {"experiment": results.experiment, "summary": summary, "plot": Plot.of(summary), "remarks": remarks}
        return render("batch/summary.html", **values)

    def page(self, results: Results, which: Filter, page: int) -> Markup:
        """A page past the end is the last."""
        passing = _passing(results)
        numbers = sorted(passing[which])
        pages = max(1, math.ceil(len(numbers) / PAGE_CASES))
        page = min(page, pages - 1)
        lines = self._lines(results, numbers[page * PAGE_CASES :][:PAGE_CASES], passing)
        place = {"which": which, "page": page, "pages": pages}
        return render("batch/page.html", results=results, passing=passing, lines=list(lines), **place)

    def report(self, title: str, results: Results, remarks: Iterable[str]) -> str:
        """One file, with no script, that asks for no other."""
        passing, summary = _passing(results), summarize(results)
        if any(case.files for case in results.cases[MOST_THUMBNAILS:]):
            remarks = [*remarks, f"Only the first {MOST_THUMBNAILS:,} cases have thumbnails."]
        report = render(
            "batch/report.html",
            title=title,
            styles=Markup(Path(__file__).with_name("static").joinpath("batch.css").read_text(encoding="utf-8")),
            summary=self.summary(results, summary, remarks),
            missing=summary.missing,
            results=results,
            passing=passing,
            lines=self._lines(results, range(len(results.cases)), passing),
        )
        return str(report)

    def _lines(self, results: Results, numbers: Iterable[int], passing: dict[Filter, set[int]]) -> Iterator[GridLine]:
        for count, number in enumerate(numbers):
            case = results.cases[number]
            shown = case.files[:MOST_THUMBNAILS_EACH] if count < MOST_THUMBNAILS else ()
            filters = [name for name, members in passing.items() if number in members]
            yield GridLine(number, case, [*filter(None, map(self._thumbnail, shown))], results.rows_of(number), filters)


def _passing(results: Results) -> dict[Filter, set[int]]:
    return {name: set(results.numbers(name)) for name in get_args(Filter)}


def _thumbnail(file: Location) -> str:
    """Of a picture, a clip or a PDF's first page."""
    if not (is_visual(file) or (isinstance(file, Path) and file.suffix.lower() == ".pdf")):
        return ""
    try:
        part, *_ = read_file(file, options=ReadOptions(frames=1, pages="1"))
    except InvalidRequest:  # Its row says why.
        return ""
    if not isinstance(part, Image | Video):
        return ""
    return picture_uri(part.pixels if isinstance(part, Image) else part.frames[0].pixels, THUMBNAIL_SIDE)
