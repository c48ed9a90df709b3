"""Work on a thread of its own, and waiting for another thread in a way that can be stopped."""

import contextvars
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_HEARTBEAT_SECONDS = 0.1


def in_background(work: Callable[[], object], name: str | None = None) -> None:
    """It runs in the caller's context, where ZeroGPU finds whose quota to charge."""
    threading.Thread(target=contextvars.copy_context().run, args=(work,), name=name, daemon=True).start()


@contextmanager
def taking_turn(lock: threading.Lock) -> Iterator[Iterator[None]]:
    """The iterator yields now and then until it has the lock, which is then held to the end of the block."""
    with ExitStack() as held:

        def waiting() -> Iterator[None]:
            while not lock.acquire(timeout=_HEARTBEAT_SECONDS):
                yield
            held.callback(lock.release)

        yield waiting()
