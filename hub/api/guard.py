"""Who may call the API. The page's login does not reach these routes, and its CORS rules admit too much."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from hub.api.dialect import ApiDialect
from hub.api.failures import explain
from hub.core.errors import Forbidden
from hub.core.settings import Settings, is_loopback


@dataclass(frozen=True)
class Guard:
    """Checks a request before its body is read, and gives every failure behind it the shape of its dialect."""

    app: ASGIApp
    settings: Settings
    spoken: Callable[[Request], ApiDialect[Any]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        dialect = self.spoken(request := Request(scope))
        try:
            self._admit(request.headers, dialect.key_header)
            await self.app(scope, receive, send)
        except ClientDisconnect:
            return  # Nobody is left to answer.
        except Exception as error:  # noqa: BLE001 - a bug is logged there
            failure = explain(error)
            await JSONResponse(dialect.error(failure), failure.status, failure.headers)(scope, receive, send)

    def _admit(self, headers: Headers, key_header: str) -> None:
        if self.settings.api_key:
            _check_key(headers, key_header, self.settings.api_key)
        elif self.settings.public or self.settings.auth:
            raise _unauthorized("The API is closed, as this app is public or has a login. Its owner can set --api-key.")
        elif _from_another_site(headers):
            raise Forbidden("Without a key the API answers only programs on this machine. Start it with --api-key.")


def _check_key(headers: Headers, key_header: str, key: str) -> None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    offers = (token if scheme.lower() == "bearer" else "", headers.get(key_header, ""))
    # Headers are decoded as Latin-1, so this gives back the bytes that were sent.
    if not any(secrets.compare_digest(offer.strip().encode("latin-1"), key.encode()) for offer in offers):
        header = f"{key_header}: KEY" if key_header else "Authorization: Bearer KEY"
        raise _unauthorized(f"The API key is missing or wrong. Send the header '{header}'.")


def _unauthorized(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _from_another_site(headers: Headers) -> bool:
    """Whether a browser sent this for a page that is not ours.

    CORS would only hide the answer: a form can still post. And a site that points its own name at this machine
    is same-origin to the browser, which only the Host header gives away.
    """
    host = headers.get("host", "")
    name = host if host.endswith("]") else host.rsplit(":", 1)[0]
    return (
        not is_loopback(name)
        or headers.get("origin") not in (None, f"http://{host}", f"https://{host}")
        or headers.get("sec-fetch-site") in ("cross-site", "same-site")
    )
