"""Starting and stopping the web server."""

import errno
import io
import socket
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass

import gradio as gr
from starlette.middleware import Middleware

from hub.api import build_routes
from hub.core.errors import InvalidRequest
from hub.core.settings import Settings
from hub.server.gate import Gate
from hub.server.unfolding import Unfolding
from hub.service import Service
from hub.ui import compat
from hub.ui.page import build_page
from hub.ui.theme import launch_options
from hub.ui.views import render

DEFAULT_PORTS = range(7860, 7960)
SPARE_THREADS = 40
QUEUE_POLL_SECONDS = 0.02
QUEUE_SIZE = 1000
"""On ZeroGPU gradio would hold one event, and refuse the next."""


@dataclass(frozen=True)
class Server:
    page: gr.Blocks
    host: str
    port: int

    @property
    def url(self) -> str:
        """The address from this machine, with no final slash."""
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@contextmanager
def running_server(service: Service) -> Iterator[Server]:
    """Serve on threads of its own. At the end the service closes first, so that open streams end with a reason."""
    settings = service.settings
    host = settings.host.strip("[]")
    port = _free_port(host, settings.port)
    page = build_page(service)
    _configure_queue(page)
    # Even when it is quiet, gradio prints the address of its MCP server, with an emoji that not every terminal takes.
    with compat.without_hot_reloading(), redirect_stdout(io.StringIO()):
        page.launch(
            server_name=f"[{host}]" if ":" in host else host,
            server_port=port,
            app_kwargs={
                "routes": build_routes(service),
                "middleware": [Middleware(Gate, service=service), Middleware(Unfolding, demo=settings)],
            },
            **_server_options(settings),
            **launch_options(settings),
        )
    try:
        yield Server(page, {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
    finally:
        service.close()
        page.close(verbose=False)


def _configure_queue(page: gr.Blocks) -> None:
    """The service has the queue that counts. gradio's should only pass events on, and leave the cores to the model."""
    # A call around the queue would start a streaming handler and never finish it.
    page.queue(default_concurrency_limit=None, api_open=False, max_size=QUEUE_SIZE)
    compat.calm_queue(page, QUEUE_POLL_SECONDS)


def _server_options(settings: Settings) -> dict[str, object]:
    """Whatever is named here cannot be turned on by one of gradio's environment variables."""
    return {
        "auth": [(login.user, login.password) for login in settings.auth] or None,
        "auth_message": render("login.html", title=settings.title),
        "root_path": settings.root_path or None,
        "max_threads": settings.queue.active + settings.queue.waiting + SPARE_THREADS,
        "prevent_thread_lock": True,
        "quiet": True,
        "inline": False,
        "share": False,
        "ssr_mode": False,  # Its Node proxy would hide the API's routes.
        "num_workers": 0,  # They would serve files around the gate.
        "mcp_server": True,
        "run_history": False,
        "enable_monitoring": False,
        "pwa": False,
        **compat.WITHOUT_SELF_CHECK,
    }


def _free_port(host: str, wanted: int | None) -> int:
    for port in DEFAULT_PORTS if wanted is None else [wanted]:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            with socket.create_server((host, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InvalidRequest(f"Cannot listen on {host}:{port}: {error}. Check --host and --port.") from error
    raise InvalidRequest(f"Port {port} is in use. Stop the program that has it, or choose another with --port.")
