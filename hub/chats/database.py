"""A SQLite file with a format version, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hub.core.errors import StorageError

_BUSY_SECONDS = 30


@dataclass(frozen=True)
class Database:
    """`contents` is a plural that errors name it by. `tables` is the SQL that sets up a new file."""

    file: Path
    contents: str
    version: int
    tables: str

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """All or nothing, even if the process is killed. The file is created if need be, for its owner's eyes only."""
        file = self.file
        try:
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch(mode=0o600)
            with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)) as connection, connection:
                self._prepare(connection)
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                if writing:  # Older records are still valid, but an older release must not misread new ones.
                    connection.execute(f"PRAGMA user_version = {self.version}")
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"The saved {self.contents} in {file} cannot be used ({error}). "
                "Check that file and its disk, or use --data-dir."
            ) from error

    def _prepare(self, connection: sqlite3.Connection) -> None:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > self.version:
            raise StorageError(
                f"The {self.contents} in {self.file} were saved by a newer lenshub. Upgrade, or use another --data-dir."
            )
        if version == 0:
            set_up = f"BEGIN IMMEDIATE; {self.tables} PRAGMA user_version = {self.version}; COMMIT;"
            connection.executescript(f"PRAGMA auto_vacuum = FULL; {set_up}")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        connection.create_function("casefold", 1, str.casefold, deterministic=True)
