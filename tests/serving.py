"""The whole app on a loopback port, in this process."""

from contextlib import contextmanager
from dataclasses import dataclass

import gradio as gr

from hub.server.gate import owner_link
from hub.server.launch import running_server
from hub.service import Service


@dataclass(frozen=True)
class Served:
    """`url` has no final slash. `owner_url` makes a browser the owner, whether or not the app is public."""

    service: Service
    page: gr.Blocks
    url: str
    owner_url: str


@contextmanager
def serve(service):
    """Serve until the block ends, then close the service. `proxied=True` in its settings makes the app public."""
    with running_server(service) as server:
        service.start()
        key = service.access.owner_key
        yield Served(service, server.page, server.url, owner_link(server.url, key) if key else server.url)
