"""Requests that are on their way in: how many there may be, and how large."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request
from starlette.types import Message, Receive, Scope

from hub.core.errors import Busy, TooLarge
from hub.core.units import format_bytes


@asynccontextmanager
async def place_among(places: asyncio.Semaphore) -> AsyncIterator[None]:
    if places.locked():
        raise Busy("Too many requests are under way. Try again in a moment.")
    async with places:
        yield


def limited(scope: Scope, receive: Receive, most_bytes: int) -> Request:
    """The request, whose body is refused as soon as it is known to be too large."""
    received = 0

    def check(size: int) -> None:
        if size > most_bytes:
            raise TooLarge(f"The request is past the limit of {format_bytes(most_bytes)}. Send fewer or smaller files.")

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        check(received := received + len(message.get("body", b"")))
        return message

    request = Request(scope, counted)
    check(int(request.headers.get("content-length", 0)))
    return request
