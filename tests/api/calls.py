"""The API on a loopback port, and the shapes of what the tests send to it."""

import base64
import json
import socket
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import openai
from starlette.applications import Starlette

from hub.api import build_routes
from hub.service import Service
from tests.loopback import listening

SAMPLES = Path(__file__).parents[1] / "samples"
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Today's weather.",
        "parameters": {"type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"]},
    },
}
CLOCK = {"type": "function", "function": {"name": "clock"}}


@dataclass
class Api:
    service: Service
    url: str
    client: openai.OpenAI

    def ask(self, content="hello", **options):
        defaults = {"model": self.service.settings.models[0], "messages": [{"role": "user", "content": content}]}
        return self.client.chat.completions.create(**defaults | options)

    def post_and_wait(self, **options):
        """A socket on which a request has been sent. Closing it is a client that leaves."""
        body = {"model": self.service.settings.models[0], "messages": [{"role": "user", "content": "hello"}]}
        payload = json.dumps(body | options).encode()
        return self.send_raw(f"Content-Length: {len(payload)}", payload)

    def send_raw(self, header, payload=b""):
        connection = socket.create_connection(("127.0.0.1", int(self.url.rpartition(":")[2])), timeout=60)
        head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n"
        connection.sendall(head.encode() + payload)
        return connection


@contextmanager
def serve_api(service):
    """The API without the page. The service is closed afterwards."""
    with closing(service), listening(Starlette(routes=build_routes(service))) as url:
        key = service.settings.api_key or "unused"
        with openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) as client:
            yield Api(service, url, client)


def data_url(sample):
    return f"data:application/octet-stream;base64,{base64.b64encode((SAMPLES / sample).read_bytes()).decode()}"


def image(url, **more):
    return {"type": "image_url", "image_url": {"url": url, **more}}


def file(name, data):
    return {"type": "file", "file": {"filename": name, "file_data": data}}


def server_events(response):
    """The payloads of a stream whose events are named by their types."""
    events = [block.split("\n") for block in response.text.removesuffix("\n\n").split("\n\n")]
    payloads = [json.loads(data.removeprefix("data: ")) for _, data in events]
    assert [name for name, _ in events] == [f"event: {payload['type']}" for payload in payloads]
    return payloads
