"""The chats of anonymous visitors: in memory only, and not for long."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from PIL.Image import Image as Pixels

from hub.chats.conversation import Conversation, Node
from hub.chats.store import ChatSummary, search_words, searchable_text
from hub.core.messages import Image, Video

IDLE_SECONDS = 3600
MAX_BYTES = 500_000_000
# Rough costs as Python objects. A token has its alternatives with it.
_NODE_BYTES, _TOKEN_BYTES, _PIXEL_BYTES = 10_000, 1000, 4


@dataclass(frozen=True)
class _Kept:
    chat: Conversation
    size: int


class MemoryChatStore:
    """Forgets a visitor after `IDLE_SECONDS`. When it is full, whoever holds most loses their oldest."""

    def __init__(self, max_bytes: int = MAX_BYTES, clock: Callable[[], float] = time.monotonic) -> None:
        self._max_bytes = max_bytes
        self._clock = clock
        self._chats: dict[str, dict[str, _Kept]] = {}
        self._last_seen: dict[str, float] = {}
        self._deleted_at: WeakKeyDictionary[Conversation, float] = WeakKeyDictionary()
        self._lock = threading.RLock()

    def save(self, user: str, chat: Conversation) -> None:
        size = sum(map(_size, list(chat.nodes.values())))
        with self._lock:
            self._visit(user).pop(chat.id, None)
            if size and self._deleted_at.get(chat) != chat.updated:
                self._chats.setdefault(user, {})[chat.id] = _Kept(chat, size)
                self._last_seen[user] = self._clock()
                self._shrink()

    def open(self, user: str, chat_id: str) -> Conversation | None:
        with self._lock:
            kept = self._visit(user).get(chat_id)
        return kept.chat if kept else None

    def search(self, user: str, query: str = "") -> list[ChatSummary]:
        with self._lock:
            chats = [kept.chat for kept in self._visit(user).values()]
        found = [ChatSummary(chat.id, chat.title, chat.updated) for chat in chats if _matches(chat, query)]
        return sorted(found, key=lambda summary: summary.updated, reverse=True)

    def delete(self, user: str, chat_id: str) -> None:
        with self._lock:
            if kept := self._visit(user).pop(chat_id, None):
                self._deleted_at[kept.chat] = kept.chat.updated

    def _visit(self, user: str) -> dict[str, _Kept]:
        """The visitor's chats, the least recently saved first. Those of visitors who have left go now."""
        now = self._clock()
        for other, seen in list(self._last_seen.items()):
            if now - seen > IDLE_SECONDS or not self._chats[other]:
                del self._chats[other], self._last_seen[other]
        if user in self._chats:
            self._last_seen[user] = now
        return self._chats.get(user, {})

    def _shrink(self) -> None:
        held = Counter({user: sum(kept.size for kept in chats.values()) for user, chats in self._chats.items()})
        while held.total() > self._max_bytes:
            ((user, _),) = held.most_common(1)
            chats = self._chats[user]
            held[user] -= chats.pop(next(iter(chats))).size


def _matches(chat: Conversation, query: str) -> bool:
    texts = [chat.title.casefold(), *(searchable_text(node.message) for node in list(chat.nodes.values()) if query)]
    return all(any(word in text for text in texts) for word in search_words(query))


def _size(node: Node) -> int:
    size = _NODE_BYTES + sum(len(getattr(part, "text", "")) for part in node.message.parts)
    if answer := node.answer:
        size += _TOKEN_BYTES * len(answer.tokens) + len(answer.prompted.text if answer.prompted else "")
    return size + _PIXEL_BYTES * sum(pixels.width * pixels.height for pixels in _pictures(node))


def _pictures(node: Node) -> Iterator[Pixels]:
    for part in node.message.parts:
        if isinstance(part, Image):
            yield part.pixels
        elif isinstance(part, Video):
            yield from (frame.pixels for frame in part.frames)
    if node.answer and node.answer.prompted:
        yield from (view for seen in node.answer.prompted.media for view in seen.views)
