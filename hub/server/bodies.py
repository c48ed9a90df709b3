"""Holding what a visitor sends to the upload limit, before any of it is stored."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub.core.units import format_bytes
from hub.server.uploads import disk_has_room

FORM_OVERHEAD_BYTES = 10_000


def check_body(app: ASGIApp, limit_bytes: int | None) -> ASGIApp:
    """`app`, refusing a body past the limit, and a file that is named by a web address instead of being uploaded.

    gradio would download such a file, whatever its size.
    """
    if limit_bytes is None:
        return app
    most = limit_bytes + FORM_OVERHEAD_BYTES
    too_large = f"Visitors can upload {format_bytes(limit_bytes)} at a time. Try a smaller file."

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, _counting(receive, most, too_large))
        try:
            if int(request.headers.get("content-length", 0)) > most:
                raise HTTPException(413, too_large)
            is_form = request.headers.get("content-type", "").startswith("multipart/form-data")
            if is_form and request.url.path.endswith("/upload") and not disk_has_room():
                raise HTTPException(507, "This app has no room for more uploads now. Try again later.")
            receive = request.receive if is_form else await _without_remote_files(request)
        except ClientDisconnect:
            return  # Nobody is left to answer.
        except HTTPException as refusal:
            await PlainTextResponse(refusal.detail, refusal.status_code)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return checked


def _counting(receive: Receive, most: int, too_large: str) -> Receive:
    """A chunked body declares no length."""
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > most:
            raise HTTPException(413, too_large)
        return message

    return counted


async def _without_remote_files(request: Request) -> Receive:
    """Read and check the body, and return a channel that delivers it again."""
    body = await request.body()
    if any(path.lower().startswith(("http://", "https://")) for path in _paths(body)):
        raise HTTPException(403, "Visitors cannot attach a file by its web address. Upload it instead.")

    async def messages() -> AsyncIterator[Message]:
        yield {"type": "http.request", "body": body, "more_body": False}
        while True:
            yield await request.receive()

    return messages().__anext__


def _paths(body: bytes) -> Iterator[str]:
    """The `path` of every object in a JSON body. Any other body, such as a login form, has none."""
    objects: list[dict[str, Any]] = []
    try:
        json.loads(body, object_hook=objects.append)
    except (ValueError, RecursionError):
        objects.clear()
    return (item["path"] for item in objects if isinstance(item.get("path"), str))
