"""The bytes behind an attachment's URL: a data URL, or a public web address. Never a file, never a private host."""

import asyncio
import base64
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_to_bytes

import httpx
import safehttpx

from hub.core.errors import MediaError, TooLarge
from hub.core.units import format_bytes

MAX_REDIRECTS = 5
_ADVICE = "Check the address, or send the file itself."


@dataclass
class Fetcher:
    """Reads the URLs of one request. `max_bytes` limits each download, and `seconds` all of them together."""

    max_bytes: int = 100_000_000
    seconds: float = 30
    _spent: float = field(default=0, init=False)

    def read(self, url: str, name: str) -> bytes:
        """It blocks. Errors call the attachment `name`."""
        scheme = url[:6].partition(":")[0].lower()
        if scheme == "data":
            header, _, payload = url.partition(",")
            data = unquote_to_bytes(payload)
            return read_base64(data, name) if header.lower().endswith(";base64") else data
        if scheme not in ("http", "https"):
            raise MediaError(f"{name} must be a data URL or an http(s) URL. Send a local file as a data URL.")
        started = time.monotonic()
        with ThreadPoolExecutor(1) as apart:  # In a notebook, this thread has an event loop already.
            data = apart.submit(asyncio.run, self._download(url, name)).result()
        self._spent += time.monotonic() - started
        return data

    async def _download(self, url: str, name: str) -> bytes:
        try:
            async with asyncio.timeout(self.seconds - self._spent):
                response = await self._follow(httpx.URL(url))
        except TimeoutError:
            raise MediaError(f"{name} was not fetched in the {self.seconds:g} seconds allowed. {_ADVICE}") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
            if "larger than the limit" in str(error):  # safehttpx raises ValueError for every refusal.
                limit = format_bytes(self.max_bytes)
                raise TooLarge(f"{name} is past the limit of {limit}. Send a smaller file.") from None
            raise MediaError(f"{name} could not be fetched: {error}. {_ADVICE}") from None
        if not response.is_success:
            raise MediaError(f"{name} could not be fetched: its server answered {response.status_code}. {_ADVICE}")
        return response.content

    async def _follow(self, url: httpx.URL) -> httpx.Response:
        headers = {"User-Agent": "lenshub"}
        for _ in range(MAX_REDIRECTS + 1):
            await _require_public(url)
            response = await safehttpx.get(str(url), max_bytes=self.max_bytes, timeout=None, headers=headers)
            if not response.has_redirect_location:
                return response
            url = url.join(response.headers["location"])
        raise ValueError(f"it redirects more than {MAX_REDIRECTS} times")


def file_name(url: str) -> str:
    """The end of its path, or else its host. Neither holds a password or a query's token."""
    place = re.sub(r"^.*?//([^/]*@)?|[?#].*", "", url)
    return unquote(place.rstrip("/").rpartition("/")[2]) or "attachment"


def read_base64(encoded: bytes, name: str) -> bytes:
    try:
        return base64.b64decode(encoded.translate(None, b" \t\r\n"), validate=True)
    except ValueError as error:
        raise MediaError(f"{name} is not valid base64: {error}. Encode the whole file again.") from None


async def _require_public(url: httpx.URL) -> None:
    """safehttpx refuses a private host as well, but only after asking Google's DNS about its name."""
    if not url.host or (url.port or 0) not in range(2**16):
        raise ValueError("its host or port is not valid")
    found = await asyncio.get_running_loop().getaddrinfo(url.host, None, type=socket.SOCK_STREAM)
    if not any(safehttpx.is_public_ip(address[0]) for *_, address in found):
        raise ValueError(f"{url.host} is a private address")
