"""A table with merged cells, and the forms in which it is saved."""

import csv
import html
import io
import re
import unicodedata
from dataclasses import dataclass, field

_FORMULA_START = ("=", "+", "-", "@")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+) ?%?|-+", re.ASCII)


@dataclass(frozen=True)
class Cell:
    """`rows` and `columns` count the places that it spans."""

    text: str
    rows: int = 1
    columns: int = 1
    header: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Table:
    """A rectangle of places. A merged cell stands at its top left place, and the others that it covers hold `None`."""

    grid: tuple[tuple[Cell | None, ...], ...]

    def to_html(self) -> str:
        rows = ("".join(_html_cell(cell) for cell in row if cell) for row in self.grid)
        return "\n".join(["<table>", *(f"<tr>{row}</tr>" for row in rows), "</table>"])

    def to_markdown(self) -> str:
        """A pipe table with the first row as its head. Merged cells, which that cannot show, make it HTML."""
        if any(None in row for row in self.grid):
            return self.to_html()
        head, *body = ([_escaped(text).replace("|", r"\|") for text in row] for row in self.texts)
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))

    def to_csv(self) -> str:
        """A merged cell's text is written once. A spreadsheet takes no cell for a formula."""
        out = io.StringIO()
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(map(inert, row) for row in self.texts)
        return out.getvalue()

    @property
    def texts(self) -> list[list[str]]:
        return [[cell.text if cell else "" for cell in row] for row in self.grid]


def _html_cell(cell: Cell) -> str:
    spans = (f' {name}="{count}"' for name, count in (("rowspan", cell.rows), ("colspan", cell.columns)) if count > 1)
    tag = "th" if cell.header else "td"
    return f"<{tag}{''.join(spans)}>{_escaped(cell.text)}</{tag}>"


def _escaped(text: str) -> str:
    return "<br>".join(html.escape(text, quote=False).splitlines())


def inert(text: str) -> str:
    """With an apostrophe before what could start a formula, in full-width signs too. A signed number stays a number."""
    start = unicodedata.normalize("NFKC", text).lstrip()
    return f"'{text}" if start.startswith(_FORMULA_START) and not _PLAIN_NUMBER.fullmatch(text) else text
