"""Carries a generation, which blocks, to the event loop."""

import asyncio
import threading
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Self

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from hub.core.events import Events, Finished, Notice, Progress, ReasoningDelta, TextDelta, ToolCalled
from hub.core.generators import drain
from hub.core.pacing import Pace
from hub.core.threads import in_background

Output = TextDelta | ReasoningDelta | ToolCalled | Notice | Finished
Preparation = Generator[Progress, None, Iterable[Events]]
"""Whatever must be done before generating can start. It returns the generations, which run in turn."""

BATCH_SECONDS = 0.03


class Relay:
    """The events that a client sees, in batches. The work ends with the `with` block, or when the client leaves.

    Each generation has a thread of its own. In a shared pool, requests that wait in the queue would hold the
    threads that the running ones and the page need.

    Attributes:
        prompt_tokens: The length of the prompt, once the backend's progress has told it.
    """

    def __init__(self, preparation: Preparation, receive: Receive) -> None:
        self.prompt_tokens = 0
        self._preparation = preparation
        self._receive = receive
        self._loop = asyncio.get_running_loop()
        self._inbox: asyncio.Queue[list[Output] | Exception] = asyncio.Queue()
        self._abandoned = threading.Event()

    def __enter__(self) -> Self:
        # After the body, the only message that can come is that the client has left.
        self._disconnect = asyncio.ensure_future(self._receive())
        self._disconnect.add_done_callback(lambda _: self._inbox.put_nowait(ClientDisconnect()))
        in_background(self._pump, "lenshub-api")
        return self

    def __exit__(self, *exception: object) -> None:
        self._abandoned.set()
        self._disconnect.cancel()

    async def batch(self) -> list[Output]:
        """The next events, and none after the last. Raises the generation's failure, or `ClientDisconnect`."""
        delivery = await self._inbox.get()
        if isinstance(delivery, Exception):
            raise delivery
        return delivery

    async def gather(self) -> list[Output]:
        events: list[Output] = []
        while batch := await self.batch():
            events += batch
        return events

    def _pump(self) -> None:
        pace = Pace(BATCH_SECONDS)
        batch: list[Output] = []
        end: list[Output] | Exception = []
        try:
            for generation in drain(self._preparation, self._require_client):
                with closing(generation):
                    for event in generation:
                        self._require_client(event)
                        if isinstance(event, Output):
                            batch.append(event)
                        elif isinstance(event, Progress) and event.stage == "prompt":
                            self.prompt_tokens = event.total
                        if pace.due(event) and _is_news(batch):
                            self._deliver(batch)
                            batch = []
        except Exception as error:  # noqa: BLE001 - raised again on the loop
            end = error
        if _is_news(batch):
            self._deliver(batch)
        self._deliver(end)

    def _require_client(self, _event: object) -> None:
        if self._abandoned.is_set():
            raise ClientDisconnect

    def _deliver(self, delivery: list[Output] | Exception) -> None:
        if not self._abandoned.is_set():
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, delivery)


def _is_news(batch: list[Output]) -> bool:
    """A notice waits for company: the first batch settles the status, and a refusal may yet come."""
    return not all(isinstance(event, Notice) for event in batch)
