"""The prefix cache: which earlier work a prompt can start from. It knows nothing of tensors."""

from collections.abc import Iterable, Sequence
from typing import Generic, Protocol, TypeVar

from hub.prompt.keys import Key, shared_length


class Saved(Protocol):
    @property
    def nbytes(self) -> int: ...

    @property
    def stops(self) -> Iterable[int] | None:
        """The lengths at which it can be resumed, or `None` for all."""


S = TypeVar("S", bound=Saved)


class PrefixCache(Generic[S]):
    """Holds at most `limit` bytes; the entry used least recently leaves first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._entries: dict[Key, tuple[S, int]] = {}

    @property
    def nbytes(self) -> int:
        return sum(size for _, size in self._entries.values())

    def find(self, key: Key, spans: Sequence[range] = ()) -> tuple[int, S | None]:
        """The longest prefix of `key` that can be resumed and does not end inside a span, and its entry."""
        # Of equal matches the newest wins: a repeated request then resumes its own numbers, bit for bit.
        matches = ((self._usable(known, key, spans), known) for known in reversed(self._entries))
        length, best = max(matches, key=lambda match: match[0], default=(0, ()))
        if not length:
            return 0, None
        self._entries[best] = self._entries.pop(best)
        return length, self._entries[best][0]

    def add(self, key: Key, saved: S) -> None:
        """Keep `saved` in the place of the entries that it extends, unless one already covers it."""
        size = saved.nbytes
        if not key or size > self.limit:
            return
        if saved.stops is None and any(known[: len(key)] == key for known in self._entries):
            return
        self._entries = {known: entry for known, entry in self._entries.items() if key[: len(known)] != known}
        self._entries[key] = (saved, size)
        excess = self.nbytes - self.limit
        while excess > 0:
            excess -= self._entries.pop(next(iter(self._entries)))[1]

    def _usable(self, known: Key, key: Key, spans: Sequence[range]) -> int:
        length = shared_length(known, key)
        length = next((span.start for span in spans if length in span), length)
        stops = self._entries[known][0].stops
        return length if stops is None else max((stop for stop in stops if stop <= length), default=0)
