"""Has a link to the app unfold with the demo's title and picture. Whatever unfolds it runs no script, nor logs in."""

import re
from functools import cache, partial

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub.core.settings import Settings
from hub.ui import compat
from hub.ui.unfolding import THUMBNAIL, meta_tags, thumbnail

_GRADIOS_TAGS = re.compile(rb'<meta\s+(?:property="og|name="twitter):[^>]*>\s*')


class Unfolding:
    """gradio's page opens with tags that advertise gradio, and it replaces them only in a browser."""

    def __init__(self, app: ASGIApp, demo: Settings) -> None:
        self._app = app
        self._demo = demo
        self._thumbnail = cache(partial(thumbnail, demo))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope["path"].removeprefix(scope.get("root_path", "")) if scope["type"] == "http" else None
        if route == f"/{THUMBNAIL}":
            await Response(await run_in_threadpool(self._thumbnail), media_type="image/png")(scope, receive, send)
        elif route == "/" and scope["method"] == "GET":
            await self._app(scope, receive, self._retagging(Request(scope), send))
        else:
            await self._app(scope, receive, send)

    def _retagging(self, request: Request, send: Send) -> Send:
        async def send_retagged(message: Message) -> None:
            if message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            elif message["type"] == "http.response.body":
                # What follows the first script holds the page's own texts.
                head, script, rest = message.get("body", b"").partition(b"<script")
                if b"<head>" in head:
                    tags = meta_tags(self._demo, compat.root_address(request)).encode(errors="replace")
                    message = {**message, "body": _GRADIOS_TAGS.sub(b"", head) + tags + script + rest}
            await send(message)

        return send_retagged
