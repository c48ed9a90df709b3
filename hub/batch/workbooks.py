"""An Excel workbook's cells, as the text that they show."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from typing import Any

from hub.core.errors import TooLarge
from hub.core.units import format_bytes
from hub.media.limits import MAX_UNPACKED_BYTES
from hub.media.office import unpacked_size
from hub.media.source import Source

_DIGITS = re.compile(r"(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%?)")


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
        for number, row in enumerate(sheet.rows, 1):
            yield number, [_shown(cell.value, cell.number_format or "") for cell in row]


def _shown(value: object, number_format: str) -> str:
    """A number keeps the zeros that its format gives it. A date is in ISO's order, whatever its format."""
    from openpyxl.utils.escape import unescape

    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if digits := _DIGITS.search(number_format):
            decimals = len(digits["decimals"] or "")
            width = len(digits["whole"]) + decimals + bool(decimals)
            return f"{value * (100 if digits['percent'] else 1):0{width}.{decimals}f}{digits['percent']}"
        case float():
            return f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(unescape(str(value))).replace("\r\n", "\n")


@contextmanager
def _damage_named(source: Source) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise.
        raise source.damaged() from error
