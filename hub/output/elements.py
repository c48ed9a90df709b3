"""The parts of a page, whichever model or method found them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from hub.output.tables import Table
from hub.output.unsure import unmarked

Kind = Literal[
    "title",
    "heading",
    "text",
    "list_item",
    "caption",
    "footnote",
    "formula",
    "code",
    "table",
    "picture",
    "page_header",
    "page_footer",
    "markdown",
]
"""`markdown` is a stretch that a model has formatted itself. The others' text is literal, but for `$formulas$`."""
Rectangle = tuple[float, float, float, float]
"""Left, top, right and bottom, in fractions of the page."""

_MARKUP = re.compile(r"(\$[^$\n]+\$|\\\(.+?\\\))|([*`\[]|<(?=[\w/!?])|(?<![^\W_])_|^[#>])", re.MULTILINE)
_OWN_MARKER = re.compile(r"(?:[-•·▪◦‣*]|(\d{1,9}[.)]))\s+")


@dataclass(frozen=True)
class Element:
    """`level` is a heading's, from 1, or an ordered item's number. `language` is that of code."""

    kind: Kind
    text: str = ""
    box: Rectangle | None = None
    table: Table | None = None
    level: int = 0
    language: str = ""

    @property
    def is_running_head(self) -> bool:
        return self.kind in ("page_header", "page_footer")

    @property
    def unmarked(self) -> "Element":
        """Without the marks on the words that a model was unsure of."""
        rows = self.table.grid if self.table else ()
        grid = tuple(tuple(cell and replace(cell, text=unmarked(cell.text)) for cell in row) for row in rows)
        return replace(self, text=unmarked(self.text), table=self.table and Table(grid))

    @property
    def plain_text(self) -> str:
        return "\n".join(" | ".join(row) for row in self.table.texts) if self.table else self.text

    @property
    def markdown(self) -> str:
        if self.table:
            return self.table.to_markdown()
        match self.kind:
            case "markdown":
                return self.text
            case "formula":
                return f"$$\n{self.text}\n$$"
            case "code":
                return fenced(self.text, self.language)
            case "title" | "heading":
                return f"{'#' * min(self.level + 1, 6)} {_escaped(' '.join(self.text.split()))}"
            case "list_item":
                own = _OWN_MARKER.match(self.text)
                marker = (own and own[1]) or (f"{self.level}." if self.level else "-")
                return f"{marker} {_escaped(self.text[own.end() if own else 0 :])}"
        return _escaped(self.text)


def as_blocks(elements: Iterable[Element]) -> list[str | Table]:
    """The tables, and the Markdown between them. Running heads are left out."""
    shown = (element for element in elements if not element.is_running_head and (element.text or element.table))
    blocks: list[str | Table] = []
    for are_tables, group in groupby(shown, lambda element: element.table is not None):
        run = list(group)
        blocks += [element.table for element in run if element.table] if are_tables else [_prose(run)]
    return blocks


def plain_line(text: str) -> str:
    """One line of Markdown in which nothing is markup."""
    return re.sub(r"[\\`*_\[\]<>#$~&]", r"\\\g<0>", " ".join(text.split()))


def fenced(text: str, language: str = "") -> str:
    """A block of code that no backticks in the text can end."""
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def _prose(elements: Iterable[Element]) -> str:
    runs = groupby(elements, lambda element: (element.kind == "list_item", element.level > 0))
    return "\n\n".join(("\n" if listed else "\n\n").join(each.markdown for each in run) for (listed, _), run in runs)


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: found[1] or f"\\{found[2]}", text)
