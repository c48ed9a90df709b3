"""What was read from a page."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from hub.core.events import Progress, Token
from hub.output.boxes import Box
from hub.output.doctags import doctags_elements, is_doctags
from hub.output.elements import Element, as_blocks
from hub.output.readable import readable
from hub.output.table_markup import split_tables
from hub.output.tables import Table
from hub.output.unsure import marked

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

# Chat models like to wrap a transcription in a fence, which would show it as code.
_FENCED = re.compile(r"```(?:markdown|md|html|latex|tex|text|plaintext)\n(.*?)(?:\n```|\Z)", re.DOTALL)
_DELIMITED_MATHS = re.compile(r"\$|\\\[|\\\(")


@dataclass(frozen=True)
class PageResult:
    """A page as far as it has been read.

    Attributes:
        pixels: What the model was shown; `None` if it was shown nothing.
        answer: The model's own words.
        found: The elements of a page that has no one answer: it was read one at a time, or from its text layer.
        flagged: One of the notices says why the result is not whole, or not to be trusted.
        progress: What is being waited for; `None` once the page is done.
        error: Why the page failed. Whatever was read before that is kept.
    """

    name: str
    task: str
    number: int = 1
    pixels: Pixels | None = field(default=None, compare=False, repr=False)
    answer: str = ""
    tokens: tuple[Token, ...] = field(default=(), repr=False)
    found: tuple[Element, ...] = ()
    boxes: tuple[Box, ...] = ()
    notices: tuple[str, ...] = ()
    flagged: bool = False
    progress: Progress | None = None
    error: str | None = None

    @property
    def done(self) -> bool:
        return self.progress is None

    @property
    def remarks(self) -> list[str]:
        return [remark for remark in (*self.notices, self.error) if remark]

    @cached_property
    def marked_elements(self) -> list[Element]:
        """In reading order, with marks on the words that the model was unsure of. One would break code or LaTeX."""
        elements = self.found or self._parsed(marked(self.answer, self.tokens))
        return [element.unmarked if element.kind in ("code", "formula") else element for element in elements]

    @property
    def blocks(self) -> list[str | Table]:
        """The page as Markdown prose and tables, in order."""
        return as_blocks(element.unmarked for element in self.marked_elements)

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    def flag(self, notice: str) -> Self:
        return replace(self, notices=(*self.notices, notice), flagged=True)

    def _parsed(self, answer: str) -> list[Element]:
        if is_doctags(answer):
            return doctags_elements(answer)
        if self.task == "spotting" and (labels := [box.label for box in self.boxes if box.label]):
            return [Element("markdown", "\n".join(labels))]
        text = _FENCED.sub(r"\1", readable(answer)).strip()
        if self.task == "formula" and text and not _DELIMITED_MATHS.search(text):
            return [Element("formula", text)]
        blocks = split_tables(text, bare_rows=self.task in ("table", "chart"))
        return [Element("markdown", each) if isinstance(each, str) else Element("table", table=each) for each in blocks]
