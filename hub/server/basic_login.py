"""The page's login for MCP clients, which can send a fixed header but cannot fill in a form."""

import base64
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request

from hub.core.settings import Login
from hub.ui import compat


class BasicLogin:
    """Turns `Authorization: Basic` into the cookie that the form would have given. It belongs to the event loop."""

    def __init__(self, logins: tuple[Login, ...]) -> None:
        self._users = {base64.b64encode(f"{login.user}:{login.password}".encode()): login.user for login in logins}
        self._tokens = {login.user: secrets.token_urlsafe(16) for login in logins}

    def admit(self, request: Request) -> None:
        """gradio refuses a request that is left as it was."""
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        for credentials, user in self._users.items():
            if secrets.compare_digest(offered.strip().encode("latin-1"), credentials) and scheme.lower() == "basic":
                MutableHeaders(scope=request.scope)["cookie"] = compat.log_in(request, user, self._tokens[user])
