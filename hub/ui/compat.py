"""Every reach into a private or undocumented name of gradio. `tests/ui/test_compat.py` tries each one alone."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any

import anyio.from_thread
import gradio as gr
from gradio import networking, route_utils, tunneling, utils
from gradio.context import LocalContext
from starlette.requests import Request

WITHOUT_SELF_CHECK = MappingProxyType({"_frontend": False})
"""For `launch`, whose request to its own server gives up after three seconds on a busy machine."""


@contextmanager
def without_hot_reloading() -> Iterator[None]:
    """For `launch`. Where SYSTEM says `spaces`, it starts a server that swaps in a script's global `demo`.

    There is no such global, and without the `spaces` package the attempt leaves a traceback in the log.
    """
    system = os.environ.pop("SYSTEM", None)
    try:
        yield
    finally:
        if system is not None:
            os.environ["SYSTEM"] = system


def enter_page(request: Request) -> None:
    """Make the page the current one for the rest of a request, as it is inside a listener."""
    LocalContext.blocks.set(request.app.blocks)


def upload_folder() -> Path:
    return Path(utils.get_upload_folder())


def root_address(request: Request) -> str:
    """The app's address as the client knows it, through any proxy, for a request to its page."""
    prefix = request.app.root_path or request.scope.get("root_path")
    return str(route_utils.get_root_url(request, "/", prefix))


def theme_css(theme: gr.themes.Base) -> str:
    css: str = theme._get_theme_css()
    return css


def font_file(weight: str) -> Path:
    """The page's own font, `Regular` or `Bold`."""
    return Path(gr.__file__).parent / f"templates/frontend/static/fonts/IBMPlexSans/IBMPlexSans-{weight}.woff2"


def is_cross_origin(request: Request) -> bool:
    """Whether a browser sent this for a page of another origin."""
    return bool(route_utils.is_cross_origin_browser_request(request))


async def logged_in_user(request: Request) -> str | None:
    user: str | None = await request.app.get_current_user(request)
    return user


def log_in(request: Request, user: str, token: str) -> str:
    """What the login form does once a password is right. Returns the cookie."""
    request.app.tokens[token] = user
    return f"access-token-{request.app.cookie_id}={token}"


def listener_request(request: Request) -> gr.Request:
    """What a listener would get. A server function is handed the bare request, with no login or session on it."""
    user = anyio.from_thread.run(logged_in_user, request)
    return gr.Request(request, user, anyio.from_thread.run(request.json)["session_hash"])


def event_payload(event: gr.EventData) -> Any:
    """Whatever a script gave to `trigger`, whole and of any shape."""
    return event._data


def state_value(request: gr.Request, state: gr.State) -> Any:
    """The calling page's own copy of a state, which gradio gives only to listeners that name it as an input."""
    values = request.request.app.state_holder[request.session_hash]
    # gradio frees a closed page's state only if it has been assigned.
    value = values[state._id] = values[state._id]
    return value


def list_only(page: gr.Blocks, api_names: Collection[str]) -> None:
    """Leave every other listener out of the API's docs and the MCP tools. That is no access control."""
    for listener in page.fns.values():
        if listener.api_name not in api_names and listener.api_visibility == "public":
            listener.api_visibility = "undocumented"


def calm_queue(page: gr.Blocks, poll_seconds: float) -> None:
    """By default the queue polls a thousand times a second, and recomputes statistics with pandas after each event."""
    queue = page._queue
    queue.sleep_when_free, queue.progress_update_sleep_when_free = poll_seconds, 0.1
    queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize


def open_tunnel(page: gr.Blocks, host: str, port: int) -> str:
    """The call that `launch(share=True)` makes. That would keep the cause of a failure to itself."""
    address: str = networking.setup_tunnel(
        local_host=host,
        local_port=port,
        share_token=page.share_token,
        share_server_address=None,
        share_server_tls_certificate=None,
    )
    return address


def close_tunnels() -> None:
    for tunnel in tunneling.CURRENT_TUNNELS:
        tunnel.kill()
