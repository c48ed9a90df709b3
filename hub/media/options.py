"""Which part of a file is read."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal, get_args

from hub.core.errors import InvalidRequest, MediaError, TooLarge
from hub.core.messages import Detail, PdfMode
from hub.core.units import format_clock
from hub.media.limits import MAX_FILE_BYTES, MAX_FRAMES, MAX_PAGES

_PAGE_SPAN = re.compile(r"(?P<first>\d{1,9})?(?P<dash>-(?P<last>\d{1,9})?)?")

Spacing = Literal["auto", "changes", "even"]


class _Unchosen(int):
    """A default, which can be told from the same number when that is given."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Settings for reading one file. Those that do not concern its kind are ignored.

    Attributes:
        frames: How many frames to sample from a clip. A clip that has fewer gives them all.
        spacing: Take them where the picture `changes`, or at `even` steps. `auto` is even only if `frames` is given.
        start: Seconds into a clip or recording at which reading starts.
        end: Seconds at which it ends; `None` is the file's end.
        language: The one that is spoken, as a code or an English name. Empty detects it.
        pages: Pages of a PDF or a multi-page TIFF, as in a print dialog: `1-3, 7, 10-`. Empty means all.
        pdf: What a vision model gets of a PDF. `auto` is both for a few pages, and otherwise the text.
    """

    frames: int = _Unchosen(8)
    spacing: Spacing = "auto"
    start: float = 0.0
    end: float | None = None
    language: str = ""
    pages: str = ""
    pdf: PdfMode = "pictures"
    max_bytes: int = MAX_FILE_BYTES

    def __post_init__(self) -> None:
        if not 1 <= self.frames <= MAX_FRAMES:
            raise InvalidRequest(f"The number of frames must be between 1 and {MAX_FRAMES}, not {self.frames}.")
        if not 0 <= self.start < math.inf:
            raise InvalidRequest(f"A time range must start at 0 seconds or later, not at {self.start:g}.")
        if self.end is not None and not self.end > self.start:
            raise InvalidRequest(f"A time range must end after it starts, unlike {self.start:g} to {self.end:g}.")
        if self.pdf not in get_args(PdfMode):
            raise InvalidRequest(f"A PDF goes as auto, text, pictures or both, not as {self.pdf!r}.")
        if self.spacing not in get_args(Spacing):
            raise InvalidRequest(f"Frames are spaced by auto, changes or even, not by {self.spacing!r}.")
        self._page_spans()

    @property
    def evenly(self) -> bool:
        return self.spacing == "even" or (self.spacing == "auto" and not isinstance(self.frames, _Unchosen))

    def for_detail(self, detail: Detail | None) -> "ReadOptions":
        """`high` stands for the model's own processing, and that takes even steps."""
        return replace(self, spacing="even") if detail == "high" and self.spacing == "auto" else self

    def time_range(self, name: str, duration: float) -> tuple[float, float]:
        if self.start >= duration:
            raise MediaError(
                f"{name} ends at {format_clock(duration)}, before the time range starts "
                f"({format_clock(self.start)}). Choose an earlier start."
            )
        return self.start, min(duration, self.end or duration)

    def page_numbers(self, name: str, count: int) -> list[int]:
        """The chosen pages of a file that has `count`, from 1, in the order given and each once."""
        if count > MAX_PAGES:
            raise TooLarge(f"{name} has {count} pages, past the limit of {MAX_PAGES}. Split it first.")
        numbers: dict[int, None] = {}
        for first, last in self._page_spans() or [(1, count)]:
            if first > count:
                raise MediaError(f"{name} has no page {first}: it ends at page {count}. Change the page range.")
            numbers |= dict.fromkeys(range(first, min(last, count) + 1))
        return list(numbers)

    def _page_spans(self) -> list[tuple[int, int]]:
        joined = re.sub(r"[-–—]", "-", self.pages)
        return [_page_span(text) for text in re.findall(r"[^,;\s]+", "-".join(map(str.strip, joined.split("-"))))]


def _page_span(text: str) -> tuple[int, int]:
    if match := _PAGE_SPAN.fullmatch(text):
        first = int(match["first"] or 1)
        last = int(match["last"] or max(first, MAX_PAGES)) if match["dash"] else first
        if 1 <= first <= last:
            return first, last
    raise InvalidRequest(f"{text!r} is not a page range. Count from 1, and write it like 1-3, 7, 10-.")
