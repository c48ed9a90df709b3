"""Requests and replies, as the stand-in's routes see them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlencode

PAGE_SIZE = 4


@dataclass(frozen=True)
class Call:
    method: str
    origin: str
    path: str
    query: dict[str, list[str]]
    token: str | None
    start: int
    body: bytes

    def param(self, name, default=""):
        return self.query.get(name, [default])[0]

    def json(self):
        return json.loads(self.body)


@dataclass(frozen=True)
class Reply:
    """A body of pieces is streamed; if they come to less than `Content-Length`, the connection has dropped."""

    body: bytes | Iterable[bytes] = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status, code="", message="refused", **headers):
        headers |= {"X-Error-Message": message} | ({"X-Error-Code": code} if code else {})
        self.reply = as_json({"error": message}, status, **headers)


def as_json(value, status=200, **headers):
    return Reply(json.dumps(value).encode(), status, {"Content-Type": "application/json", **headers})


def paged(call, items):
    """A few items, and a link to the next few."""
    start = int(call.param("cursor", "0"))
    end = start + PAGE_SIZE
    following = f"{call.origin}{call.path}?{urlencode({**call.query, 'cursor': end}, doseq=True)}"
    return as_json(items[start:end], **({"Link": f'<{following}>; rel="next"'} if end < len(items) else {}))
