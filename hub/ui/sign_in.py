"""Signing in with Hugging Face: gradio's button in the page, and a token for a program."""

import time
from functools import lru_cache

import gradio as gr
import httpx2
from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from hub.core.errors import Busy, Forbidden, InvalidRequest
from hub.service import Caller, Service
from hub.ui import compat
from hub.ui.controls import html_view
from hub.ui.page_load import PageLoad
from hub.ui.views import render

REMEMBERED_SECONDS = 600
"""The Hub allows few questions about whose a token is."""


def build_sign_in(service: Service, page_load: PageLoad) -> None:
    if not service.settings.signs_in:
        return
    if not compat.is_on_a_space():
        raise InvalidRequest("Visitors cannot sign in: SPACE_ID is set, but SYSTEM is not 'spaces'. Use --no-sign-in.")
    with gr.Row(elem_id="sign-in", visible=False) as bar:
        html_view(render("sign_in.html"))
        gr.LoginButton(size="md", scale=0, min_width=240)
    page_load.update(bar, lambda caller: {"visible": caller.anonymous})


def bearer(service: Service, caller: Caller, request: gr.Request) -> Caller:
    """The caller of an endpoint. One who should have signed in is whoever's token they sent."""
    if not (service.settings.signs_in and caller.anonymous):
        return caller
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if not (scheme.lower() == "bearer" and token.strip()):
        raise Forbidden("This app has its users sign in. Send a Hugging Face token as 'Authorization: Bearer hf_...'.")
    return service.access.identify_by_token(_holder(token.strip(), time.time() // REMEMBERED_SECONDS))


@lru_cache(maxsize=10_000)
def _holder(token: str, _period: float) -> str:
    try:
        return str(HfApi().whoami(token)["name"])
    except httpx2.HTTPError as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code == 401:
            raise Forbidden("Hugging Face does not know that token. Make one at hf.co/settings/tokens.") from None
        raise Busy("Hugging Face could not be asked whose that token is. Try again in a minute.", 60) from None
