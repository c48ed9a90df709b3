"""Bounds on what visitors ask for before they send a message: files decoded, and prompts measured."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hub.core.errors import Busy
from hub.models.machine import host_memory
from hub.service.access import Caller

AT_ONCE, AT_ONCE_EACH = 16, 4
"""Each call holds one of the page's threads while it waits, and the rest of them must stay free for Stop."""
DECODING_AT_ONCE = 2
"""A small file can hold a gigabyte of pixels."""
LEAST_FREE_BYTES = 500_000_000
"""An open page keeps the pixels of its files, and nothing bounds the number of pages."""


class Intake:
    """Thread-safe. The owner is never held up or counted."""

    def __init__(self) -> None:
        self._visitors: list[str] = []
        self._lock = threading.Lock()
        self._decoding = threading.Semaphore(DECODING_AT_ONCE)

    @contextmanager
    def place(self, caller: Caller) -> Iterator[None]:
        """Hold a place, or raise `Busy`."""
        if caller.owner:
            yield
            return
        with self._lock:
            if len(self._visitors) >= AT_ONCE or self._visitors.count(caller.id) >= AT_ONCE_EACH:
                raise Busy("Too many files and messages are being read at once. Try again in a moment.")
            self._visitors.append(caller.id)
        try:
            yield
        finally:
            with self._lock:
                self._visitors.remove(caller.id)

    @contextmanager
    def decoding(self, caller: Caller) -> Iterator[None]:
        """Hold a place, and wait for a turn to decode a file."""
        if caller.owner:
            yield
            return
        with self.place(caller), self._decoding:
            if host_memory().free < LEAST_FREE_BYTES:
                raise Busy("This app is short of memory, so it takes no files now. Try again later.", retry_after=60)
            yield
