"""From the bytes of a body to the `Request` that it asks for."""

import asyncio
import threading
from collections.abc import Generator
from dataclasses import replace
from typing import Any

from starlette.types import Receive, Scope

from hub.api.arrivals import limited
from hub.api.attachments import Attachments, SentFile
from hub.api.dialect import ApiDialect
from hub.api.shapes import AnyBody, Body, parse_body
from hub.core.events import Progress
from hub.core.messages import Part
from hub.core.request import Request
from hub.service import OWNER, ModelSpec, Service

MAX_BODY_BYTES = 100_000_000
DECODERS = 2
ARRIVING = 8
"""Requests that may be uploading or decoding while the queue is full."""


class RequestReader:
    """All dialects share one, and so its `places` and decoders."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._decoders = threading.Semaphore(DECODERS)
        queue = service.settings.queue
        self.places = asyncio.Semaphore(queue.active + queue.waiting + ARRIVING)

    async def body(self, dialect: ApiDialect[AnyBody], scope: Scope, receive: Receive) -> AnyBody:
        return await asyncio.to_thread(parse_body, dialect.body, await limited(scope, receive, MAX_BODY_BYTES).body())

    def request(self, dialect: ApiDialect[Any], body: Body, spec: ModelSpec) -> Generator[Progress, None, Request]:
        """The model loads before any attachment is read, since what a PDF becomes depends on whether it sees."""
        found: list[SentFile] = []

        def find(attachment: SentFile) -> tuple[Part, ...]:
            found.append(attachment)
            return ()

        request = dialect.to_request(body, find)  # A bad setting is refused before anything is loaded or fetched.
        if (info := self._service.catalog.info(OWNER, spec)) is None:
            yield from self._service.load(OWNER, spec)
            info = self._service.catalog.info(OWNER, spec)
        options = replace(self._service.limits.default_reading(OWNER), pdf="auto" if request.trim else "pictures")
        attachments = Attachments(self._service, info is None or info.vision, self._decoders, options)
        read: dict[str, tuple[Part, ...]] = {}
        for attachment in found:
            yield Progress("media", len(read))
            read[attachment.place] = attachments.read(attachment)
        return dialect.to_request(body, lambda attachment: read[attachment.place]) if found else request
