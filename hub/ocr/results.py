"""What was read from a page, and the files that are saved from it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hub.core.events import Progress
from hub.output.boxes import Box
from hub.output.readable import readable
from hub.output.table_markup import split_tables
from hub.output.tables import Table

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

# Chat models like to wrap a transcription in a fence, which would show it as code.
_FENCED = re.compile(r"```(?:markdown|md|html|latex|tex|text|plaintext)\n(.*?)(?:\n```|\Z)", re.DOTALL)
_DELIMITED_MATHS = re.compile(r"\$|\\\[|\\\(")


@dataclass(frozen=True)
class PageResult:
    """A page as far as it has been read.

    Attributes:
        pixels: What the model was shown; `None` if the page could not be decoded.
        answer: The model's own words.
        progress: What is being waited for; `None` once the page is done.
        error: Why the page failed. Whatever was read before that is kept.
    """

    name: str
    task: str
    pixels: Pixels | None = field(default=None, compare=False, repr=False)
    answer: str = ""
    boxes: tuple[Box, ...] = ()
    notices: tuple[str, ...] = ()
    progress: Progress | None = None
    error: str | None = None

    @property
    def done(self) -> bool:
        return self.progress is None

    @property
    def blocks(self) -> list[str | Table]:
        """The page as Markdown prose and tables, in order."""
        if self.task == "spotting" and (labels := [box.label for box in self.boxes if box.label]):
            return ["\n".join(labels)]
        text = _FENCED.sub(r"\1", readable(self.answer)).strip()
        if self.task == "formula" and text and not _DELIMITED_MATHS.search(text):
            return [f"$$\n{text}\n$$"]
        return split_tables(text, bare_rows=self.task in ("table", "chart"))

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    def to_markdown(self, *, headed: bool) -> str:
        """Notices and a failure are quoted after the text, so that a saved page never passes for a whole one."""
        heading = [f"## {_literal(self.name)}"] if headed else []
        body = [block if isinstance(block, str) else block.to_markdown() for block in self.blocks]
        remarks = [f"> {_literal(remark)}" for remark in (*self.notices, self.error) if remark]
        return "\n\n".join([*heading, *body, *remarks]) + "\n"


def to_markdown(pages: Sequence[PageResult], unread: Sequence[str] = ()) -> str:
    """`unread` names the pages and files that are missing from it."""
    texts = [page.to_markdown(headed=len(pages) + len(unread) > 1) for page in pages]
    return "\n".join([*texts, *([unread_note(unread)] if unread else [])])


def unread_note(names: Sequence[str]) -> str:
    return f"> Not read: {'; '.join(map(_literal, names))}.\n"


def csv_file(tables: Sequence[Table]) -> bytes:
    """The tables with an empty line between them. Excel needs the byte order mark to read UTF-8."""
    return "\r\n".join(table.to_csv() for table in tables).encode("utf-8-sig")


def _literal(text: str) -> str:
    return re.sub(r"([\\`*\[\]<$])", r"\\\1", " ".join(text.split()))
