"""HTTP to one server, with every failure turned into an error that a user can act on."""

import asyncio
import json
import queue
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from hub.backends.remote.refusals import KEY_VARIABLE, refusal
from hub.core.errors import InvalidRequest, LenshubError, ModelError
from hub.core.openai_json import Json
from hub.core.settings import is_loopback

HEARTBEAT_SECONDS = 0.1
LOOKUP_SECONDS = 10
SILENCE_SECONDS = 600
"""A server says nothing while it reads a prompt, which on a CPU can take minutes."""


class Connection:
    """The server at a base URL such as `http://host:8000/v1`. Thread-safe; it holds no socket between calls.

    Attributes:
        label: How messages name the server. Like them, it never holds a secret.
    """

    def __init__(self, url: str, key: str = "", label: str | None = None) -> None:
        self._url = _base_url(url)
        self._key = key.strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InvalidRequest(f"{KEY_VARIABLE} holds a character that a header cannot carry. Set it again.")
        self.label = label or f"The server at {self._url.copy_with(userinfo=b'', query=None)}".removesuffix("/")
        self._client_options: dict[str, Any] = {
            "headers": {"Authorization": f"Bearer {self._key}"} if self._key else {},
            "trust_env": not is_loopback(self._url.host),  # A proxy would look for it on its own machine.
            "verify": httpx.create_ssl_context(),
        }

    def fetch(self, path: str, body: Json | None = None) -> Any:
        """The JSON at a path relative to the base URL. A `body` is posted."""
        with self._explained():
            method = "GET" if body is None else "POST"
            response = httpx.request(method, self._at(path), json=body, timeout=LOOKUP_SECONDS, **self._client_options)
            if not response.is_success:
                raise self._refusal(response.status_code, response.text, response.headers)
            return response.json()

    def stream(self, path: str, body: Json) -> Generator[Json | None, None, None]:
        """The server's events, with `None` whenever it has been quiet for a moment.

        Closing the generator hangs up at once, which is how a server is told to stop. A blocked read cannot be
        interrupted, so the reading is a task on a thread of its own.
        """
        inbox: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        loop = asyncio.new_event_loop()
        reading = loop.create_task(self._read(path, body, inbox.put))
        released = asyncio.Event()
        reading.add_done_callback(lambda _: inbox.put(None))
        threading.Thread(target=_drive, args=(loop, released), name="lenshub-remote", daemon=True).start()
        try:
            while not (reading.done() and inbox.empty()):
                try:
                    yield inbox.get(timeout=HEARTBEAT_SECONDS)
                except queue.Empty:
                    yield None
            reading.result()
        finally:
            loop.call_soon_threadsafe(released.set)

    async def _read(self, path: str, body: Json, deliver: Callable[[Json], None]) -> None:
        timeout = httpx.Timeout(SILENCE_SECONDS, connect=LOOKUP_SECONDS)
        with self._explained():
            async with (
                httpx.AsyncClient(timeout=timeout, **self._client_options) as client,
                client.stream("POST", self._at(path), json=body) as response,
            ):
                if not response.is_success:
                    await response.aread()
                    raise self._refusal(response.status_code, response.text, response.headers)
                async for data in _event_data(response):
                    event = json.loads(data)
                    if not isinstance(event, dict) or event.get("error") or event.get("object") == "error":
                        raise self._refusal(None, data.decode(), response.headers)
                    deliver(event)

    def _at(self, path: str) -> httpx.URL:
        return self._url.join(path).copy_with(query=self._url.query or None)

    def _refusal(self, status: int | None, text: str, headers: httpx.Headers) -> LenshubError:
        return refusal(self.label, status, text, retry_after=headers.get("retry-after", ""), key=self._key)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = str(error) or "timed out"
            raise ModelError(f"{self.label} cannot be reached ({cause}). Check that it is running.") from error
        except httpx.TimeoutException as error:
            raise ModelError(f"{self.label} has stopped answering. Look at its log, then try again.") from error
        except httpx.HTTPError as error:
            raise self.broke_off() from error
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise self.unintelligible() from error

    def broke_off(self) -> ModelError:
        return ModelError(f"{self.label} broke off its answer. Look at its log, then try again.")

    def unintelligible(self) -> ModelError:
        return ModelError(f"{self.label} does not answer in OpenAI's format. Check the address; most end in /v1.")


def _base_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise InvalidRequest("--engine is not a valid URL. Write it like http://host:8000/v1.") from error
    if not url.host or (url.port or 0) not in range(2**16):
        raise InvalidRequest("--engine needs a host and a valid port. Write it like http://host:8000/v1.")
    return url.copy_with(path=f"{url.path.rstrip('/') or '/v1'}/")


def _drive(loop: asyncio.AbstractEventLoop, released: asyncio.Event) -> None:
    """Run the loop until the reader is done with it. The runner then cancels what is left."""
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(released.wait())


async def _event_data(response: httpx.Response) -> AsyncIterator[bytes]:
    """The payloads of server-sent events. httpx's own line splitter would also cut at a U+2028 in the answer."""
    unfinished = b""
    async for piece in response.aiter_bytes():
        *lines, unfinished = (unfinished + piece).split(b"\n")
        for line in lines:
            field, _, value = line.partition(b":")
            if field == b"data" and value.strip() not in (b"", b"[DONE]"):
                yield value
