"""The stand-in's HTTP server, and the settings that point the real client at it."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from huggingface_hub import constants

from tests.stand_in.datasets import Datasets
from tests.stand_in.models import Models
from tests.stand_in.spaces import Spaces
from tests.stand_in.wire import Call, Refusal


class StandInHub(ThreadingHTTPServer):
    """Records its `calls`. While `refusal` is set, that is the answer to everything.

    Like a mirror that is behind, it lacks every path that holds one of the texts in `lacking`.
    """

    request_queue_size = 64

    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.cache = cache
        self.models = Models()
        self.spaces = Spaces()
        self.datasets = Datasets(self.spaces.accounts)
        self.calls = []
        self.refusal = None
        self.lacking = []

    def limit_rate(self, seconds):
        self.refusal = Refusal(429, RateLimit=f'"api";r=0;t={seconds}')

    def go_down(self):
        """Refuses connections from now on, and drops the downloads that are stalled."""
        self.shutdown()
        self.server_close()
        for stall in self.models.stalls.values():
            stall.drop()

    def answer(self, call):
        self.calls.append(call)
        if self.refusal:
            return self.refusal.reply
        if any(text in call.path for text in self.lacking):
            return Refusal(404).reply
        for methods, pattern, route in (*self.datasets.routes_for(call), *self.models.routes, *self.spaces.routes):
            if call.method in methods.split("|") and (match := re.fullmatch(pattern, call.path)):
                try:
                    return route(call, **{name: part and unquote(part) for name, part in match.groupdict().items()})
                except Refusal as refusal:
                    return refusal.reply
        return Refusal(404).reply


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        call = Call(
            method=self.command,
            origin=self.server.url,
            path=url.path,
            query=parse_qs(url.query),
            token=self.headers.get("Authorization", "").removeprefix("Bearer ") or None,
            start=int(re.match(r"bytes=(\d+)", self.headers.get("Range", "bytes=0"))[1]),
            body=self.rfile.read(int(self.headers.get("Content-Length", 0))),
        )
        reply = self.server.answer(call)
        whole = isinstance(reply.body, bytes)
        with suppress(ConnectionError):  # A cancelled download hangs up.
            self.send_response(reply.status)
            for name, value in (({"Content-Length": len(reply.body)} if whole else {}) | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.writelines([reply.body] if whole else reply.body)

    do_GET = do_HEAD = do_POST = do_PUT = _serve

    def log_message(self, format, *args):
        pass


@contextmanager
def standing_in(home):
    """A stand-in that this process and its children take for the Hub, with an empty cache and no login in `home`."""
    hub = StandInHub(home / "hub")
    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
    places = {"HF_HUB_CACHE": hub.cache, "HF_ASSETS_CACHE": home / "assets", "HF_TOKEN_PATH": home / "token"}
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
            patch.delenv(name, raising=False)
        for name, value in places.items():
            patch.setenv(name, str(value))
            patch.setattr(constants, name, str(value))
        patch.setenv("HF_ENDPOINT", hub.url)
        file_urls = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", file_urls)
        patch.setattr(constants, "ENDPOINT", hub.url)
        patch.setattr(constants, "HF_HUB_OFFLINE", False)
        try:
            yield hub
        finally:
            hub.go_down()
