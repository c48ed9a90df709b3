"""An OpenID provider on loopback, in the place of Hugging Face's. It asks for a name, and believes it."""

import base64
import secrets
import time
from contextlib import contextmanager
from unittest.mock import patch

from joserfc import jwt
from joserfc.jwk import RSAKey
from starlette.applications import Starlette
from starlette.datastructures import URL
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.routing import Route

from tests.loopback import listening

CLIENT, SECRET = "the-space", "its-secret"
_FORM = '<form method="post"><input name="user" aria-label="Username"><button>Authorize</button></form>'


def _provider():
    key, granted = RSAKey.generate_key(2048, auto_kid=True), {}

    def discovery(request):
        url = str(request.base_url).rstrip("/")
        places = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        return JSONResponse({"issuer": url, **{name: f"{url}/{place}" for name, place in places.items()}})

    async def authorize(request):
        if request.method == "GET":
            return HTMLResponse(_FORM)
        asked, code = request.query_params, secrets.token_hex()
        granted[code] = (await request.form())["user"], asked["nonce"]
        return RedirectResponse(URL(asked["redirect_uri"]).include_query_params(code=code, state=asked["state"]), 303)

    async def token(request):
        assert base64.b64decode(request.headers["authorization"].split()[1]).decode() == f"{CLIENT}:{SECRET}"
        (user, nonce), now = granted.pop((await request.form())["code"]), int(time.time())
        profile = {"sub": user, "preferred_username": user, "name": user, "profile": "", "picture": ""}
        claims = {"iss": str(request.base_url).rstrip("/"), "aud": CLIENT, "iat": now, "exp": now + 600, "nonce": nonce}
        identity = jwt.encode({"alg": "RS256", "kid": key.kid}, claims | profile, key)
        return JSONResponse({"access_token": "access", "token_type": "bearer", "expires_in": 600, "id_token": identity})

    return Starlette(
        routes=[
            Route("/.well-known/openid-configuration", discovery),
            Route("/authorize", authorize, methods=["GET", "POST"]),
            Route("/token", token, methods=["POST"]),
            Route("/keys", lambda _: JSONResponse({"keys": [key.as_dict(private=False)]})),
        ]
    )


@contextmanager
def space_with_oauth(space_id):
    """What `hf_oauth: true` gives a Space. gradio has read those variables by now, as it was imported."""
    with listening(_provider()) as url:
        oauth = {"OAUTH_CLIENT_ID": CLIENT, "OAUTH_CLIENT_SECRET": SECRET, "OAUTH_SCOPES": "openid profile"}
        with (
            patch.dict("os.environ", SYSTEM="spaces", SPACE_ID=space_id),
            patch.multiple("gradio.oauth", **oauth, OPENID_PROVIDER_URL=url),
            patch("gradio.block_function.spaces", None),  # It took the checkout's folder for the package.
        ):
            yield
