"""Showing the service's limits what a request carries, before any of it is stored."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub.core.errors import Forbidden, StorageError, TooLarge
from hub.core.urls import is_address
from hub.server.senders import Senders
from hub.service import Caller
from hub.service.limits import Limits
from hub.ui import compat
from hub.ui.uploads import served_path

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
        request = Request(scope, self._counting(receive))
        try:
            with _refusing():
                receive = await self._checked(request)
        except ClientDisconnect:
            return  # Nobody is left to answer.
        except HTTPException as refusal:
            await _response(request, refusal)(scope, receive, send)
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
        for key, text in _strings(body):
            if key == "path" and is_address(text):  # gradio would download it.
                self.limits.check_remote_file(self.caller)
            elif any(self.senders.is_anothers(self.caller, path) for path in (text, served_path(text))):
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


def _response(request: Request, refusal: HTTPException) -> Response:
    """Of any other refusal than a failed validation, gradio_client shows only the status."""
    if request.url.path.endswith("/queue/join") and request.headers.get("x-gradio-user") in ("api", "mcp"):
        failure = {"__type__": "validate", "is_valid": False, "parameter_name": "files", "message": refusal.detail}
        return JSONResponse({"detail": [failure]}, 422)
    return PlainTextResponse(refusal.detail, refusal.status_code)


def _strings(body: bytes) -> Iterator[tuple[str, str]]:
    """Each string of a JSON body that could name a file, with its key. Any other body, such as a form, has none."""
    try:
        pending: list[tuple[str, Any]] = [("", json.loads(body))]
    except (ValueError, RecursionError):
        return
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += ((key, item) for item in value)
        elif isinstance(value, str) and (key == "path" or "/" in value or "\\" in value):
            yield key, value
