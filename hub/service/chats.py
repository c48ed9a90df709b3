"""Each caller's own chats: on disk for the owner and for those who log in, and in memory for anyone else."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from hub.chats import Conversation, Setup
from hub.chats.archive import MAX_TITLE_LENGTH, from_json
from hub.chats.memory_store import MemoryChatStore
from hub.chats.sqlite_store import SqliteChatStore
from hub.chats.store import ChatStore, ChatSummary
from hub.core.errors import InvalidRequest, StorageError
from hub.core.events import Events, Notice
from hub.core.pacing import Pace
from hub.core.settings import Settings
from hub.service.access import Caller
from hub.service.limits import Limits
from hub.service.publications import Publications
from hub.service.storage import explained

SAVE_SECONDS = 0.5
"""The most of a streaming answer that a killed process loses."""
SEALED_BYTES = 200_000_000


class Chats:
    """Thread-safe. Not even the owner can reach another caller's chats, but for those that are `published`."""

    def __init__(self, settings: Settings, limits: Limits) -> None:
        self._limits = limits
        self._saved = SqliteChatStore(settings.data_dir / "chats.sqlite")
        self._in_memory = MemoryChatStore()
        self._sealed = MemoryChatStore(SEALED_BYTES)
        self.published = Publications(settings)

    def is_saved(self, caller: Caller) -> bool:
        """Whether the caller's chats outlive their visit."""
        return caller.owner or caller.user is not None

    def open(self, caller: Caller, chat_id: str) -> Conversation:
        """The same object for all the caller's pages, so each sees an answer that another is streaming."""
        store, user = self._store_of(caller)
        if (chat := store.open(user, chat_id)) is None:
            raise InvalidRequest("That chat is no longer here. Start a new one, or pick another from the list.")
        return chat

    def search(self, caller: Caller, query: str = "") -> list[ChatSummary]:
        """The latest first."""
        store, user = self._store_of(caller)
        with explained(caller, "The list cannot be read."):
            return store.search(user, query)

    def open_sealed(self, caller: Caller, chat_id: str) -> Conversation | None:
        """A side of a blind comparison. It is in no list, and `open` does not know it."""
        return self._sealed.open(caller.id, chat_id)

    def unseal(self, caller: Caller, sides: Sequence[Conversation]) -> None:
        """Make them ordinary chats. One that cannot be saved now is saved with its next message."""
        for chat in sides:
            chat.sealed = False
            self._sealed.delete(caller.id, chat.id)
            self._try_saving(caller, chat)

    def save(self, caller: Caller, chat: Conversation) -> None:
        store, user = (self._sealed, caller.id) if chat.sealed else self._store_of(caller)
        with explained(caller, "This chat could not be saved."):
            store.save(user, chat)

    def record(self, caller: Caller, chat: Conversation, setup: Setup, events: Events) -> Events:
        """`Conversation.answer`, saved as it streams and however it ends. A failure to save is only a notice."""
        try:
            yield from chat.answer(setup, self._saving(caller, chat, events))
        finally:
            self._try_saving(caller, chat)

    def rename(self, caller: Caller, chat_id: str, title: str) -> None:
        title = " ".join(title.split())
        if not 0 < len(title) <= MAX_TITLE_LENGTH:
            raise InvalidRequest(f"A chat's title takes 1 to {MAX_TITLE_LENGTH} characters.")
        chat = self.open(caller, chat_id)
        chat.title = title
        self.save(caller, chat)

    def delete(self, caller: Caller, chat_id: str, *, keep_link: bool = False) -> None:
        """Delete a chat with its pictures and its link, even while an answer streams into it."""
        if not keep_link and (publication := self.published.of_chat(caller, chat_id)):
            self.published.take_back(caller, publication.token)
        store, user = self._store_of(caller)
        store.delete(user, chat_id)

    def import_json(self, caller: Caller, file: Path) -> Conversation:
        """Add an exported chat to the caller's own, beside any that it was exported from."""
        self._limits.check_import(caller, file)
        with self._limits.decoding(caller):
            chat = from_json(file.read_bytes(), file.name, self._limits.import_pixels(caller))
        self.save(caller, chat)
        return chat

    def _store_of(self, caller: Caller) -> tuple[ChatStore, str]:
        return (self._saved, caller.user or "") if self.is_saved(caller) else (self._in_memory, caller.id)

    def _saving(self, caller: Caller, chat: Conversation, events: Events) -> Events:
        pace = Pace(SAVE_SECONDS, flush_when_quiet=False)
        with closing(events):
            for event in events:
                yield event
                if pace.due(event) and (failure := self._try_saving(caller, chat)):
                    yield Notice(failure)
                    yield from events

    def _try_saving(self, caller: Caller, chat: Conversation) -> str | None:
        """Why the chat could not be saved, if it could not."""
        try:
            self.save(caller, chat)
        except StorageError as error:
            return str(error)
        return None
