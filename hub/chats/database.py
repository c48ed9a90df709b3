"""The SQLite file of saved chats: its tables, its version, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from hub.chats.records import FORMAT_VERSION
from hub.core.errors import StorageError

_BUSY_SECONDS = 30
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS chats (
    id TEXT PRIMARY KEY,
    user TEXT NOT NULL,
    title TEXT NOT NULL,
    current TEXT,
    updated REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS messages (
    position INTEGER PRIMARY KEY,
    chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    id TEXT NOT NULL,
    words TEXT NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (chat, id)
);
CREATE TABLE IF NOT EXISTS pictures (
    chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
    key TEXT NOT NULL,
    png BLOB NOT NULL,
    PRIMARY KEY (chat, key)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@contextmanager
def transaction(file: Path, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """All or nothing, even if the process is killed. The file is created if need be, for its owner's eyes only."""
    try:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(mode=0o600)
        with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)) as connection, connection:
            _prepare(connection, file)
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            if writing:  # Older records are still valid, but an older release must not misread new ones.
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield connection
    except (sqlite3.Error, OSError) as error:
        raise StorageError(
            f"The saved chats in {file} cannot be used ({error}). Check that file and its disk, or use --data-dir."
        ) from error


def _prepare(connection: sqlite3.Connection, file: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise StorageError(f"The chats in {file} were saved by a newer lenshub. Upgrade, or use another --data-dir.")
    if version == 0:
        connection.executescript(_SCHEMA)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
    connection.create_function("casefold", 1, str.casefold, deterministic=True)
