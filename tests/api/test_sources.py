"""Attachments by http URL. Every address here is the test's own loopback server."""

import asyncio
import gzip
from contextlib import closing

import openai
import pytest
from starlette.applications import Starlette
from starlette.responses import FileResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from hub.core.errors import Forbidden, MediaError, TooLarge
from hub.media import read_file
from hub.media.addresses import Fetcher
from hub.service import OWNER, Caller
from tests.api.calls import SAMPLES, image
from tests.loopback import listening
from tests.scripted import ScriptedBackend, scripted_service


class Site:
    """While it is `public`, the guard takes its loopback address for a public one."""

    def __init__(self):
        self.public = True
        self.visits = []

    async def page(self, request):
        name = request.path_params["name"]
        self.visits.append(name)
        self.public &= name != "to-private"
        return {
            "clean.png": FileResponse(SAMPLES / "clean.png"),
            "moved": RedirectResponse("clean.png"),
            "to-private": RedirectResponse("clean.png"),
            "circle": RedirectResponse("circle"),
            "packed": Response(gzip.compress(bytes(100_000)), headers={"Content-Encoding": "gzip"}),
            "endless": StreamingResponse(_drip(bytes(1000))),
            "slow": StreamingResponse(_drip(b"x")),
        }.get(name, Response(status_code=404))


async def _drip(piece):
    while True:
        yield piece
        await asyncio.sleep(0.01)


@pytest.fixture
def site(monkeypatch):
    site = Site()
    monkeypatch.setattr("safehttpx.is_public_ip", lambda address: site.public)
    with listening(Starlette(routes=[Route("/{name}", site.page)])) as site.url:
        yield site


def test_a_private_address_is_refused_before_any_connection(api, backend):
    site = Site()
    with listening(Starlette(routes=[Route("/{name}", site.page)])) as url:
        for address in (url, url.replace("127.0.0.1", "localhost")):
            with pytest.raises(openai.BadRequestError, match="private address"):
                api.ask([image(f"{address}/clean.png")])
    assert not site.visits


def test_a_public_picture_is_fetched_through_redirects(api, backend, site):
    api.ask([image(f"{site.url}/moved")])
    assert backend.requests[0].media[0].pixels.size == (512, 384)


def test_a_redirect_is_checked_like_the_first_address(site):
    with pytest.raises(MediaError, match="private address"):
        Fetcher().read(f"{site.url}/to-private", "It")
    assert site.visits == ["to-private"]


@pytest.mark.parametrize(
    ("name", "error", "words"),
    [
        ("missing", MediaError, "answered 404"),
        ("circle", MediaError, "redirects more than 5"),
        ("packed", TooLarge, "limit of 2.0 kB"),
        ("endless", TooLarge, "limit of 2.0 kB"),
    ],
)
def test_limits(site, name, error, words):
    with pytest.raises(error, match=words):
        Fetcher(max_bytes=2000).read(f"{site.url}/{name}", "It")


def test_a_server_that_drips_runs_out_of_time(site):
    with pytest.raises(MediaError, match=r"0\.2 seconds"):
        Fetcher(seconds=0.2).read(f"{site.url}/slow", "It")


@pytest.mark.parametrize("url", ["http://", "http", "http://127.0.0.1:99999/a", "http://[", "http://127.0.0.1/\n"])
def test_a_malformed_url_is_bad_media(url):
    with pytest.raises(MediaError):
        Fetcher().read(url, "It")


def test_the_owner_may_attach_an_address_and_a_visitor_may_not(site, tmp_path):
    with closing(scripted_service(ScriptedBackend(), data_dir=tmp_path, proxied=True)) as service:
        with pytest.raises(Forbidden):
            service.files.read_file(Caller("browser:1"), f"{site.url}/clean.png")
        assert site.visits == []
        (picture,) = service.files.read_file(OWNER, f"{site.url}/clean.png?token=a/b")
    assert (picture.name, picture.pixels.size) == ("clean.png", (512, 384))


def test_an_address_is_read_where_an_event_loop_runs_as_in_a_notebook(site):
    async def cell():
        return read_file(f"{site.url}/clean.png")

    assert asyncio.run(cell())[0].name == "clean.png"
