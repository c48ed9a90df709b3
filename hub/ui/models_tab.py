"""The Models tab: find a model, read its verdict, download it, and see what is on disk and in memory.

The page keeps no state of its own: downloads belong to the service, and `static/models.js` asks what has changed.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, cast

import gradio as gr

from hub.core.errors import LenshubError, ModelNotFound
from hub.core.options import Quant
from hub.hf import parse_model
from hub.hf.search import Kind, Order, Query
from hub.service import Caller, Service
from hub.service.access import require_owner
from hub.service.model_hub import Found, suggestions
from hub.ui.controls import html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.theme import static_text
from hub.ui.views import notice_html, render

KINDS = (("Any kind", "any"), ("Text", "text"), ("Vision", "vision"), ("OCR", "ocr"), ("GGUF", "gguf"))
SIZES = (("Any size", 0), *((f"Up to {billions}B", billions * 10**9) for billions in (1, 3, 9, 35)))
ORDERS = (("Popular", "downloads"), ("Liked", "likes"), ("Trending", "trending"))


def build(service: Service, page_load: PageLoad) -> None:
    if service.settings.options.is_remote:
        html_view(notice_html("The models are on the server that --engine names, so there are none to manage here."))
        return
    handlers = ModelHandlers(service)
    with gr.Row(elem_id="models"):
        with gr.Column(elem_id="models-finder", min_width=0):
            form = _search_form()
            results = html_view(render("models/results.html", found=suggestions(Query()), named=""))
        with gr.Column(elem_id="models-local", min_width=0):
            card = html_view(render("models/card.html", name=""), elem_id="models-card")
            inventory = html_view()
    controls = html_view({}, html_template=render("models/confirm.html"), js_on_load=static_text("models.js"))

    quietly = {"show_progress": "hidden", "trigger_mode": "always_last"}
    changes = [form[0].submit, *(dropdown.input for dropdown in form[1:])]
    gr.on(changes, handlers.search, form, results, api_name="models_search", **quietly)
    controls.describe(handlers.describe, controls, card, api_name="models_describe", **quietly)
    controls.refresh(handlers.refresh, None, inventory, api_name="models_refresh", **quietly)
    for name, action in handlers.actions.items():
        listen = getattr(controls, name)
        handler = handlers.handler(name, action)
        listen(handler, controls, inventory, api_name=f"models_{name}", show_progress="hidden", trigger_mode="multiple")


def _search_form() -> list[Any]:
    bare = {"show_label": False, "container": False, "interactive": True, "min_width": 0}
    hint = "Search the Hub, or paste a link"
    text = gr.Textbox(label="Search the Hub", placeholder=hint, max_lines=1, max_length=300, **bare)
    with gr.Row(elem_id="models-filters"):
        filters = [
            gr.Dropdown(choices, value=choices[0][1], label=label, filterable=False, **bare)
            for label, choices in (("Kind", KINDS), ("Size", SIZES), ("Sort by", ORDERS))
        ]
    return [text, *filters]


class ModelHandlers:
    """What the script sends holds each action's subject under the action's name."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._model_hub = service.model_hub
        self.actions: dict[str, Callable[[Caller, str, str], object]] = {
            "download": lambda caller, name, quant: self._model_hub.download(caller, name),
            "dismiss": lambda caller, name, quant: self._model_hub.dismiss(caller, name),
            "erase": lambda caller, name, quant: self._model_hub.delete(caller, name),
            # gradio would fire an event named "unload" itself, whenever a page closes.
            "release": lambda caller, name, quant: service.unload(caller, service.spec(name, cast(Quant, quant))),
        }

    def search(self, text: str, kind: str, size: int, order: Order, request: gr.Request) -> Iterator[str]:
        caller, text = self._owner(request), (text or "").strip()
        yield render("models/results.html", found=None, named="")
        named, words = _named_model(text)
        query = Query(
            text=words, kind=None if kind == "any" else cast(Kind, kind), max_parameters=size or None, order=order
        )
        if named and not words:
            found = Found([])
        else:
            found = suggestions(query) if query == Query() else self._model_hub.search(caller, query)
        yield render("models/results.html", found=found, named=named)

    def describe(self, sent: Any, request: gr.Request) -> Iterator[str]:
        caller, subject = self._owner(request), _subject(sent, "describe")
        name = subject["name"]
        if not subject["again"]:
            yield render("models/card.html", name=name, model=None, failure="")
        try:
            model = self._model_hub.report(caller, name)
        except LenshubError as failure:
            yield render("models/card.html", name=name, model=None, failure=str(failure))
            return
        running = [download.name for download in self._model_hub.downloads(caller) if download.state == "running"]
        yield render("models/card.html", name=str(model.ref), model=model, downloading=str(model.ref) in running)

    def refresh(self, request: gr.Request) -> str:
        caller = self._owner(request)
        downloads = [download for download in self._model_hub.downloads(caller) if download.state != "finished"]
        loaded = [status for status in self._service.catalog.models(caller) if status.state in ("loading", "ready")]
        arriving = {download.name for download in downloads if download.state == "running"}
        arriving |= {status.spec.name for status in loaded if status.progress}
        stored = [model for model in self._model_hub.stored(caller) if model.complete or model.name not in arriving]
        return render("models/inventory.html", downloads=downloads, loaded=loaded, stored=stored, busy=bool(arriving))

    def handler(self, name: str, action: Callable[[Caller, str, str], object]) -> Callable[[Any, gr.Request], str]:
        def handle(sent: Any, request: gr.Request) -> str:
            caller, subject = self._owner(request), _subject(sent, name)
            with showing_errors():
                action(caller, subject["name"], subject["quant"])
            return self.refresh(request)

        return handle

    def _owner(self, request: gr.Request) -> Caller:
        """Before anything is read: even whether a path exists is none of a visitor's business."""
        caller = identify(self._service, request)
        with showing_errors():
            require_owner(caller, "manage models")
        return caller


def _subject(sent: Any, action: str) -> dict[str, str]:
    subject = sent.get(action) if isinstance(sent, dict) else None
    return {key: str(subject.get(key, "")) if isinstance(subject, dict) else "" for key in ("name", "quant", "again")}


def _named_model(text: str) -> tuple[str, str]:
    """The model that the text names outright, if any, and the words to send to the Hub: never a path."""
    if "/" in text or "\\" in text:
        with suppress(ModelNotFound):
            ref = parse_model(text)
            return str(ref), ref.repo
        if not text.endswith("/") or text.count("/") > 1:
            return text, ""
    return "", text
