"""The endpoints that answer a body, and that count its tokens, in any dialect."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from hub.api.arrivals import place_among
from hub.api.dialect import ApiDialect
from hub.api.failures import explain
from hub.api.naming import meant_model
from hub.api.reading import RequestReader
from hub.api.relay import Output, Preparation, Relay
from hub.api.replies import Reply
from hub.api.shapes import Body
from hub.core.errors import PromptTooLong
from hub.core.events import Events, Finished
from hub.core.openai_json import Json
from hub.core.request import Request, Sampling
from hub.service import API_CLIENT, ModelSpec, Service

STREAM_HEADERS = (
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
)
KEEP_ALIVE_SECONDS = 15.0


@dataclass(frozen=True)
class Completions:
    """An ASGI endpoint. Nothing is sent before the first token, so a refusal has its own status, stream or not."""

    service: Service
    reader: RequestReader
    dialect: ApiDialect[Any]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with place_among(self.reader.places):
            body = await self.reader.body(self.dialect, scope, receive)
            spec = meant_model(self.service, body.model)
            reply = self.dialect.reply(body, spec.name)
            with Relay(self._prepare(body, spec), receive) as relay:
                if body.stream:
                    await _stream(reply, relay, send)
                else:
                    await JSONResponse(reply.whole(await relay.gather()))(scope, receive, send)

    def _prepare(self, body: Body, spec: ModelSpec) -> Preparation:
        """Several answers take turns: they hold one place in the queue, and the later ones find the prompt cached."""
        request = yield from self.reader.request(self.dialect, body, spec)
        if body.answers > 1:  # With the demo's one seed they would all be the same.
            seed = Sampling(seed=self.service.settings.defaults.sampling.seed)
            request = replace(request, sampling=request.sampling.over(seed))
        return (self.service.generate(API_CLIENT, spec, _reseeded(request, turn)) for turn in range(body.answers))


@dataclass(frozen=True)
class TokenCounts:
    """An ASGI endpoint. Its answer has `input_tokens` and the `fixed` fields."""

    service: Service
    reader: RequestReader
    dialect: ApiDialect[Any]
    fixed: Mapping[str, str] = field(default_factory=dict)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with place_among(self.reader.places):
            body = await self.reader.body(self.dialect, scope, receive)
            with Relay(self._prepare(body, meant_model(self.service, body.model)), receive) as relay:
                (tokens,) = (event.prompt_tokens for event in await relay.gather() if isinstance(event, Finished))
        await JSONResponse({**self.fixed, "input_tokens": tokens})(scope, receive, send)

    def _prepare(self, body: Body, spec: ModelSpec) -> Preparation:
        request = yield from self.reader.request(self.dialect, body, spec)
        return [self._count(spec, request)]

    def _count(self, spec: ModelSpec, request: Request) -> Events:
        try:
            if prompted := self.service.measure(API_CLIENT, spec, request):
                yield Finished("stop", prompted.tokens, 0)
            else:  # Such a backend tells only with an answer.
                shortest = replace(request, sampling=replace(request.sampling, max_tokens=1))
                yield from self.service.generate(API_CLIENT, spec, shortest)
        except PromptTooLong as refusal:  # To learn that is why a client counts.
            if refusal.tokens is None:
                raise
            yield Finished("length", refusal.tokens, 0)


def _reseeded(request: Request, turn: int) -> Request:
    seed = request.sampling.seed
    if seed is None:
        return request
    wrapped = (seed + turn + 2**63) % 2**64 - 2**63  # The highest seed is followed by the lowest.
    return replace(request, sampling=replace(request.sampling, seed=wrapped))


async def _stream(reply: Reply, relay: Relay, send: Send) -> None:
    first = await relay.batch()
    await send({"type": "http.response.start", "status": 200, "headers": list(STREAM_HEADERS)})
    try:
        await send(_server_events(reply.opening(relay.prompt_tokens)))
        await send(_server_events(reply.chunks(first)))
        while batch := await _kept_alive(relay, send):
            await send(_server_events(reply.chunks(batch)))
    except ClientDisconnect:
        raise
    except Exception as error:  # noqa: BLE001 - the status has gone out, so the stream must carry it
        await send(_server_events(reply.failed(explain(error))))
    await send({"type": "http.response.body", "body": reply.last_line})


async def _kept_alive(relay: Relay, send: Send) -> list[Output]:
    """The next batch. A tool call goes out whole, and a proxy would take the silence before it for a dead stream."""
    while True:
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS) as silence:
                return await relay.batch()
        except TimeoutError:
            if not silence.expired():  # It is the generation's own failure.
                raise
            await send({"type": "http.response.body", "body": b": keep-alive\n\n", "more_body": True})


def _server_events(payloads: Iterable[Json]) -> Message:
    return {"type": "http.response.body", "body": "".join(map(_server_event, payloads)).encode(), "more_body": True}


def _server_event(payload: Json) -> str:
    name = f"event: {payload['type']}\n" if "type" in payload else ""
    # Escaping all but ASCII keeps U+2028 and its like from ending a line in a client.
    return f"{name}data: {json.dumps(payload, separators=(',', ':'))}\n\n"
