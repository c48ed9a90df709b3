"""Who is behind a request to the page. The server sets these cookies; the client's address never counts."""

from collections.abc import Mapping

import gradio as gr

from hub.service import Caller, Service
from hub.ui import compat

BROWSER_COOKIE = "lenshub-browser"
OWNER_COOKIE = "lenshub-owner"


def identify(service: Service, request: gr.Request) -> Caller:
    """The caller of a handler. A client that keeps no cookies is known only by its session."""
    # gradio makes up a session for each plain HTTP call, which would never meet a limit. Those count as one visitor.
    session = "" if "/gradio_api/call/" in str(request.url) else request.session_hash or ""
    user = compat.signed_in_user(request) if service.settings.signs_in else request.username
    return identify_by_cookies(service, dict(request.cookies), user, session)


def identify_by_cookies(service: Service, cookies: Mapping[str, str], user: str | None, session: str = "") -> Caller:
    caller = service.access.identify(cookies.get(BROWSER_COOKIE) or session, user, cookies.get(OWNER_COOKIE))
    return service.demo.playing(caller)
