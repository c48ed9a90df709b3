"""What every place that keeps chats can do."""

from dataclasses import dataclass
from typing import Protocol

from hub.chats.conversation import Conversation
from hub.core.messages import File, Message

MAX_SEARCH_WORDS = 16


@dataclass(frozen=True)
class ChatSummary:
    id: str
    title: str
    updated: float


class ChatStore(Protocol):
    """Thread-safe. Nothing of one `user` is ever seen or touched by another."""

    def save(self, user: str, chat: Conversation) -> None:
        """Keep the chat as it is now. An empty one is not kept, and one that was deleted stays so until it goes on."""

    def open(self, user: str, chat_id: str) -> Conversation | None:
        """The same object for all who have it open."""

    def search(self, user: str, query: str = "") -> list[ChatSummary]:
        """The chats with every word of `query` in their title, messages or file names, the latest first."""

    def delete(self, user: str, chat_id: str) -> None: ...


def search_words(query: str) -> list[str]:
    return query.casefold().split()[:MAX_SEARCH_WORDS]


def searchable_text(message: Message) -> str:
    names = (part.name for part in message.parts if isinstance(part, File))
    speech = (audio.transcript.text for audio in message.sounds if audio.transcript)
    return " ".join((message.text, *names, *speech)).casefold()
