"""`POST /v1/chat/completions`."""

import asyncio
import json
import threading
from collections.abc import Iterable

from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from hub.api.arrivals import limited, place_among
from hub.api.attachments import Attachments
from hub.api.body import Body, parse_body
from hub.api.failures import failure
from hub.api.relay import Preparation, Relay
from hub.api.replies import Reply
from hub.api.translation import find_attachments, to_request
from hub.core.events import Progress
from hub.core.messages import Part
from hub.core.openai_json import Json
from hub.media import ReadOptions
from hub.service import API_CLIENT, OWNER, Service

MAX_BODY_BYTES = 100_000_000
DECODERS = 2
ARRIVING = 8
"""Requests that may be uploading or decoding while the queue is full."""
STREAM_HEADERS = (
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
)


class Completions:
    """An ASGI endpoint. Nothing is sent before the first token, so a refusal has its own status, stream or not."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._decoders = threading.Semaphore(DECODERS)
        queue = service.settings.queue
        self._places = asyncio.Semaphore(queue.active + queue.waiting + ARRIVING)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with place_among(self._places):
            body = await asyncio.to_thread(parse_body, await limited(scope, receive, MAX_BODY_BYTES).body())
            with Relay(self._prepare(body), receive) as relay:
                if body.stream:
                    await _stream(Reply(body), relay, send)
                else:
                    await JSONResponse(Reply(body).whole(await relay.gather()))(scope, receive, send)

    def _prepare(self, body: Body) -> Preparation:
        """The model loads first, since what a PDF becomes depends on whether it sees."""
        spec = self._service.served(OWNER, body.model)
        to_request(body, {})  # A bad setting is refused before anything is loaded or fetched.
        if (info := self._service.info(OWNER, spec)) is None:
            yield from self._service.load(OWNER, spec)
            info = self._service.info(OWNER, spec)
        options = ReadOptions(pdf="auto") if body.truncation == "auto" else ReadOptions()
        attachments = Attachments(self._service, info is None or info.vision, self._decoders, options)
        attached: dict[str, tuple[Part, ...]] = {}
        for place, part in find_attachments(body).items():
            yield Progress("media", len(attached))
            attached[place] = attachments.read(part, place)
        return self._service.generate(API_CLIENT, spec, to_request(body, attached))


async def _stream(reply: Reply, relay: Relay, send: Send) -> None:
    first = await relay.batch()
    await send({"type": "http.response.start", "status": 200, "headers": list(STREAM_HEADERS)})
    try:
        await send(_server_events([reply.opening(), *reply.chunks(first)]))
        while batch := await relay.batch():
            await send(_server_events(reply.chunks(batch)))
    except ClientDisconnect:
        raise
    except Exception as error:  # noqa: BLE001 - the status has gone out, so the stream must carry it
        await send(_server_events([failure(error)[1]]))
    await send({"type": "http.response.body", "body": b"data: [DONE]\n\n"})


def _server_events(payloads: Iterable[Json]) -> Message:
    # Escaping all but ASCII keeps U+2028 and its like from ending a line in a client.
    text = "".join(f"data: {json.dumps(payload, separators=(',', ':'))}\n\n" for payload in payloads)
    return {"type": "http.response.body", "body": text.encode(), "more_body": True}
