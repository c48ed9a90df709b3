"""An Excel workbook's cells, as the text that they show."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from hub.core.errors import TooLarge
from hub.core.units import format_bytes
from hub.media.limits import MAX_UNPACKED_BYTES
from hub.media.office import unpacked_size
from hub.media.source import Source

_DECORATION = re.compile(r'\[.*?\]|".*?"|[\\_*].|;.*')
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_DIGITS = re.compile(r"[^\d#?]*[#,]*(?P<whole>0+)(?:\.(?P<fixed>0*)(?P<optional>#*))? ?(?P<percent>%?)[^\d#?,/%]*")


def sheets_of(source: Source) -> Generator[tuple[str, Iterator[tuple[int, list[str]]]], None, None]:
    """Each sheet's title, and its rows with their numbers."""
    import openpyxl

    if unpacked_size(source) > MAX_UNPACKED_BYTES:
        raise TooLarge(f"{source.name} unpacks to over {format_bytes(MAX_UNPACKED_BYTES)}. Split it.")
    with source.open() as file:
        with _damage_named(source):
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(workbook):
            for sheet in workbook.worksheets:
                yield sheet.title, _rows(source, sheet)


def _rows(source: Source, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs declare a sheet of one cell.
    with _damage_named(source):
        merged = _merged_downward(sheet)
        above: dict[int, tuple[str, int]] = {}
        for number, row in enumerate(sheet.rows, 1):
            cells = dict(enumerate((_shown(cell.value, cell.number_format or "") for cell in row), 1))
            above |= {column: (cells.get(column, ""), last) for column, last in merged.get(number, ())}
            if any(cells.values()):  # A row with nothing of its own only makes the one above it taller.
                cells |= {column: text for column, (text, last) in above.items() if number <= last}
            yield number, [cells.get(column, "") for column in range(1, max(cells, default=0) + 1)]


def _merged_downward(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By the row where they begin, the column and last row of merged cells. They are listed after all the rows."""
    from openpyxl.utils import range_boundaries

    merged: dict[int, list[tuple[int, int]]] = {}
    with sheet._get_source() as xml:  # openpyxl tells them only of a sheet that it holds whole in memory.
        for place in _MERGED.findall(xml.read()):
            column, first, _, last = range_boundaries(place.decode())
            merged.setdefault(first, []).append((column, last))
    return merged


def _shown(value: object, number_format: str) -> str:
    """A number keeps the decimals of a plain format, without currency or groups. A date is in ISO's order."""
    from openpyxl.utils.escape import unescape

    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if digits := _DIGITS.fullmatch(_DECORATION.sub("", number_format)):
            return _formatted(Decimal(f"{value:.15g}"), **digits.groupdict(""))
        case float():
            return f"{Decimal(f'{value:.15g}'):f}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(unescape(str(value))).replace("\r\n", "\n")


def _formatted(number: Decimal, whole: str, fixed: str, optional: str, percent: str) -> str:
    with localcontext(rounding=ROUND_HALF_UP):
        before, _, after = f"{number * (100 if percent else 1):.{len(fixed + optional)}f}".partition(".")
    return f"{before.zfill(len(whole))}.{after.rstrip('0').ljust(len(fixed), '0')}".removesuffix(".") + percent


@contextmanager
def _damage_named(source: Source) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise source.damaged() from error
