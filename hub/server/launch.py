"""Starting and stopping the web server."""

import errno
import io
import socket
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial

import gradio as gr

from hub.core.errors import InvalidRequest
from hub.server.options import app_parts, configure_queue, server_options
from hub.server.tool_calls import guard_tool_calls
from hub.service import Service
from hub.ui import compat
from hub.ui.page import build_page

DEFAULT_PORTS = range(7860, 7960)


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
    configure_queue(page, settings)
    compat.on_startup(page, partial(guard_tool_calls, page))
    options = {"app_kwargs": app_parts(service), **server_options(settings)}
    # Even when it is quiet, gradio prints the address of its MCP server, with an emoji that not every terminal takes.
    with compat.without_hot_reloading(), redirect_stdout(io.StringIO()):
        page.launch(
            server_name=f"[{host}]" if ":" in host else host,
            server_port=port,
            root_path=settings.root_path or None,
            prevent_thread_lock=True,
            quiet=True,
            inline=False,
            share=False,
            **options,
        )
    try:
        yield Server(page, {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
    finally:
        service.close()
        page.close(verbose=False)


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
