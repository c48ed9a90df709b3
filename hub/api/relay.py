"""Carries a generation, which blocks, to the event loop."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import closing

from hub.core.events import Events, Finished, ReasoningDelta, TextDelta, ToolCalled

Output = TextDelta | ReasoningDelta | ToolCalled | Finished
Delivery = list[Output] | Exception | None
"""A batch, or the end: a failure or `None`."""
Batches = AsyncGenerator[list[Output], None]

BATCH_SECONDS = 0.03
"""Tokens that come faster than this travel together: each wake of the loop, and of the client, takes a core from
the model."""


async def relay(events: Events) -> Batches:
    """The events that a client sees, the first at once and the rest in batches. Closing cancels them.

    Each generation has a thread of its own. In a shared pool, requests that wait in the queue would hold the
    threads that the running ones and the page need.
    """
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[Delivery] = asyncio.Queue()
    abandoned = threading.Event()

    def deliver(delivery: Delivery) -> None:
        if not abandoned.is_set():
            loop.call_soon_threadsafe(inbox.put_nowait, delivery)

    threading.Thread(target=_pump, args=(events, deliver, abandoned), name="lenshub-api", daemon=True).start()
    try:
        while delivery := await inbox.get():
            if isinstance(delivery, Exception):
                raise delivery
            yield delivery
    finally:
        abandoned.set()


def _pump(events: Events, deliver: Callable[[Delivery], None], abandoned: threading.Event) -> None:
    batch: list[Output] = []
    delivered_at, failure = -math.inf, None
    try:
        with closing(events):
            for event in events:
                if abandoned.is_set():
                    return
                if isinstance(event, Output):
                    batch.append(event)
                if batch and (now := time.monotonic()) - delivered_at >= BATCH_SECONDS:
                    deliver(batch)
                    batch, delivered_at = [], now
    except Exception as error:  # noqa: BLE001 - raised again on the loop
        failure = error
    if batch:
        deliver(batch)
    deliver(failure)
