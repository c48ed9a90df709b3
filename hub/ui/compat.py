"""Every reach into a private or undocumented name of gradio. `tests/ui/test_compat.py` tries each one alone."""

import gc
import inspect
import os
import sys
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeAlias

import anyio.from_thread
import gradio as gr
from gradio import networking, oauth, route_utils, routes, tunneling, utils
from gradio.context import Context, LocalContext
from gradio.mcp import GradioMCPServer
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.routing import BaseRoute

WITHOUT_SELF_CHECK = MappingProxyType({"_frontend": False})
"""For `launch`, whose request to its own server gives up after three seconds on a busy machine."""

ToolServer: TypeAlias = GradioMCPServer


class PageBlocks(gr.Blocks):
    """Their server gets OAuth from `oauth_parts`. gradio would add it in `launch`, where it cannot tell a Space."""

    expects_oauth = False


def is_on_a_space() -> bool:
    """Anywhere else gradio's OAuth is a mock, which signs everyone in as whoever this machine's token belongs to."""
    return utils.get_space() is not None


def oauth_parts() -> tuple[list[BaseRoute], list[Middleware]]:
    """gradio's routes for signing in, and the session that they need. A `ValueError` names a missing variable."""
    app = routes.App(openapi_url=None)
    oauth.attach_oauth(app)
    return app.routes, app.user_middleware


def signed_in_user(request: gr.Request | Request) -> str | None:
    """What `gr.OAuthProfile` tells a listener, also for the gate and for server functions."""
    scope = (request.request if isinstance(request, gr.Request) else request).scope
    signed_in = oauth._get_valid_oauth_info_from_session(scope.get("session", {}))
    return signed_in["userinfo"]["preferred_username"] if signed_in else None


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


async def is_password(request: Request, user: str, password: str) -> bool:
    """What the login form asks. An app's `auth` is a table, a function, or none."""
    auth = request.app.auth or {}
    if not callable(auth):
        return user in auth and bool(route_utils.compare_passwords_securely(password, auth[user]))
    verdict = auth(user, password)
    return bool(await verdict if inspect.isawaitable(verdict) else verdict)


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


def add_endpoint(listener: Callable[..., Any]) -> None:
    """`gr.api`, whose docs would call the arguments and the result 1st, 2nd and so on."""
    made = Context.root_block.fns[gr.api(listener, api_name=listener.__name__)["id"]]
    for component, (name, *_) in zip(made.inputs, utils.get_function_params(listener), strict=True):
        component.label = name
    made.outputs[0].label = "text"


def list_only(page: gr.Blocks, api_names: Collection[str]) -> None:
    """Leave every other listener out of the API's docs and the MCP tools. That is no access control."""
    for listener in page.fns.values():
        if listener.api_name not in api_names and listener.api_visibility == "public":
            listener.api_visibility = "undocumented"


def lift_concurrency_limits(page: gr.Blocks) -> None:
    """On each listener, since the queue's own default is lost inside other Blocks, and there it is one at a time."""
    for listener in page.fns.values():
        if listener.concurrency_limit == "default":
            listener.concurrency_limit = None


def calm_queue(page: gr.Blocks, poll_seconds: float) -> None:
    """By default the queue polls a thousand times a second, and recomputes statistics with pandas after each event."""
    queue = page._queue
    queue.sleep_when_free, queue.progress_update_sleep_when_free = poll_seconds, 0.1
    queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize


def in_notebook() -> bool:
    return bool(utils.ipython_check())


def on_startup(page: gr.Blocks, event: Callable[[], Awaitable[None]]) -> None:
    """It runs when the page is launched, when the app that it is mounted in starts, or with Blocks that hold it."""
    page.extra_startup_events.append(event)


def enclosing_blocks() -> gr.Blocks | None:
    return Context.root_block


def has_element(blocks: gr.Blocks, elem_id: str) -> bool:
    """On the page that is being built, of an app that may have several."""
    return any((block.elem_id, block.page) == (elem_id, blocks.current_page) for block in blocks.blocks.values())


@contextmanager
def outside_any_blocks() -> Iterator[None]:
    """Blocks that are built inside others give those their components and listeners, and stay empty."""
    enclosing = Context.root_block, Context.block
    Context.root_block = Context.block = None
    try:
        yield
    finally:
        Context.root_block, Context.block = enclosing


def mounted_apps(page: gr.Blocks) -> list[routes.App]:
    """Those that have served nothing yet. `mount_gradio_app` tells Blocks nothing of the app that it makes of them."""
    apps = (it for it in gc.get_objects() if type(it) is routes.App) if page.custom_mount_path is not None else ()
    return [app for app in apps if app.blocks is page and app is not page.app and app.middleware_stack is None]


def refit_mounted(app: routes.App, parts: Mapping[str, list[Any]], options: Mapping[str, Any]) -> None:
    """Give it `app_kwargs`, and the looks and the login among `launch`'s options, unless the mount named its own."""
    app.router.routes[:0] = parts["routes"]
    app.user_middleware += parts["middleware"]
    app.middleware_stack = app.build_middleware_stack()
    page = app.blocks
    if options["auth"] and app.auth is None and app.auth_dependency is None:
        app.auth, page.auth_message = dict(options["auth"]), options["auth_message"]
    if type(page.theme) is gr.themes.Default:
        page.theme = options["theme"]
        page._set_html_css_theme_variables()
    page.favicon_path = page.favicon_path or options["favicon_path"]
    page.config = page.get_config_file()


def tool_servers(page: gr.Blocks) -> list[ToolServer]:
    """The page's, and those of any Blocks that hold it, which share its startup events but tell it nothing."""
    event = page.extra_startup_events[0]
    return [it for it in gc.get_objects() if type(it) is ToolServer and event in it.blocks.extra_startup_events]


def mcp_of(server: ToolServer) -> Any:
    """The `mcp` package's own server, which gradio's wraps."""
    return server.mcp_server


def is_homeless(server: ToolServer) -> bool:
    """`launch` tells an MCP server its app's address, and so does a `root_path` that is a whole one."""
    return server.local_url is None and not (server.root_path or "").startswith(("http://", "https://"))


def call_back_to(server: ToolServer, address: str) -> None:
    server._local_url = address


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
