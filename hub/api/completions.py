"""`POST /v1/chat/completions`."""

import asyncio
import json
import threading
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import aclosing

from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse, StreamingResponse
from starlette.types import Receive, Scope, Send

from hub.api.attachments import Attachments
from hub.api.body import Body, parse_body
from hub.api.failures import failure
from hub.api.relay import Batches, Output, relay
from hub.api.replies import Reply
from hub.api.translation import find_attachments, to_request
from hub.core.errors import Busy, TooLarge
from hub.core.events import Events, Progress
from hub.core.messages import Part
from hub.core.openai_json import Json
from hub.core.units import format_bytes
from hub.service import OWNER, Service

MAX_BODY_BYTES = 100_000_000
DECODERS = 2
ARRIVING = 8
"""Requests that may be uploading or decoding while the queue is full."""


class Completions:
    """An ASGI endpoint. Nothing is sent before the first token, so a refusal has its own status, stream or not."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._decoders = threading.Semaphore(DECODERS)
        queue = service.settings.queue
        self._places = asyncio.Semaphore(queue.active + queue.waiting + ARRIVING)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._places.locked():
            raise Busy("Too many requests are under way. Try again in a moment.")
        async with self._places:
            body = await asyncio.to_thread(parse_body, await _read_body(HttpRequest(scope, receive)))
            await _while_connected(self._answer(body, scope, receive, send), receive)

    async def _answer(self, body: Body, scope: Scope, receive: Receive, send: Send) -> None:
        reply = Reply(body)
        async with aclosing(relay(self._generate(body))) as batches:
            if body.stream:
                stream = _event_stream(reply, await anext(batches), batches)
                headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
                await StreamingResponse(stream, headers=headers, media_type="text/event-stream").stream_response(send)
            else:
                events = [event async for batch in batches for event in batch]
                await JSONResponse(reply.whole(events))(scope, receive, send)

    def _generate(self, body: Body) -> Events:
        """Everything that blocks. The model loads first, since what a PDF becomes depends on whether it sees."""
        spec = self._service.served(OWNER, body.model)
        to_request(body, {})  # A bad setting is refused before anything is loaded or fetched.
        if (info := self._service.info(OWNER, spec)) is None:
            yield from self._service.load(OWNER, spec)
            info = self._service.info(OWNER, spec)
        attachments = Attachments(self._service, info is None or info.vision, self._decoders)
        attached: dict[str, tuple[Part, ...]] = {}
        for place, part in find_attachments(body).items():
            yield Progress("media", len(attached))
            attached[place] = attachments.read(part, place)
        yield from self._service.generate(OWNER, spec, to_request(body, attached))


async def _read_body(request: HttpRequest) -> bytearray:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for piece in request.stream():
        body += piece
        _check_size(len(body))
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"The request is past the limit of {format_bytes(MAX_BODY_BYTES)}. Send fewer or smaller files.")


async def _while_connected(answering: Coroutine[None, None, None], receive: Receive) -> None:
    """Run until done, or cancel when the client leaves: after the body, that is the only message that can come."""
    answer, disconnect = asyncio.create_task(answering), asyncio.ensure_future(receive())
    try:
        await asyncio.wait((answer, disconnect), return_when=asyncio.FIRST_COMPLETED)
        if answer.done():
            answer.result()
    finally:
        answer.cancel()
        disconnect.cancel()


async def _event_stream(reply: Reply, first: list[Output], rest: Batches) -> AsyncIterator[str]:
    try:
        yield _server_events([reply.opening(), *reply.chunks(first)])
        async for batch in rest:
            yield _server_events(reply.chunks(batch))
    except Exception as error:  # noqa: BLE001 - the status has gone out, so the stream must carry it
        yield _server_events([failure(error)[1]])
    yield "data: [DONE]\n\n"


def _server_events(payloads: Iterable[Json]) -> str:
    # Escaping all but ASCII keeps U+2028 and its like from ending a line in a client.
    return "".join(f"data: {json.dumps(payload, separators=(',', ':'))}\n\n" for payload in payloads)
