"""Ratings and votes with their files, in SQLite."""

import hmac
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from hub.chats.database import Database
from hub.chats.feedback.entries import FORMAT_VERSION, Entry
from hub.chats.quota import Quota
from hub.core.errors import StorageError

_TABLES = """
CREATE TABLE IF NOT EXISTS entries (
    id TEXT PRIMARY KEY,
    time REAL NOT NULL,
    visitor TEXT NOT NULL,
    verdict TEXT NOT NULL,
    commented INTEGER NOT NULL,
    first TEXT NOT NULL,
    second TEXT NOT NULL,
    size INTEGER NOT NULL,
    dataset TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS entries_by_visitor ON entries (visitor, size);
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS uses (entry TEXT NOT NULL, path TEXT NOT NULL, PRIMARY KEY (entry, path));
CREATE INDEX IF NOT EXISTS uses_by_path ON uses (path);
CREATE TABLE IF NOT EXISTS removals (id TEXT PRIMARY KEY, time REAL NOT NULL);
CREATE TABLE IF NOT EXISTS salt (value BLOB NOT NULL);
INSERT INTO salt SELECT randomblob(16) WHERE NOT EXISTS (SELECT 1 FROM salt);"""
_PRUNE = "DELETE FROM files WHERE path = ?1 AND NOT EXISTS (SELECT 1 FROM uses WHERE path = ?1)"
_CHANGES = "SELECT * FROM (SELECT id, time FROM entries UNION ALL SELECT id, time FROM removals)"
_KEPT_REMOVALS = 100_000


class EntrySummary(NamedTuple):
    """`first` and `second` are its contenders. A rating has no second."""

    id: str
    time: float
    visitor: str
    verdict: str
    commented: bool
    first: str
    second: str
    size: int


class FeedbackStore:
    """Thread-safe. A file is stored once, for as long as any entry has it. Failures are `StorageError`."""

    def __init__(self, file: Path) -> None:
        self._database = Database(file, "ratings and votes", FORMAT_VERSION, _TABLES)

    def pseudonym(self, name: str) -> str:
        """Stable in this store. Its salt never leaves the file, so nobody with the rows can try names against it."""
        return hmac.new(self._salt, name.encode(), "sha256").hexdigest()[:16]

    def put(self, entry: Entry, files: Mapping[str, bytes], quota: Quota | None = None) -> None:
        """In place of any with its id. `files` are those of its own that may be new."""
        with self._database.transaction(writing=True) as database:
            database.executemany("INSERT OR IGNORE INTO files VALUES (?, ?)", files.items())
            size = _replace(database, entry)
            if quota:
                sizes = database.execute("SELECT visitor = ?, size FROM entries", (entry.visitor,))
                quota.check(size, sizes.fetchall())

    def merge(self, dataset: str, entries: Iterable[Entry]) -> None:
        """Take in a dataset's entries, without their files, unless they have been changed or removed here since."""
        with self._database.transaction(writing=True) as database:
            for entry in entries:
                if not database.execute(f"{_CHANGES} WHERE id = ? AND time >= ?", _stamp(entry)).fetchone():
                    _replace(database, entry)
                database.execute("UPDATE entries SET dataset = ? WHERE id = ? AND time = ?", (dataset, *_stamp(entry)))

    def remove(self, entry_id: str) -> None:
        """The latest removals are remembered, so that a copy does not bring an entry back."""
        with self._database.transaction(writing=True) as database:
            database.executemany(_PRUNE, _vacate(database, entry_id))
            row = database.execute("INSERT INTO removals VALUES (?, ?)", (entry_id, time.time())).lastrowid
            database.execute("DELETE FROM removals WHERE rowid <= ? - ?", (row, _KEPT_REMOVALS))

    def get(self, entry_id: str) -> Entry | None:
        rows = self._select("SELECT record FROM entries WHERE id = ?", entry_id)
        try:
            return Entry.model_validate_json(rows[0][0]) if rows else None
        except ValidationError as error:
            raise StorageError(f"An entry is damaged in {self._database.file}. Restore that file.") from error

    def entries(self, ids: Iterable[str]) -> Iterator[Entry]:
        """One at a time, so that neither memory nor the file is held. Those removed meanwhile are left out."""
        return filter(None, map(self.get, ids))

    def summaries(self, visitor: str | None = None) -> list[EntrySummary]:
        """Everyone's or one visitor's, the latest first."""
        return self._summaries("visitor = ?", visitor) if visitor else self._summaries("TRUE")

    def unsent(self, dataset: str) -> list[EntrySummary]:
        """Those never met in a dataset, the oldest first. One that has left it since was removed by another run."""
        return self._summaries("dataset != ?", dataset)[::-1]

    def changes(self) -> dict[str, float]:
        """When each entry was last written, or removed."""
        return dict(self._select(_CHANGES))

    def file(self, path: str) -> bytes | None:
        return next((content for (content,) in self._select("SELECT content FROM files WHERE path = ?", path)), None)

    def is_used(self, path: str) -> bool:
        return bool(self._select("SELECT 1 FROM uses WHERE path = ? LIMIT 1", path))

    def missing_files(self) -> set[str]:
        """Those of merged entries, until `add_file` is given them."""
        return {path for (path,) in self._select("SELECT path FROM uses EXCEPT SELECT path FROM files")}

    def add_file(self, path: str, content: bytes) -> None:
        with self._database.transaction(writing=True) as database:
            database.execute("INSERT OR IGNORE INTO files VALUES (?, ?)", (path, content))
            database.execute(_PRUNE, (path,))

    @cached_property
    def _salt(self) -> bytes:
        return bytes(self._select("SELECT value FROM salt")[0][0])

    def _summaries(self, condition: str, *values: str) -> list[EntrySummary]:
        statement = f"SELECT {', '.join(EntrySummary._fields)} FROM entries WHERE {condition} ORDER BY time DESC"
        return [EntrySummary(*row) for row in self._select(statement, *values)]

    def _select(self, statement: str, *values: str) -> list[Any]:
        with self._database.transaction() as database:
            return database.execute(statement, values).fetchall()


def _stamp(entry: Entry) -> tuple[str, float]:
    return entry.id, entry.time.timestamp()


def _replace(database: sqlite3.Connection, entry: Entry) -> int:
    """Returns its size, which counts the files that it shares with others too."""
    before, record = _vacate(database, entry.id), entry.model_dump_json()
    database.executemany("INSERT OR IGNORE INTO uses VALUES (?, ?)", [(entry.id, path) for path in entry.file])
    database.executemany(_PRUNE, before)
    weigh = "SELECT total(length(content)) FROM uses JOIN files USING (path) WHERE entry = ?"
    size = len(record.encode()) + int(database.execute(weigh, (entry.id,)).fetchone()[0])
    first, second = [*entry.contenders, ""][:2]
    row = (*_stamp(entry), entry.visitor, entry.verdict, bool(entry.comment or entry.correction), first, second)
    database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', ?)", (*row, size, record))
    return size


def _vacate(database: sqlite3.Connection, entry_id: str) -> list[tuple[str]]:
    """Forget an id. Returns the files that it had."""
    database.execute("DELETE FROM entries WHERE id = ?", (entry_id,))
    database.execute("DELETE FROM removals WHERE id = ?", (entry_id,))
    return database.execute("DELETE FROM uses WHERE entry = ? RETURNING path", (entry_id,)).fetchall()
