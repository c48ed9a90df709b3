"""Chats that outlive the process, with their pictures, in SQLite."""

import sqlite3
import threading
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary, WeakValueDictionary

from hub.chats.conversation import Conversation, Node
from hub.chats.database import Database
from hub.chats.image_store import ImageStore
from hub.chats.records import FORMAT_VERSION, NodeRecord, from_record, to_record
from hub.chats.store import ChatSummary, search_words, searchable_text
from hub.core.errors import StorageError

_TABLES = """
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
);"""
_HAS_WORD = """
AND (instr(casefold(title), ?) OR EXISTS (SELECT 1 FROM messages WHERE chat = chats.id AND instr(words, ?)))"""
_PUT_MESSAGE = """
INSERT INTO messages (chat, id, words, record) VALUES (?, ?, ?, ?)
ON CONFLICT (chat, id) DO UPDATE SET words = excluded.words, record = excluded.record"""


@dataclass
class _Written:
    """What the file holds of one open chat, so that a save writes only the difference.

    Attributes:
        deleted_at: The chat's `updated` when it was deleted. It stays out of the file until that changes.
    """

    images: ImageStore = field(default_factory=ImageStore)
    nodes: dict[str, Node] = field(default_factory=dict)
    keys_by_node: dict[str, set[str]] = field(default_factory=dict)
    deleted_at: float | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)


class SqliteChatStore:
    """A `ChatStore` in one file, which appears with the first chat saved. Failures are `StorageError`."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._database = Database(file, "chats", FORMAT_VERSION, _TABLES)
        self._open: WeakValueDictionary[tuple[str, str], Conversation] = WeakValueDictionary()
        self._written: WeakKeyDictionary[Conversation, _Written] = WeakKeyDictionary()
        # Reentrant, because the garbage collector may close, and so save, an abandoned answer on any thread.
        self._lock = threading.RLock()

    def save(self, user: str, chat: Conversation) -> None:
        with self._lock:
            written = self._written.setdefault(chat, _Written())
        with written.lock:
            if not chat.nodes and written.nodes:
                self.delete(user, chat.id)
            elif chat.nodes and chat.updated != written.deleted_at:
                self._open[user, chat.id] = chat
                if not self._write(user, chat, written):  # The file was moved, or another process deleted the chat.
                    written.nodes, written.keys_by_node = {}, {}
                    self._write(user, chat, written)

    def open(self, user: str, chat_id: str) -> Conversation | None:
        if chat := self._open.get((user, chat_id)):
            return chat
        written = _Written()
        try:
            chat = self._read(user, chat_id, written) if self._file.exists() else None
        except ValueError as error:
            raise StorageError(f"This chat is damaged in {self._file}. Delete it, or restore that file.") from error
        if chat is None:
            return None
        with self._lock:
            self._written[chat] = written
            return self._open.setdefault((user, chat_id), chat)

    def search(self, user: str, query: str = "") -> list[ChatSummary]:
        if not self._file.exists():
            return []
        words = search_words(query)
        statement = (
            f"SELECT id, title, updated FROM chats WHERE user = ? {_HAS_WORD * len(words)} ORDER BY updated DESC"
        )
        with self._database.transaction() as database:
            rows = database.execute(statement, [user, *(word for word in words for _ in range(2))])
            return [ChatSummary(*row) for row in rows]

    def delete(self, user: str, chat_id: str) -> None:
        chat = self._open.pop((user, chat_id), None)
        written = self._written[chat] if chat else _Written()
        with written.lock:
            with self._database.transaction(writing=True) as database:
                database.execute("DELETE FROM chats WHERE id = ? AND user = ?", (chat_id, user))
            written.nodes, written.keys_by_node, written.deleted_at = {}, {}, chat.updated if chat else None

    def _read(self, user: str, chat_id: str, written: _Written) -> Conversation | None:
        with self._database.transaction() as database:
            head = "SELECT title, current, updated FROM chats WHERE id = ? AND user = ?"
            if (row := database.execute(head, (chat_id, user)).fetchone()) is None:
                return None
            pictures = database.execute("SELECT key, png FROM pictures WHERE chat = ?", (chat_id,)).fetchall()
            texts = database.execute("SELECT record FROM messages WHERE chat = ? ORDER BY position", (chat_id,))
            records = [NodeRecord.model_validate_json(text) for (text,) in texts]
        for key, png in pictures:
            written.images.add_png(key, png)
        written.nodes = {record.id: from_record(record, written.images.pixels_of) for record in records}
        written.keys_by_node = {record.id: set(record.picture_keys()) for record in records}
        title, current, updated = row
        return Conversation(chat_id, title, dict(written.nodes), current, updated)

    def _write(self, user: str, chat: Conversation, written: _Written) -> bool:
        """False if the file no longer has what was written before."""
        current, nodes = chat.current, dict(chat.nodes)
        changed = [node for node in nodes.values() if written.nodes.get(node.id) is not node]
        records = {node.id: to_record(node, written.images.key_of) for node in changed}
        keys_by_node = {
            node_id: set(records[node_id].picture_keys()) if node_id in records else written.keys_by_node[node_id]
            for node_id in nodes
        }
        before, after = set().union(*written.keys_by_node.values()), set().union(*keys_by_node.values())
        pictures = [(chat.id, key, written.images.png(key)) for key in after - before]
        messages = [
            (chat.id, node.id, searchable_text(node.message), records[node.id].model_dump_json()) for node in changed
        ]
        with self._database.transaction(writing=True) as database:
            if not _put_head(database, user, chat, current, new=not written.nodes):
                return False
            database.executemany(_PUT_MESSAGE, messages)
            database.executemany("INSERT OR IGNORE INTO pictures VALUES (?, ?, ?)", pictures)
            for node_id in written.nodes.keys() - nodes.keys():
                database.execute("DELETE FROM messages WHERE chat = ? AND id = ?", (chat.id, node_id))
            for key in before - after:
                database.execute("DELETE FROM pictures WHERE chat = ? AND key = ?", (chat.id, key))
        written.nodes, written.keys_by_node = nodes, keys_by_node
        return True


def _put_head(database: sqlite3.Connection, user: str, chat: Conversation, current: str | None, *, new: bool) -> bool:
    insert = "INSERT INTO chats (title, current, updated, id, user) VALUES (?, ?, ?, ?, ?)"
    update = "UPDATE chats SET title = ?, current = ?, updated = ? WHERE id = ? AND user = ?"
    return database.execute(insert if new else update, (chat.title, current, chat.updated, chat.id, user)).rowcount > 0
