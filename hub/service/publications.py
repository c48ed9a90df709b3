"""Chats that are published as read-only links: who may publish how much, and who may take one back."""

from hub.chats import Conversation
from hub.chats.published_store import Publication, PublishedStore
from hub.chats.quota import Quota
from hub.core.errors import Forbidden, InvalidRequest
from hub.core.settings import Settings
from hub.service.access import Caller, require_login
from hub.service.storage import author_of, explained

QUOTA = Quota(
    things="links",
    item_bytes=10_000_000,
    own_count=20,
    own_bytes=50_000_000,
    total_count=5_000,
    total_bytes=500_000_000,
)
ANONYMOUS_DAYS = 30
"""Whoever has not logged in loses the means to take a link back with their browser's cookie."""


class Publications:
    """Thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = PublishedStore(settings.data_dir / "published.sqlite")

    def days_kept(self, caller: Caller) -> int | None:
        """`None` is until it is taken back."""
        return None if caller.owner or caller.user else ANONYMOUS_DAYS

    def publish(self, caller: Caller, chat: Conversation, html: str) -> str:
        """Publish a page of the chat, in place of any earlier one. Whoever has the returned token may read it."""
        require_login(caller, self._settings)  # An imported chat needs no model, which would have asked.
        days, quota = self.days_kept(caller), None if caller.owner else QUOTA
        with explained(caller, "This chat could not be published."):
            return self._store.put(author_of(caller), chat.id, chat.title, html, days and days * 24 * 3600, quota)

    def of_chat(self, caller: Caller, chat_id: str) -> Publication | None:
        with explained(caller, "This chat's link cannot be read."):
            return self._store.of_chat(author_of(caller), chat_id)

    def latest(self, caller: Caller) -> list[Publication]:
        """Those that the caller may take back."""
        with explained(caller, "The links cannot be read."):
            return self._store.latest(None if caller.owner else author_of(caller))

    def open(self, caller: Caller, token: str) -> tuple[Publication, str]:
        """With its page. Passwords close the whole app, but sign-in leaves all that is only read open."""
        if self._settings.auth:
            require_login(caller, self._settings)
        with explained(caller, "This link cannot be read."):
            publication, page = self._store.find(token), self._store.page(token)
        if publication is None or page is None:
            raise InvalidRequest("There is no chat at this link: it was taken back, has expired, or is mistyped.")
        return publication, page

    def may_take_back(self, caller: Caller, publication: Publication) -> bool:
        """The owner answers for whatever their app shows."""
        return caller.owner or publication.author == author_of(caller)

    def take_back(self, caller: Caller, token: str) -> None:
        with explained(caller, "This link could not be taken back."):
            if (publication := self._store.find(token)) is None:
                return
            if not self.may_take_back(caller, publication):
                raise Forbidden("Only whoever published a chat, or the owner of this app, can take its link back.")
            self._store.delete(token)
