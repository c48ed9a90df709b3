"""A reverse proxy on loopback, in the place of a tunnel or of a Space's front."""

import subprocess
from contextlib import contextmanager

import httpx
from starlette.requests import Request
from starlette.responses import PlainTextResponse, StreamingResponse

from tests.loopback import listening


def self_signed(folder):
    """The keywords that make `listening` and `proxying` speak HTTPS."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run(["openssl", *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return {"ssl_keyfile": key, "ssl_certfile": certificate}


@contextmanager
def proxying(target, prefix="", **options):
    """Forward all under `prefix` to `target()`, without the prefix. Gives the public URL, prefix included."""

    async def forward(scope, receive, send):
        request = Request(scope, receive)
        path = scope["raw_path"].decode()
        if not path.startswith(f"{prefix}/"):
            await PlainTextResponse("Outside the prefix", 404)(scope, receive, send)
            return
        url = f"{target()}{path.removeprefix(prefix)}?{scope['query_string'].decode()}"
        headers = [(name, value) for name, value in request.headers.items() if name != "transfer-encoding"]
        headers += [("x-forwarded-host", request.headers["host"]), ("x-forwarded-proto", request.url.scheme)]
        async with (
            httpx.AsyncClient(timeout=None, trust_env=False, verify=False) as client,
            client.stream(request.method, url, headers=headers, content=await request.body()) as answer,
        ):
            response = StreamingResponse(answer.aiter_raw(), answer.status_code)
            response.raw_headers = [(name, value) for name, value in answer.headers.raw if name != b"transfer-encoding"]
            await response(scope, receive, send)

    with listening(forward, **options) as url:
        yield url + prefix
