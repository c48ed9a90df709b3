"""The page's login for MCP clients, which can send a fixed header but cannot fill in a form."""

import base64
import secrets
from collections import defaultdict
from functools import partial

from starlette.datastructures import MutableHeaders
from starlette.requests import Request

from hub.ui import compat


class BasicLogin:
    """Turns `Authorization: Basic` into the cookie that the form would have given. It belongs to the event loop."""

    def __init__(self) -> None:
        self._tokens: dict[str, str] = defaultdict(partial(secrets.token_urlsafe, 16))

    async def admit(self, request: Request) -> None:
        """gradio refuses a request that is left as it was."""
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        try:
            user, _, password = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            return
        if scheme.lower() == "basic" and await compat.is_password(request, user, password):
            MutableHeaders(scope=request.scope)["cookie"] = compat.log_in(request, user, self._tokens[user])
