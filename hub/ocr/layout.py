"""A page read one element at a time, as PaddleOCR-VL's makers do it: each with its own task, and several at once."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from types import MappingProxyType

from hub.core.events import Progress
from hub.core.messages import Image
from hub.jobs.job import Job
from hub.ocr.region import Region
from hub.ocr.results import PageResult
from hub.output.elements import Element, Kind, Rectangle

Read = Callable[[PageResult, Image], Generator[PageResult, None, None]]

LABELS: MappingProxyType[str, tuple[Kind, str]] = MappingProxyType(
    {
        "doc_title": ("title", "text"),
        "paragraph_title": ("heading", "text"),
        "figure_title": ("caption", "text"),
        "algorithm": ("code", "text"),
        "table": ("table", "table"),
        "chart": ("table", "chart"),
        "header": ("page_header", "text"),
        **dict.fromkeys(("footer", "number"), ("page_footer", "text")),
        **dict.fromkeys(("footnote", "vision_footnote"), ("footnote", "text")),
        **dict.fromkeys(("formula", "display_formula", "inline_formula"), ("formula", "formula")),
        **dict.fromkeys(("image", "header_image", "footer_image"), ("picture", "")),
    }
)
"""PP-DocLayout's labels, each with what it is and the task that reads it. Any other is text."""

_INSIDE = 0.7
_MATHS_DELIMITERS = re.compile(r"\A\s*(?:\$\$?|\\\[|\\\()|(?:\$\$?|\\\]|\\\))\s*\Z")


def regions(detected: Sequence[tuple[str, Rectangle]]) -> list[tuple[str, Region]]:
    """No word is read twice: an element goes if it lies inside a larger one that is read."""
    # `reference` only frames a bibliography, whose entries are elements too.
    on_page = [(label, tuple(min(max(side, 0), 1) for side in box)) for label, box in detected if label != "reference"]
    found = [(label, Region(*box)) for label, box in on_page if box[0] < box[2] and box[1] < box[3]]
    kept: list[int] = []
    for place in sorted(range(len(found)), key=lambda place: -found[place][1].area):
        covers = (found[other][1] for other in kept if _reading(found[other][0])[1])
        if all(found[place][1].share_within(cover) < _INSIDE for cover in covers):
            kept.append(place)
    return [found[place] for place in sorted(kept)]


def read_elements(
    page: PageResult, image: Image, parts: Sequence[tuple[str, Region]], read: Read, at_once: int
) -> Generator[PageResult, None, None]:
    """The page as it grows. An element that is cut off flags it, and one that fails ends it."""

    def read_part(label: str, region: Region) -> Generator[PageResult, None, None]:
        part = PageResult(page.name, task := _reading(label)[1])
        yield part
        if task:
            yield from read(part, region.crop(image))

    job = Job([partial(read_part, *part) for part in parts], lambda _finished: at_once)
    with closing(job.follow()) as states:
        for state in states:
            results = [*state.results, *([state.current] if state.current else [])]
            found = (_elements(*part, result) for part, result in zip(parts, results, strict=False))
            yield replace(
                page,
                found=tuple(element for elements in found for element in elements),
                notices=tuple(dict.fromkeys(remark for result in (page, *results) for remark in result.remarks)),
                flagged=any(result.flagged for result in results),
                progress=Progress("answer", len(state.results), len(parts)),
                error=state.error or None,
            )


def _reading(label: str) -> tuple[Kind, str]:
    return LABELS.get(label, ("text", "text"))


def _elements(label: str, region: Region, result: PageResult) -> Iterator[Element]:
    kind, box = _reading(label)[0], region.box
    if kind == "picture":
        yield Element(kind, box=box)
    for element in result.marked_elements:
        if element.table or kind == "table":
            yield replace(element, box=box)
        else:
            text = _MATHS_DELIMITERS.sub("", element.text).strip() if kind == "formula" else element.text
            yield Element(kind, text, box, level=int(kind == "heading"))
