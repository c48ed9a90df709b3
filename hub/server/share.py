"""A public link to this machine, through gradio's tunnel."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from hub.core.errors import LenshubError
from hub.server.launch import Server
from hub.ui import compat


class ShareError(LenshubError):
    """The tunnel could not be made."""


@contextmanager
def share_link(server: Server) -> Iterator[str]:
    try:
        yield _open_tunnel(server)
    finally:
        compat.close_tunnels()


def _open_tunnel(server: Server) -> str:
    try:
        address = compat.open_tunnel(server.page, server.host, server.port)
    except Exception as error:
        causes = (" ".join(str(cause).split()) or type(cause).__name__ for cause in (error, error.__cause__) if cause)
        raise ShareError(
            f"The share link could not be made: {' '.join(causes).rstrip('.')}. "
            "Check that this machine reaches the internet, and that no antivirus blocks gradio's frpc program."
        ) from error
    link = urlsplit(address.strip().rstrip("/"))
    # The tunnel reports its inner scheme; gradio's own servers add TLS in front of it.
    return (link._replace(scheme="https") if link.netloc.endswith(".gradio.live") else link).geturl()
