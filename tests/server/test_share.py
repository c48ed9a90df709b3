"""Share links, up to gradio's call that would open the tunnel."""

import pytest

from hub.server.launch import Server
from hub.server.share import ShareError, share_link


def test_gradios_link_is_given_as_https(public, monkeypatch):
    calls = []
    monkeypatch.setattr("gradio.networking.setup_tunnel", lambda **to: calls.append(to) or "http://abc.gradio.live")
    with share_link(Server(public.page, "127.0.0.1", 7860)) as link:
        assert link == "https://abc.gradio.live"
    assert (calls[0]["local_host"], calls[0]["local_port"]) == ("127.0.0.1", 7860)


def test_a_failure_names_its_cause(public, monkeypatch):
    def unreachable(**to):
        raise RuntimeError("Could not get share link.") from OSError("Name or service not known")

    monkeypatch.setattr("gradio.networking.setup_tunnel", unreachable)
    with pytest.raises(ShareError, match=r"not known\. Check"), share_link(Server(public.page, "127.0.0.1", 7860)):
        pass
