"""Showing the service's limits what a request carries, before any of it is stored."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub.core.errors import Forbidden, StorageError, TooLarge
from hub.core.urls import is_address
from hub.server.senders import Senders
from hub.service import Caller
from hub.service.limits import Limits
from hub.ui import compat

FORM_OVERHEAD_BYTES = 10_000

_STATUSES = {TooLarge: 413, Forbidden: 403, StorageError: 507}


@dataclass(frozen=True)
class BodyCheck:
    """`app`, for a body that the caller's limits allow."""

    app: ASGIApp
    limits: Limits
    senders: Senders
    caller: Caller

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with _refusing():
                receive = await self._checked(Request(scope, self._counting(receive)))
        except ClientDisconnect:
            return  # Nobody is left to answer.
        except HTTPException as refusal:
            await PlainTextResponse(refusal.detail, refusal.status_code)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _checked(self, request: Request) -> Receive:
        """A channel that delivers the body. A form is checked as it passes, and anything else beforehand."""
        self.limits.check_upload(self.caller, int(request.headers.get("content-length", 0)) - FORM_OVERHEAD_BYTES)
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            if request.url.path.endswith("/upload"):
                self.limits.check_disk(self.caller, compat.upload_folder().parent)
            return request.receive
        body = await request.body()
        for path in _paths(body):
            if is_address(path):  # gradio would download it.
                self.limits.check_remote_file(self.caller)
            elif self.senders.is_anothers(self.caller, path):
                raise Forbidden("That file was uploaded by someone else. Attach your own.")

        async def messages() -> AsyncIterator[Message]:
            yield {"type": "http.request", "body": body, "more_body": False}
            while True:
                yield await request.receive()

        return messages().__anext__

    def _counting(self, receive: Receive) -> Receive:
        """A chunked body declares no length."""
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            with _refusing():
                self.limits.check_upload(self.caller, received - FORM_OVERHEAD_BYTES)
            return message

        return counted


@contextmanager
def _refusing() -> Iterator[None]:
    """Give a refusal the form that gradio passes on, should it come while gradio is reading."""
    try:
        yield
    except (TooLarge, Forbidden, StorageError) as refusal:
        raise HTTPException(_STATUSES[type(refusal)], str(refusal)) from refusal


def _paths(body: bytes) -> Iterator[str]:
    """The `path` of every object in a JSON body. Any other body, such as a login form, has none."""
    objects: list[dict[str, Any]] = []
    try:
        json.loads(body, object_hook=objects.append)
    except (ValueError, RecursionError):
        objects.clear()
    return (item["path"] for item in objects if isinstance(item.get("path"), str))
