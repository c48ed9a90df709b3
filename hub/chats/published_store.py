"""Published chats, in SQLite. Each is a finished page, as it was when its author published it."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hub.chats.database import Database
from hub.chats.quota import Quota

FORMAT_VERSION = 1
_TABLES = """
CREATE TABLE IF NOT EXISTS pages (
    token TEXT PRIMARY KEY,
    author TEXT NOT NULL,
    chat TEXT NOT NULL,
    title TEXT NOT NULL,
    expires REAL,
    size INTEGER NOT NULL,
    html TEXT NOT NULL,
    UNIQUE (author, chat)
);"""


@dataclass(frozen=True)
class Publication:
    """Whoever has the `token` may read it. `expires` is in seconds since the epoch."""

    token: str
    author: str
    title: str
    expires: float | None


class PublishedStore:
    """Thread-safe. Its file appears with the first chat published. Failures are `StorageError`."""

    def __init__(self, file: Path, clock: Callable[[], float] = time.time) -> None:
        self._database = Database(file, "links", FORMAT_VERSION, _TABLES)
        self._clock = clock

    def put(self, author: str, chat_id: str, title: str, html: str, lifetime: float | None, quota: Quota | None) -> str:
        """The chat's token, which stays the same when it is published again."""
        size, expires = len(html.encode()), lifetime and self._clock() + lifetime
        self._expire()
        with self._database.transaction(writing=True) as database:
            (token,) = database.execute(
                """INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (author, chat) DO UPDATE
                SET title = excluded.title, expires = excluded.expires, size = excluded.size, html = excluded.html
                RETURNING token""",
                (secrets.token_urlsafe(16), author, chat_id, title, expires, size, html),
            ).fetchone()
            if quota:
                quota.check(size, database.execute("SELECT author = ?, size FROM pages", (author,)).fetchall())
        return str(token)

    def find(self, token: str) -> Publication | None:
        return next(iter(self._list("token = ?", token)), None)

    def of_chat(self, author: str, chat_id: str) -> Publication | None:
        return next(iter(self._list("author = ? AND chat = ?", author, chat_id)), None)

    def latest(self, author: str | None = None) -> list[Publication]:
        """Everyone's or one author's, the newest first."""
        return self._list("author = coalesce(?, author)", author)

    def page(self, token: str) -> str | None:
        return next((html for (html,) in self._select("SELECT html FROM pages WHERE token = ?", token)), None)

    def delete(self, token: str) -> None:
        with self._database.transaction(writing=True) as database:
            database.execute("DELETE FROM pages WHERE token = ?", (token,))

    def _list(self, condition: str, *values: str | None) -> list[Publication]:
        statement = f"SELECT token, author, title, expires FROM pages WHERE {condition} ORDER BY rowid DESC"
        return [Publication(*row) for row in self._select(statement, *values)]

    def _select(self, statement: str, *values: str | None) -> list[Any]:
        if not self._database.file.exists():
            return []
        self._expire()
        with self._database.transaction() as database:
            return database.execute(statement, values).fetchall()

    def _expire(self) -> None:
        with self._database.transaction() as database:
            expired = database.execute("SELECT token FROM pages WHERE expires < ?", (self._clock(),)).fetchall()
        for (token,) in expired:
            self.delete(token)
