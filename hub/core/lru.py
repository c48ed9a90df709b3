"""A mapping limited in bytes."""

from typing import Generic, Protocol, TypeVar


class Weighed(Protocol):
    @property
    def nbytes(self) -> int: ...


V = TypeVar("V", bound=Weighed)


class ByteCache(Generic[V]):
    """Holds at most `limit` bytes; the entry used least recently leaves first."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.nbytes = 0
        self._entries: dict[str, V] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def get(self, key: str) -> V | None:
        if key in self._entries:
            self._entries[key] = self._entries.pop(key)
        return self._entries.get(key)

    def put(self, key: str, value: V) -> None:
        if key in self._entries or value.nbytes > self.limit:
            return
        self._entries[key] = value
        self.nbytes += value.nbytes
        while self.nbytes > self.limit:
            self.discard(next(iter(self._entries)))

    def discard(self, key: str) -> None:
        if key in self._entries:
            self.nbytes -= self._entries.pop(key).nbytes
