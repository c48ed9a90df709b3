"""How gradio is set up to serve the page, whether `lenshub serve` launches it or somebody's program does."""

import os
from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from hub.api import build_routes
from hub.core.errors import InvalidRequest
from hub.core.settings import Settings
from hub.server.gate import Gate
from hub.server.unfolding import Unfolding
from hub.service import Service
from hub.ui import compat
from hub.ui.theme import launch_options
from hub.ui.views import render

SPARE_THREADS = 40
QUEUE_POLL_SECONDS = 0.02
QUEUE_SIZE = 1000
"""On ZeroGPU gradio would hold one event, and refuse the next."""


def app_parts(service: Service, *, in_notebook: bool = False) -> dict[str, list[Any]]:
    """The `routes` and `middleware` that go ahead of gradio's own, and inside its own."""
    settings = service.settings
    routes = build_routes(service)
    middleware = [Middleware(Gate, service=service, in_notebook=in_notebook), Middleware(Unfolding, demo=settings)]
    if not settings.signs_in:
        return {"routes": routes, "middleware": middleware}
    try:
        oauth_routes, session = compat.oauth_parts()
    except ValueError as error:
        raise InvalidRequest(f"Visitors cannot sign in. {error}") from error
    return {"routes": routes + oauth_routes, "middleware": session + middleware}


def server_options(settings: Settings) -> dict[str, Any]:
    """For `launch`. Whatever is named here cannot be turned on by one of gradio's environment variables."""
    # The MCP server calls the app through a client of its own, which would report the app's address to gradio.
    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    return {
        "auth": [(login.user, login.password) for login in settings.auth] or None,
        "auth_message": render("login.html", title=settings.title),
        "max_threads": _threads(settings),
        "ssr_mode": False,  # Its Node proxy would hide the API's routes.
        "num_workers": 0,  # They would serve files around the gate.
        "mcp_server": True,
        "run_history": False,
        "enable_monitoring": False,
        "pwa": False,
        **compat.WITHOUT_SELF_CHECK,
        **launch_options(settings),
    }


def configure_queue(page: gr.Blocks, settings: Settings) -> None:
    """The service has the queue that counts. gradio's should only pass events on, and leave the cores to the model."""
    page.max_threads = _threads(settings)
    # A call around the queue would start a streaming handler and never finish it.
    page.queue(api_open=False, max_size=QUEUE_SIZE)
    compat.calm_queue(page, QUEUE_POLL_SECONDS)


def _threads(settings: Settings) -> int:
    return settings.queue.active + settings.queue.waiting + SPARE_THREADS
