"""What every request to the page passes through. The API has its own guard, with errors in OpenAI's shape."""

import re
import secrets
from collections.abc import Awaitable
from functools import partial

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub.core.settings import Settings, is_loopback
from hub.server.basic_login import BasicLogin
from hub.server.bodies import BodyCheck
from hub.server.senders import Senders
from hub.service import Service
from hub.ui import compat
from hub.ui.identity import BROWSER_COOKIE, OWNER_COOKIE, identify_by_cookies

OWNER_PARAMETER = "owner"

_API = re.compile(r"/(v1(/.*)?|health|metrics)")
# Routes of gradio's that the page does not use. The first two fetch any address, which would let an answer load a
# remote picture through our own origin; deep links write a session's values to disk.
_UNUSED = re.compile(r"/gradio_api/(file[=/]\s*https?:|proxy=|deep_link|process_recording|dev/)", re.IGNORECASE)
_UPLOAD = re.compile(r"/gradio_api/upload/?")
_FILE = re.compile(r"^/gradio_api/file[=/]")
_MCP = re.compile(r"/gradio_api/mcp(/.*)?")
_CONFIG = re.compile(r"/config/?")
_LOGIN = re.compile(r"/log(in|out)/?")
_NOTEBOOKS = "http://localhost:* http://127.0.0.1:* vscode-webview: vscode-file:"
_REACH = re.compile(r"; (SameSite=\w+|Secure)")
_PARTITIONED = "SameSite=None; Secure; Partitioned"
"""Inside a Space's frame, a browser that blocks third-party cookies keeps only these."""


def owner_link(url: str, key: str) -> str:
    return f"{url}/?{OWNER_PARAMETER}={key}"


class Gate:
    def __init__(self, app: ASGIApp, service: Service, in_notebook: bool = False) -> None:
        self._app = app
        self._service = service
        self._senders = Senders(identify_by_cookies(service, {}, None))
        self._basic_login = BasicLogin()
        self._policy = _content_security_policy(service.settings, in_notebook)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["type"] != "http":
            return self._app(scope, receive, send)
        if not _API.fullmatch(_route(scope)):
            return self._serve_page(scope, receive, send)
        # A ZeroGPU worker lets go of the current page's sockets. One that kept them would leave closed ones hanging.
        compat.enter_page(Request(scope))
        return self._app(scope, receive, send)

    async def _serve_page(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = _route(scope)
        if _MCP.fullmatch(route):
            await self._basic_login.admit(Request(scope))
        request = Request(scope, receive)
        app: ASGIApp = self._refusal(request) or self._owner_welcome(request) or self._app
        if app is self._app and (request.method == "POST" or _FILE.match(route)):
            signs_in = self._service.settings.signs_in
            user = compat.signed_in_user(request) if signs_in else await compat.logged_in_user(request)
            caller = identify_by_cookies(self._service, request.cookies, user)
            if request.method == "POST":
                app = BodyCheck(app, self._service.limits, self._senders, caller)
            elif self._senders.is_anothers(caller, _FILE.sub("", route)):
                app = PlainTextResponse("Not Found", 404)
            if _UPLOAD.fullmatch(route):
                scope["headers"] = [header for header in scope["headers"] if header[0] != b"accept-encoding"]
                send = self._senders.noting(caller, send)
        await app(scope, receive, partial(self._send_with_headers, request, send))

    def _refusal(self, request: Request) -> Response | None:
        public = self._service.settings.public
        # Another site can point its own name at 127.0.0.1, and its pages are then of the same origin as ours.
        if not public and not is_loopback(request.url.hostname or ""):
            return PlainTextResponse("This app is private. To serve it through a proxy, start it with --public.", 403)
        navigating = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
        if compat.is_cross_origin(request) and not navigating and (request.cookies or not public):
            return PlainTextResponse("Pages on other sites cannot use this app.", 403)
        if _UNUSED.match(_route(request.scope)):
            return PlainTextResponse("Not Found", 404)
        return None

    def _owner_welcome(self, request: Request) -> Response | None:
        """Trade the key in the owner's link for a cookie, so that it leaves the address bar."""
        key = request.query_params.get(OWNER_PARAMETER)
        if key is None or _route(request.scope) != "/":
            return None
        if not self._service.access.is_owner_key(key):
            return PlainTextResponse("This owner's link is not valid. Each start prints a new one.", 403)
        query = request.url.remove_query_params(OWNER_PARAMETER).query
        response = RedirectResponse(f"./?{query}" if query else "./", 303)
        response.set_cookie(OWNER_COOKIE, key, httponly=True, secure=_is_https(request))
        return response

    async def _send_with_headers(self, request: Request, send: Send, message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers["Content-Security-Policy"] = self._policy
            headers["Referrer-Policy"] = "same-origin"
            route = _route(request.scope)
            if BROWSER_COOKIE not in request.cookies and _is_arrival(request):
                # A browser names a frame only to an address that it holds to be secure, as it does loopback.
                framed = request.headers.get("sec-fetch-dest") == "iframe"
                reach = _PARTITIONED if framed or _is_https(request) else "SameSite=Lax"
                headers.append("Set-Cookie", f"{BROWSER_COOKIE}={secrets.token_urlsafe(16)}; Path=/; HttpOnly; {reach}")
            if _LOGIN.fullmatch(route) and _is_https(request):
                _partition_cookies(headers)
        await send(message)


def _is_arrival(request: Request) -> bool:
    """What a browser, gradio_client or an MCP client asks for first. A cookie would shut out another site's script."""
    route = _route(request.scope)
    if _CONFIG.fullmatch(route) or _MCP.fullmatch(route):
        return not compat.is_cross_origin(request)
    return route == "/"


def _partition_cookies(headers: MutableHeaders) -> None:
    cookies = headers.getlist("set-cookie")
    del headers["set-cookie"]
    for cookie in cookies:
        headers.append("Set-Cookie", f"{_REACH.sub('', cookie)}; {_PARTITIONED}")


def _content_security_policy(settings: Settings, in_notebook: bool) -> str:
    """Nothing that an answer names is fetched from elsewhere, and no other site frames a page that has power."""
    rules = [f"{kind}-src 'self' data: blob:" for kind in ("img", "media", "font")]
    rules += ["style-src 'self' 'unsafe-inline'", "frame-src 'self'", "object-src 'none'", "form-action 'self'"]
    if settings.space_id is None and (settings.auth or not settings.public):
        rules.append(f"frame-ancestors 'self' {_NOTEBOOKS}" if in_notebook else "frame-ancestors 'self'")
    return "; ".join(rules)


def _route(scope: Scope) -> str:
    """The path below the proxy's prefix, which the proxy may or may not have removed."""
    path, prefix = scope["path"], scope.get("root_path", "")
    return str(path[len(prefix) :] if path.startswith(f"{prefix}/") else path)


def _is_https(request: Request) -> bool:
    return request.headers.get("x-forwarded-proto", request.url.scheme).startswith("https")
