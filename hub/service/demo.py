"""The demo that a caller meets: the app's own, or the draft that its owner is previewing."""

from dataclasses import replace

from hub.core.settings import Settings
from hub.service.access import Caller, require_owner

_PREVIEW = "preview:"


class Demo:
    """Thread-safe: each change is a single assignment."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._drafts: dict[str, Settings] = {}

    def shown_to(self, caller: Caller) -> Settings:
        return self._drafts.get(caller.id, self._settings)

    def preview(self, caller: Caller, draft: Settings) -> None:
        """Have the owner meet this draft as a visitor, until `end_preview`. Nobody else is affected."""
        require_owner(caller, "preview a demo")
        self._drafts[_PREVIEW + caller.id] = draft

    def end_preview(self, caller: Caller) -> None:
        self._drafts.pop(caller.id, None)

    def is_preview(self, caller: Caller) -> bool:
        return caller.id in self._drafts

    def playing(self, caller: Caller) -> Caller:
        """The caller, or the visitor whom they play in a preview. That one has none of their chats."""
        visitor = _PREVIEW + caller.id
        if not caller.owner or (draft := self._drafts.get(visitor)) is None:
            return caller
        return replace(caller, id=visitor, owner=False, user=None, models=draft.models)
