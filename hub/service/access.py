"""Who may do what. Front ends say who is calling; every decision is made here."""

import os
import secrets
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from hub.core.errors import Forbidden
from hub.core.settings import Settings
from hub.service.status import ModelSpec

_BROWSER, _USER = "browser:", "user:"


@dataclass(frozen=True)
class Caller:
    """Whoever a call is made for.

    Attributes:
        id: One login, or else one browser. It survives a page reload, and limits are counted against it.
        owner: May download, load, delete and name local paths. Anyone else is a visitor.
        user: The name that they logged in with.
        attended: A person is there to see a download that nobody asked for, and to stop it.
        models: Those of the demo that an owner is previewing as this visitor.
    """

    id: str
    owner: bool = False
    user: str | None = None
    attended: bool = True
    models: tuple[str, ...] = ()

    @property
    def anonymous(self) -> bool:
        return self.id.startswith(_BROWSER)


OWNER = Caller("owner", owner=True)
"""The person at the terminal."""
API_CLIENT = replace(OWNER, attended=False)
"""Whoever the owner gave the API key to."""


def require_owner(caller: Caller, action: str) -> None:
    """Refuse a visitor. `action` completes "Only the owner of this app can ..."."""
    if not caller.owner:
        raise Forbidden(f"Only the owner of this app can {action}.")


def require_login(caller: Caller, settings: Settings) -> None:
    """Before any work of a model's. Inside another app, no gate of ours has asked."""
    if caller.anonymous and not caller.owner:
        if settings.signs_in:
            raise Forbidden("Sign in with Hugging Face first. If the button for that is gone, reload the page.")
        if settings.auth:
            raise Forbidden("This app is for those who log in, and the page that it is in has not asked you to.")


class Access:
    """The rules that follow from the settings.

    Attributes:
        owner_key: The secret in the owner's link. A private app needs none, and a Space's logs are no place for one.
        named: The models that the owner named, by the names that visitors know them by.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.owner_key = secrets.token_urlsafe(24) if settings.public and settings.space_id is None else None
        self.named = self._by_alias(settings.models)

    def identify(self, browser: str, user: str | None = None, owner_key: str | None = None) -> Caller:
        """The caller behind a browser, given the login and the owner's key that it presented, if any."""
        owner = self._is_owner(user) or self.is_owner_key(owner_key)
        return Caller(_USER + user if user else _BROWSER + browser, owner, user)

    def identify_by_token(self, user: str) -> Caller:
        """It shares that person's limits, and no more: any app that they have signed in to holds a token of theirs."""
        return Caller(_USER + user)

    def is_owner_key(self, key: str | None) -> bool:
        return bool(key and self.owner_key and secrets.compare_digest(key.encode(), self.owner_key.encode()))

    def alias_of(self, name: str) -> str:
        """The name by which visitors know a model, if they know it."""
        return next((alias for alias, spec in self.named.items() if spec.name == name), name)

    def offered(self, caller: Caller) -> dict[str, ModelSpec]:
        """`named`, but in a preview."""
        return self._by_alias(caller.models) if caller.models else self.named

    def resolve(self, caller: Caller, spec: ModelSpec) -> ModelSpec:
        """The model that a caller means, if they may use it."""
        offered = self.offered(caller)
        named = offered.get(spec.name)
        if caller.owner:
            return replace(spec, name=named.name) if named else spec
        if named is None:
            raise Forbidden(f"Only the owner of this app can load other models. Choose {' or '.join(offered)}.")
        if spec.options != named.options:
            raise Forbidden("Only the owner of this app can change how a model is loaded, such as its precision.")
        return named

    def _is_owner(self, user: str | None) -> bool:
        settings = self._settings
        if settings.signs_in:  # The Hub's names are the same in any case.
            return (user or "").casefold() == (settings.owner or str(settings.space_id).partition("/")[0]).casefold()
        if settings.owner or settings.auth:
            return user == (settings.owner or settings.auth[0].user)
        return not settings.public

    def _by_alias(self, names: tuple[str, ...]) -> dict[str, ModelSpec]:
        return {alias: ModelSpec(name, self._settings.options) for name, alias in _aliases(names).items()}


def _aliases(names: tuple[str, ...]) -> dict[str, str]:
    """A name for each model that says nothing of this machine's folders."""
    aliases = {}
    seen: Counter[str] = Counter()
    for name in dict.fromkeys(names):
        is_path = name.startswith((".", "~")) or Path(name).is_absolute() or os.path.lexists(name)
        alias = Path(os.path.normpath(Path(name).absolute())).name if is_path else name
        seen[alias] += 1
        aliases[name] = alias if seen[alias] == 1 else f"{alias} ({seen[alias]})"
    return aliases
