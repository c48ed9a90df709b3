"""The tables in an answer: OTSL, HTML or Markdown, whole or cut off."""

import html
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import groupby

from hub.output.tables import Cell, Table

_Places = dict[tuple[int, int], Cell | None]

_WIDEST_SPAN = 100
_OTSL_CELL = "fcel|ecel|lcel|ucel|xcel|ched|rhed|srow"
TABLE_TOKENS = rf"<(?:{_OTSL_CELL}|nl)>|</?otsl>"
"""OTSL's tags, which are special tokens in many vocabularies."""
_OTSL_TAG = re.compile(rf"<({_OTSL_CELL}|nl)>")
_TAGGED_TABLE = re.compile(
    r"(?P<html>(?i:<table[\s>].*?(?:</table>|\Z)))"
    # Rows follow each other directly. The last one may lack its `<nl>`, and then ends with its paragraph.
    rf"|(?:<otsl>)?(?P<otsl>(?:\s*+<(?:{_OTSL_CELL})>.*?(?:(?:\s*+<nl>)+|(?=</otsl>)|\n\n(?!.*?<nl>)|\Z))+)(?:</otsl>)?",
    re.DOTALL,
)
_PIPE = re.compile(r"(?<!\\)\|")
_RULE_CELL = re.compile(r":?-+:?")


def split_tables(text: str, *, bare_rows: bool = False) -> list[str | Table]:
    """The answer as its tables and the prose between them, in order.

    With `bare_rows`, lines of cells between pipes count as a table even without a rule under the first.
    """
    blocks: list[str | Table] = []
    start = 0
    for match in _TAGGED_TABLE.finditer(text):
        if table := _from_html(match["html"]) if match["html"] else from_otsl(match["otsl"]):
            blocks += [*_split_piped(text[start : match.start()], bare_rows), table]
            start = match.end()
    return [*blocks, *_split_piped(text[start:], bare_rows)]


def _table(places: _Places) -> Table | None:
    """Short rows are filled up with empty cells."""
    if not places:
        return None
    height, width = (max(axis) + 1 for axis in zip(*places, strict=True))
    return Table(tuple(tuple(places.get((row, column), Cell("")) for column in range(width)) for row in range(height)))


def _place(places: _Places, row: int, column: int, cell: Cell) -> None:
    places |= {(row + down, column + across): None for down in range(cell.rows) for across in range(cell.columns)}
    places[row, column] = cell


def from_otsl(markup: str) -> Table | None:
    """A merge that has nothing to join, or would not make a rectangle, is an empty cell. No text is ever covered."""
    rows = _otsl_rows(markup)
    places: _Places = {}

    def merges(row: int, column: int, *tags: str) -> bool:
        if row >= len(rows) or column >= len(rows[row]) or (row, column) in places:
            return False
        tag, text = rows[row][column]
        return tag in tags and not text

    for row, cells in enumerate(rows):
        for column, (tag, text) in enumerate(cells):
            if (row, column) in places:
                continue
            width = height = 1
            while merges(row, column + width, "lcel"):
                width += 1
            while merges(row + height, column, "ucel") and all(
                merges(row + height, column + across, "xcel", "ucel", "lcel") for across in range(1, width)
            ):
                height += 1
            _place(places, row, column, Cell(text, height, width, header=tag in ("ched", "rhed")))
    return _table(places)


def _otsl_rows(markup: str) -> list[list[tuple[str, str]]]:
    rows: list[list[tuple[str, str]]] = [[]]
    _, *pieces = _OTSL_TAG.split(markup)
    for tag, text in zip(pieces[::2], pieces[1::2], strict=True):
        if tag == "nl":
            rows.append([])
        if tag != "nl" or text.strip():
            rows[-1].append((tag, text.strip()))
    return [row for row in rows if row]


class _HtmlRows(HTMLParser):
    """Collects each cell's attributes and text. End tags are optional in HTML, so only start tags count."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[tuple[dict[str, str | None], list[str]]]] = []
        self._texts: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        is_cell = tag in ("td", "th", "caption")
        if tag == "tr" or (is_cell and not self.rows):
            self.rows.append([])
        if is_cell:
            self._texts = []
            self.rows[-1].append((dict(attrs), self._texts))
        elif tag in ("br", "p", "li"):
            self._texts.append("\n")

    def handle_data(self, data: str) -> None:
        self._texts.append(re.sub(r"\s+", " ", data))


def _from_html(markup: str) -> Table | None:
    parser = _HtmlRows()
    parser.feed(markup)
    parser.close()
    rows = parser.rows
    places: _Places = {}
    for row, cells in enumerate(rows):
        column = 0
        for attributes, texts in cells:
            while (row, column) in places:
                column += 1
            wanted = _span(attributes.get("colspan"), _WIDEST_SPAN)
            width = next((across for across in range(wanted) if (row, column + across) in places), wanted)
            height = _span(attributes.get("rowspan"), len(rows) - row)
            _place(places, row, column, Cell("".join(texts).strip(), height, width))
    return _table(places)


def _span(value: str | None, most: int) -> int:
    digits = re.match(r"\s*([1-9]\d{0,5})", value or "")
    return min(int(digits[1]), most) if digits else 1


def _split_piped(text: str, bare_rows: bool) -> Iterator[str | Table]:
    prose: list[str] = []
    for piped, group in groupby(text.split("\n"), key=lambda line: bool(_PIPE.search(line))):
        lines = list(group)
        table = _from_pipes(lines, bare_rows) if piped else None
        if table is None:
            prose += lines
        else:
            yield from _prose(prose)
            yield table
            prose = []
    yield from _prose(prose)


def _prose(lines: list[str]) -> list[str]:
    text = "\n".join(lines).strip("\n").rstrip()
    return [text] if text else []


def _from_pipes(lines: list[str], bare_rows: bool) -> Table | None:
    """Unlike a Markdown renderer, this keeps the cells of a row that is longer than the head."""
    rows = [_piped_cells(line) for line in lines]
    if len(rows) > 1 and all(_RULE_CELL.fullmatch(text) for text in rows[1]):
        del rows[1]
    elif len(rows) < 2 or not bare_rows:
        return None
    return _table({(row, column): Cell(text) for row, texts in enumerate(rows) for column, text in enumerate(texts)})


def _piped_cells(line: str) -> list[str]:
    texts = _PIPE.split(line.strip().removeprefix("|"))
    if len(texts) > 1 and not texts[-1]:
        texts.pop()
    return [html.unescape(re.sub(r"<br ?/?>", "\n", text.strip()).replace(r"\|", "|")) for text in texts]
