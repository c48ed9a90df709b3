"""CSV, JSONL and Excel files as records, however people save them."""

import csv
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from io import TextIOWrapper
from itertools import chain, islice
from typing import Any, TextIO

from hub.batch.workbooks import sheets_of
from hub.core.errors import InvalidRequest
from hub.media.source import Source
from hub.media.texts import encoding_of

_JSON_LINES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", *_JSON_LINES)
_NO_DELIMITER = "\x1f"
"""In a table of one column, people leave commas unquoted."""
_DELIMITERS = (_NO_DELIMITER, ",", ";", "\t", "|")
_HEADER_WITHIN = 20
_LONGEST_CELL = 2**31 - 1

Rows = Iterator[tuple[int, list[str]]]
"""Each with its number in the file."""


class NoHeader(InvalidRequest):
    """A table has none of the columns that were looked for."""


class CutOff(InvalidRequest):
    """A table ends in the middle of a row."""


@dataclass(frozen=True)
class TableRow:
    """`cells` are by column. One that was looked for is spelled as it was asked. With a `problem`, they are unsure."""

    number: int
    cells: Mapping[str, Any]
    problem: str = ""


def read_records(
    source: Source, columns: Collection[str], remarks: list[str], encoding: str = ""
) -> Iterator[TableRow]:
    """The rows that are not empty. What is passed over, or guessed, is added to `remarks`."""
    if source.name.lower().endswith(".xlsx"):
        yield from _workbook_records(source, columns, remarks)
        return
    encoding = encoding or encoding_of(source.head(source.size))
    if not encoding.lower().startswith("utf"):
        remarks.append(f"{source.name} is read as {encoding}.")
    with TextIOWrapper(source.open(), encoding, errors="replace") as text:
        if source.name.lower().endswith(_JSON_LINES):
            yield from _json_records(source.name, text, columns)
        else:
            rows = _csv_rows(source.name, text, _delimiter(text, columns))
            yield from _under_header(source.name, rows, columns, remarks)


def _spelled(name: str, columns: Collection[str]) -> str:
    return known if (known := name.strip().casefold()) in columns else name.strip()


def _likeness(row: list[str], columns: Collection[str]) -> int:
    """How much a row is like the header."""
    return len({_spelled(cell, columns) for cell in row}.intersection(columns))


def _json_records(name: str, lines: Iterable[str], columns: Collection[str]) -> Iterator[TableRow]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            value = json.loads(line.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            value = None
        if isinstance(value, dict):
            yield TableRow(number, {_spelled(key, columns): cell for key, cell in value.items()})
        else:
            yield TableRow(number, {}, f"Line {number} of {name} is not a JSON object. Write each on one line.")


def _delimiter(text: TextIO, columns: Collection[str]) -> str:
    """The one that shows the most of the header."""
    csv.field_size_limit(_LONGEST_CELL)
    head = list(islice(filter(str.strip, text), _HEADER_WITHIN))
    text.seek(0)

    def likeness(delimiter: str) -> int:
        rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in head)
        return max((_likeness(row, columns) for row in rows), default=0)

    return max(_DELIMITERS, key=likeness)


def _csv_rows(name: str, text: TextIO, delimiter: str) -> Rows:
    reader, line = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if "end of data" in str(error):
            raise CutOff(f"Row {line} of {name} opens a quote that never closes. Close it.") from error
        raise InvalidRequest(
            f"Row {line} of {name} has a quote inside a quoted cell. Write that quote twice."
        ) from error


def _workbook_records(source: Source, columns: Collection[str], remarks: list[str]) -> Iterator[TableRow]:
    """Those of the first sheet that has the header."""
    read, unread = "", []
    with closing(sheets_of(source)) as sheets:
        for title, rows in sheets:
            head = _head(rows)
            if not read and any(_likeness(row, columns) for _, row in head):
                read = title
                yield from _under_header(source.name, chain(head, rows), columns, remarks)
            elif head:
                unread.append((title, head))
    if not read:
        raise _no_header(source.name, columns, unread[0][1] if unread else [])
    if unread:
        remarks.append(f"Of {source.name}, the sheet {read} is read, and not {', '.join(dict(unread))}.")


def _filled(rows: Rows) -> Rows:
    return ((number, row) for number, row in rows if any(map(str.strip, row)))


def _head(rows: Rows) -> list[tuple[int, list[str]]]:
    return list(islice(_filled(rows), _HEADER_WITHIN))


def _under_header(name: str, rows: Rows, columns: Collection[str], remarks: list[str]) -> Iterator[TableRow]:
    head: list[tuple[int, list[str]]] = []
    for number, row in islice(_filled(rows), _HEADER_WITHIN):
        head.append((number, row))
        if _likeness(row, columns) > 1:  # One such word may be a title.
            break
    place = max(range(len(head)), key=lambda place: _likeness(head[place][1], columns), default=0)
    if not head or not _likeness(head[place][1], columns):
        raise _no_header(name, columns, head)
    header = [_spelled(cell, columns) or f"column {index}" for index, cell in enumerate(head[place][1], 1)]
    if twice := [column for column in columns if header.count(column) > 1]:
        raise InvalidRequest(f"{name} has two columns named {twice[0]}. Rename one.")
    if place:
        remarks.append(f"The header of {name} is in row {head[place][0]}, and what stands above it is left out.")
    for number, row in chain(head[place + 1 :], _filled(rows)):
        if len(header) > 1 and row == head[place][1]:  # Two tables were joined.
            continue
        crowded = any(map(str.strip, row[len(header) :]))
        problem = f"Row {number} of {name} has more cells than the header. Put quotes around its texts."
        yield TableRow(number, dict(zip(header, row, strict=False)), problem if crowded else "")


def _no_header(name: str, columns: Collection[str], head: list[tuple[int, list[str]]]) -> NoHeader:
    begins = f"It begins {', '.join(head[0][1])[:80]!r}." if head else "It is empty."
    return NoHeader(f"{name} has none of the columns {', '.join(columns)}. {begins}")
