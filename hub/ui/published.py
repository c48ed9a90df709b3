"""The reader's view of a published chat. It covers the page, so it works wherever the page does, behind its login."""

from typing import Any

import gradio as gr
from markupsafe import Markup

from hub.core.errors import LenshubError
from hub.service import Caller, Service
from hub.ui.controls import html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.payloads import sent_text
from hub.ui.theme import static_text
from hub.ui.views import render
from hub.ui.wording import file_stem


def published_link(page_address: str, token: str) -> str:
    return f"{page_address}?published={token}"


def build_published(service: Service) -> None:
    def read(event: gr.EventData, request: gr.Request) -> Markup:
        return _view(service, identify(service, request), sent_text(event, "token"))

    def take_back(event: gr.EventData, request: gr.Request) -> Markup:
        with showing_errors():
            service.chats.published.take_back(identify(service, request), sent_text(event, "token"))
        return render("published.html", page=None, message="The link has been taken back.")

    view = html_view(js_on_load=static_text("download.js", "published.js"), elem_id="published")
    quiet: dict[str, Any] = {"outputs": view, "show_progress": "hidden"}
    view.read_published(read, api_name="published_read", **quiet)
    view.take_back(take_back, api_name="published_take_back", **quiet)


def _view(service: Service, caller: Caller, token: str) -> Markup:
    published = service.chats.published
    try:
        publication, page = published.open(caller, token)
    except LenshubError as refusal:
        return render("published.html", page=None, message=str(refusal))
    own = published.may_take_back(caller, publication)
    return render("published.html", page=page, name=f"{file_stem(publication.title)}.html", own=own)
