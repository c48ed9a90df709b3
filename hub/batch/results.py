"""A run's rows. The output file is the record; a temporary database finds them, so that memory stays level."""

import hashlib
import json
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import filelock

from hub.batch.cases import Case
from hub.batch.experiment import Experiment
from hub.batch.rows import MARKS, ResultRow, RowFile
from hub.batch.scoring import folded, grade
from hub.core.errors import InvalidRequest

Filter = Literal["all", "wrong", "disagreements", "failed"]

_SCHEMA = """
CREATE TABLE cells (
    number INTEGER, candidate INTEGER, key TEXT UNIQUE, row TEXT,
    failed INTEGER, revision TEXT, score REAL, outcome TEXT, fields TEXT, seconds REAL, tokens INTEGER,
    PRIMARY KEY (number, candidate)
);
CREATE TABLE others (key TEXT PRIMARY KEY, row TEXT);
"""
_FILTERS = {
    "all": "1",
    "wrong": "min(score) < 1 OR max(failed)",
    "disagreements": "count(DISTINCT outcome) > 1",
    "failed": "max(failed)",
}
_AT_ONCE = 200


def set_aside_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.old.jsonl")


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a summary needs of a row."""

    number: int
    failed: bool
    score: float | None
    fields: dict[str, bool]
    seconds: float
    tokens: int


class Results:
    """Thread-safe. Cases and candidates go by their places, from 0. Rows are scored anew as they are read.

    Rows of other cases, settings or weights move to a file beside the output, and come back when a run wants them.

    Attributes:
        version: Grows with each change.
        set_aside: How many of the output's rows are not of this run.
    """

    def __init__(self, path: Path, cases: Sequence[Case], experiment: Experiment, keys: Iterable[list[str]]) -> None:
        self.cases, self.experiment, self.labels = cases, experiment, experiment.labels
        self.version, self._tidy = 0, False
        self._file, self._old = RowFile(path, experiment.fields), RowFile(set_aside_path(path))
        self._lock = threading.RLock()
        self._database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._database.executescript(_SCHEMA)
        cells = ((number, candidate, key) for number, own in enumerate(keys) for candidate, key in enumerate(own))
        self._database.executemany("INSERT INTO cells (number, candidate, key) VALUES (?, ?, ?)", cells)
        self.set_aside = self._read()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other runs from the file, and leave it in order."""
        name = hashlib.sha256(bytes(self._file.path.resolve())).hexdigest()[:32]
        lock = filelock.FileLock(Path(tempfile.gettempdir(), f"lenshub-{name}.lock"), blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise InvalidRequest(f"Another run is writing {self._file.path}. Wait for it, or stop it.") from error
        try:
            self._rewrite()
            try:
                yield
            finally:
                self._rewrite()
        finally:
            lock.release()

    def add(self, number: int, candidate: int, row: ResultRow) -> ResultRow:
        """Write a new row at once. Of one that it replaces, it keeps what a person has added and that still holds."""
        with self._lock:
            self._make_tidy()
            ((key,),) = self._query("SELECT key FROM cells WHERE number = ? AND candidate = ?", number, candidate)
            if earlier := self.rows_of(number)[candidate]:
                row = replace(row, added=earlier.added, mark=earlier.mark if earlier.answer == row.answer else "")
            row = self._scored(number, candidate, replace(row, key=key))
            self._file.append(row)
            return row

    def mark(self, number: int, candidate: int, mark: str) -> None:
        """A person's `right` or `wrong` stands in for the score. An empty mark takes that back."""
        with self._lock:
            self._make_tidy()
            row = self.rows_of(number)[candidate]
            if row is None or row.error or mark not in ("", *MARKS):
                raise InvalidRequest("Only an answer can be marked, as right or wrong.")
            self._file.append(self._scored(number, candidate, replace(row, mark=mark)))

    def pending(self, candidate: int, revision: str) -> list[int]:
        """The cases with no row, a failed one, or one from other weights."""
        stale = "row IS NULL OR failed OR (?2 != '' AND revision != ?2)"
        found = self._query(f"SELECT number FROM cells WHERE candidate = ?1 AND ({stale})", candidate, revision)
        return sorted(number for (number,) in found)

    def numbers(self, which: Filter) -> list[int]:
        found = self._query(f"SELECT number FROM cells GROUP BY number HAVING {_FILTERS[which]} ORDER BY number")
        return [number for (number,) in found]

    def rows_of(self, number: int) -> list[ResultRow | None]:
        found = self._query("SELECT row FROM cells WHERE number = ? ORDER BY candidate", number)
        return [ResultRow(**json.loads(text)) if text else None for (text,) in found]

    def rows(self) -> Iterator[ResultRow]:
        return self._all("cells")

    def outcomes(self, candidate: int) -> list[Outcome]:
        columns = "number, failed, score, fields, seconds, tokens"
        found = self._query(f"SELECT {columns} FROM cells WHERE candidate = ? AND row IS NOT NULL", candidate)
        return [Outcome(n, bool(failed), score, json.loads(parts), *cost) for n, failed, score, parts, *cost in found]

    def _read(self) -> int:
        """Returns how many of the output's answers are not of this run. A later row replaces an earlier one."""
        for row in self._old.read():
            self._index(row)
        return sum(not self._index(row) and not row.error for row in self._file.read())

    def _make_tidy(self) -> None:
        """Before a row is added. A crash may have left half a line, or a spreadsheet its own dialect."""
        if not self._tidy or self._file.changed:
            self._rewrite()

    def _set_aside(self, row: ResultRow) -> None:
        if not row.error:
            self._query("REPLACE INTO others VALUES (?, ?)", row.key + row.revision, json.dumps(vars(row)))

    def _index(self, row: ResultRow) -> bool:
        """Whether a row that was read is of this run."""
        place = self._query("SELECT number, candidate FROM cells WHERE key = ?", row.key)
        if place:
            self._file.keep_columns(row.added)
            self._scored(place[0][0], place[0][1], row)
        else:
            self._set_aside(row)
        return bool(place)

    def _scored(self, number: int, place: int, row: ResultRow) -> ResultRow:
        if (earlier := self.rows_of(number)[place]) and (row.error or earlier.revision != row.revision):
            self._set_aside(earlier)
        self._query("DELETE FROM others WHERE key = ? AND NOT ?", row.key + row.revision, bool(row.error))
        case, candidate = self.cases[number], self.experiment.candidates[place]
        graded = grade(row.answer, "" if row.error else case.expected, self.experiment)
        score = MARKS.get(row.mark.strip().lower(), graded.score)
        row = replace(
            row,
            case=number + 1,
            file=case.name,
            prompt=candidate.prompt_for(case),
            model=candidate.model,
            candidate=self.labels[place],
            expected=case.expected,
            score=None if score is None else round(score, 6),
            wrong_fields=", ".join(name for name, right in graded.fields.items() if not right),
        )
        # Candidates agree if they score alike; where nothing is expected, if they say the same.
        outcome = None if row.error else json.dumps(row.score if case.expected else folded(row.answer))
        self._query(
            "UPDATE cells SET (row, failed, revision, score, outcome, fields, seconds, tokens)"
            " = (?, ?, ?, ?, ?, ?, ?, ?) WHERE key = ?",
            *(json.dumps(vars(row)), bool(row.error), row.revision, row.score, outcome, json.dumps(graded.fields)),
            *(row.seconds, row.completion_tokens, row.key),
        )
        self.version += 1
        return row

    def _rewrite(self) -> None:
        """In an order that leaves each row in one file or the other, whenever it is cut short."""
        with self._lock:
            if self._file.changed:
                self._read()
            if others := self._query("SELECT 1 FROM others LIMIT 1"):
                self._old.replace(chain(self._all("others"), self.rows()))
            self._file.replace(self.rows())
            if others:
                self._old.replace(self._all("others"))
            else:
                self._old.path.unlink(missing_ok=True)
            self._tidy = True

    def _all(self, table: str) -> Iterator[ResultRow]:
        last = 0
        query = f"SELECT rowid, row FROM {table} WHERE rowid > ? AND row IS NOT NULL ORDER BY rowid LIMIT {_AT_ONCE}"
        while found := self._query(query, last):
            yield from (ResultRow(**json.loads(text)) for _, text in found)
            last = found[-1][0]

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall()
