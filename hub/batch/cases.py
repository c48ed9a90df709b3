"""The cases that files, folders and tables hold."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from hub.batch.tables import NoHeader, TableRow, read_records
from hub.core.errors import InvalidRequest, TooLarge
from hub.core.surrogates import well_formed
from hub.core.urls import is_address
from hub.media.source import Source

COLUMNS = ("file", "prompt", "expected")
MAX_CASES = 100_000
MAX_TABLE_BYTES = 100_000_000
_SYSTEM_FILES = re.compile(r"\..*|~\$.*|Thumbs\.db|desktop\.ini|__MACOSX")
_BETWEEN_FILES = re.compile(r"[;|\n]")

Location = Path | str
"""A string is an http(s) address."""
Locate = Callable[[str], Location]
"""The file that a table means by a name. It raises `InvalidRequest` if there is none."""


@dataclass(frozen=True, slots=True)
class Case:
    """`name` is what its `files` were called. One with a `problem` cannot be run."""

    name: str = ""
    files: tuple[Location, ...] = ()
    prompt: str = ""
    expected: str = ""
    problem: str = ""

    @classmethod
    def of_file(cls, file: Location, name: object = None) -> "Case":
        return cls(_text(str(name or file)), (file,))


def counted_cases(cases: Iterable[Case]) -> list[Case]:
    kept = list(islice(cases, MAX_CASES + 1))
    if len(kept) > MAX_CASES:
        raise TooLarge(f"There are over {MAX_CASES:,} cases, which is the limit for one run. Split them.")
    if not kept:
        raise InvalidRequest("There are no cases. Give files, or a table with rows under its header.")
    return kept


def files_under(folder: Path) -> Iterator[Path]:
    """At any depth, with 2.png before 10.png. Hidden files and the system's own are not among them."""
    try:
        entries = sorted((entry for entry in folder.iterdir() if not _SYSTEM_FILES.fullmatch(entry.name)), key=_natural)
    except OSError as error:
        raise InvalidRequest(f"{folder} cannot be listed: {error.strerror}. Check its permissions.") from error
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif not folder.resolve().is_relative_to(entry.resolve()):  # A link may lead in a circle.
            yield from files_under(entry)


def beside(table: Path) -> Locate:
    """Paths count from the table's folder, and may have been written on Windows."""

    def locate(name: str) -> Location:
        if is_address(name):
            return name
        for spelling in (name, name.replace("\\", "/")):
            # Unlike pathlib's, these functions take an unknown user or an overlong name calmly.
            if os.path.exists(path := table.parent / os.path.expanduser(spelling)):  # noqa: PTH110, PTH111
                return path
        raise InvalidRequest(f"There is no file {name}. Paths count from the folder of {table.name}.")

    return locate


def table_cases(table: Path, locate: Locate, remarks: list[str]) -> list[Case]:
    """Raises `NoHeader` for a table of anything else."""
    source, cases = Source.checked(table, None, MAX_TABLE_BYTES), []
    columns: dict[str, None] = {}
    for record in read_records(source, COLUMNS, remarks):
        columns |= {column: None for column, cell in record.cells.items() if _text(cell)}
        if (case := _case(record, locate)) != Case():
            cases.append(case)
    if not any(column in columns for column in COLUMNS) and (columns or cases):
        raise NoHeader(f"{table.name} has no line with {', '.join(COLUMNS)}. Write one JSON object on each line.")
    if unused := [column for column in columns if column not in COLUMNS]:
        remarks.append(f"Of {table.name}, only {', '.join(COLUMNS)} are read, and not {_text(', '.join(unused))}.")
    return cases


def _case(record: TableRow, locate: Locate) -> Case:
    cell = record.cells.get("file")
    names = [name for name in map(_text, cell if isinstance(cell, list) else [cell]) if name]
    case = Case("; ".join(names), (), _text(record.cells.get("prompt")), _text(record.cells.get("expected")))
    if record.problem:
        return replace(case, problem=record.problem)
    try:
        return replace(case, files=tuple(file for name in names for file in _located(name, locate)))
    except InvalidRequest as missing:
        return replace(case, problem=str(missing))


def _located(cell: str, locate: Locate) -> list[Location]:
    """A cell names several files only if it does not name one."""
    try:
        return [locate(cell)]
    except InvalidRequest:
        return [locate(name.strip()) for name in _BETWEEN_FILES.split(cell) if name.strip()]


def _text(cell: Any) -> str:
    text = "" if cell is None else cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)
    return well_formed(text).strip()


def _natural(file: Path) -> tuple[list[Any], str]:
    pieces = re.split(r"(\d+)", file.name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], file.name
