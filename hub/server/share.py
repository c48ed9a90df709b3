"""A public link to this machine, through gradio's tunnel."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from gradio import networking, tunneling

from hub.core.errors import LenshubError
from hub.server.launch import Server


class ShareError(LenshubError):
    """The tunnel could not be made."""


@contextmanager
def share_link(server: Server) -> Iterator[str]:
    """Open the tunnel. `launch(share=True)` would make the same call, but keep the cause of a failure to itself."""
    try:
        yield _open_tunnel(server)
    finally:
        for tunnel in tunneling.CURRENT_TUNNELS:
            tunnel.kill()


def _open_tunnel(server: Server) -> str:
    try:
        address = networking.setup_tunnel(
            local_host=server.host,
            local_port=server.port,
            share_token=server.page.share_token,
            share_server_address=None,
            share_server_tls_certificate=None,
        )
    except Exception as error:
        causes = (" ".join(str(cause).split()) or type(cause).__name__ for cause in (error, error.__cause__) if cause)
        raise ShareError(
            f"The share link could not be made: {' '.join(causes).rstrip('.')}. "
            "Check that this machine reaches the internet, and that no antivirus blocks gradio's frpc program."
        ) from error
    link = urlsplit(address.strip().rstrip("/"))
    # The tunnel reports its inner scheme; gradio's own servers add TLS in front of it.
    return (link._replace(scheme="https") if link.netloc.endswith(".gradio.live") else link).geturl()
