"""One case's result for one candidate, and how a file of them is written and read back."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import reduce
from pathlib import Path
from typing import Any

from hub.batch.keys import KEY_LENGTH
from hub.batch.scoring import json_in
from hub.batch.tables import CutOff, NoHeader, TableRow, read_records
from hub.core.errors import InvalidRequest, StorageError
from hub.media.source import Source
from hub.output.tables import inert

MARKS: Mapping[str, float] = {"right": 1.0, "wrong": 0.0}
# Some readers of JSONL would end a line at these.
_LINE_BREAKS = str.maketrans({character: f"\\u{ord(character):04x}" for character in "\x85\u2028\u2029"})


@dataclass(frozen=True, kw_only=True)
class ResultRow:
    """docs/batch.md describes the columns. `added` are those that someone else has put in the file."""

    case: int = 0
    file: str = ""
    prompt: str = ""
    model: str = ""
    candidate: str = ""
    answer: str = ""
    expected: str = ""
    score: float | None = None
    wrong_fields: str = ""
    mark: str = ""
    error: str = ""
    notes: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    first_token_seconds: float = 0.0
    seconds: float = 0.0
    revision: str = ""
    key: str = ""
    added: Mapping[str, Any] = field(default_factory=dict)


_COLUMNS = tuple(column.name for column in fields(ResultRow) if column.name != "added")
_DERIVED = ("case", "score", "wrong_fields")


class RowFile:
    """A .csv or .jsonl. Each of a schema's `answer_fields` gets a column too, after the answer."""

    def __init__(self, path: Path, answer_fields: Sequence[str] = ()) -> None:
        self.path = path
        self._seen: tuple[int, int] | None = None
        self._is_csv = path.suffix.lower() == ".csv"
        self._fields = {f"answer.{name}" if name.casefold() in _COLUMNS else name: name for name in answer_fields}
        place = _COLUMNS.index("answer") + 1
        self._columns = dict.fromkeys([*_COLUMNS[:place], *self._fields, *_COLUMNS[place:]])

    @property
    def changed(self) -> bool:
        """Someone else has written it since it was last read or written here."""
        return self._stamp() != self._seen

    def read(self) -> Iterator[ResultRow]:
        """A last row that a crash cut short is left out. Any other file is refused, since it would be replaced."""
        stamp = self._stamp()
        yield from self._read()
        self._seen = stamp

    def _read(self) -> Iterator[ResultRow]:
        if not self.path.exists() or not self.path.stat().st_size:
            return
        source, whole, torn = Source(self.path.name, self.path), 0, None
        try:
            with suppress(CutOff):
                for record in read_records(source, _COLUMNS, [], "" if self._is_csv else "utf-8-sig"):
                    if torn:
                        raise self._foreign(torn)
                    if row := self._row(record):
                        whole += 1
                        yield row
                    elif self._may_be_torn(record):
                        torn = record
                    else:
                        raise self._foreign(record)
        except NoHeader as error:
            raise self._foreign() from error
        # Rows of ours can be missing only after a header of ours, or the start of a first line.
        if not whole and not source.head(32).startswith((b'{"case": ', b'\xef\xbb\xbf"case","file","prompt"')):
            raise self._foreign()

    def keep_columns(self, names: Iterable[str]) -> None:
        self._columns |= dict.fromkeys(names)

    def append(self, row: ResultRow) -> None:
        self._write(self.path, "ab", [self._line(row)])

    def replace(self, rows: Iterable[ResultRow]) -> None:
        """All at once, or not at all."""
        target = self.path.resolve()
        self._write(target.with_name(f".{target.name}.part"), "wb", self.lines(rows), target)

    def lines(self, rows: Iterable[ResultRow]) -> Iterator[str]:
        if self._is_csv:
            # Excel needs the byte order mark. It clings to the first column's name in some readers, so that is `case`.
            yield f"\ufeff{_csv_line(self._columns)}"
        yield from map(self._line, rows)

    def _may_be_torn(self, record: TableRow) -> bool:
        """It begins as ours do, and the file has no last line break."""
        with self.path.open("rb") as file:
            file.seek(-1, io.SEEK_END)
            ended = file.read() == b"\n"
        return not ended and (str(record.cells.get("case")).isdecimal() if self._is_csv else bool(record.problem))

    def _stamp(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_size, status.st_mtime_ns)

    def _write(self, path: Path, mode: str, lines: Iterable[str], move_to: Path | None = None) -> None:
        try:
            with path.open(mode) as file:
                file.writelines(line.encode(errors="replace") for line in lines)
            if move_to:
                path.replace(move_to)
            self._seen = self._stamp()
        except OSError as error:
            raise StorageError(
                f"{self.path} cannot be written: {error.strerror}. Its rows are kept, so mend that and run again."
            ) from error

    def _line(self, row: ResultRow) -> str:
        answer = json_in(row.answer) if self._fields else None
        cells = {**row.added, **vars(row), **{column: _value(answer, name) for column, name in self._fields.items()}}
        if self._is_csv:
            return _csv_line(cells.get(column) for column in self._columns)
        own = {column: cells[column] for column in [*self._columns, *row.added] if column in cells}
        return json.dumps(own, ensure_ascii=False).translate(_LINE_BREAKS) + "\n"

    def _row(self, record: TableRow) -> ResultRow | None:
        cells = (
            {_unescaped(name): _unescaped(cell) for name, cell in record.cells.items()}
            if self._is_csv
            else record.cells
        )
        if record.problem or len(str(cells.get("key"))) != KEY_LENGTH:
            return None
        blank = ResultRow()
        added = {name: cell for name, cell in cells.items() if name not in (*_COLUMNS, *self._fields) and cell != ""}
        given = [name for name in _COLUMNS if name not in _DERIVED and cells.get(name)]
        try:
            return ResultRow(**{name: _as_type(getattr(blank, name), cells[name]) for name in given}, added=added)
        except ValueError:
            return None

    def _foreign(self, record: TableRow | None = None) -> InvalidRequest:
        what = f"Row {record.number} of {self.path} is no result" if record else f"{self.path} holds no results"
        return InvalidRequest(f"{what} of a batch, and would be lost. Name another file for the output.")


def _value(answer: Any, name: str) -> Any:
    if isinstance(answer, dict) and name in answer:
        return answer[name]
    return reduce(lambda value, key: value.get(key) if isinstance(value, dict) else None, name.split("."), answer)


def _as_type(example: object, cell: object) -> Any:
    """A spreadsheet may have saved a number with a decimal comma."""
    if isinstance(example, str):
        return str(cell)
    number = float(str(cell).replace(",", "."))
    return round(number) if isinstance(example, int) else number


def _csv_line(cells: Iterable[object]) -> str:
    texts = ("" if c is None else c if isinstance(c, str) else json.dumps(c, ensure_ascii=False) for c in cells)
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(f"'{text}" if _needs_escape(text) else text for text in texts)
    return line.getvalue()


def _needs_escape(text: str) -> bool:
    """So does a formula that has apostrophes already, or reading it back could not tell whose they are."""
    return inert(bare := text.lstrip("'")) != bare


def _unescaped(cell: str) -> str:
    return cell.removeprefix("'") if _needs_escape(cell) else cell
