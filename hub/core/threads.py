"""Work on a thread of its own."""

import contextvars
import threading
from collections.abc import Callable


def in_background(work: Callable[[], object], name: str | None = None) -> None:
    """It runs in the caller's context, where ZeroGPU finds whose quota to charge."""
    threading.Thread(target=contextvars.copy_context().run, args=(work,), name=name, daemon=True).start()
