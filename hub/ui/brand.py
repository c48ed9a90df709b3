"""The bar at the top of the page: the demo's logo, title and links, and in a preview the way back."""

import base64
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr
from markupsafe import Markup

from hub.core.settings import Settings
from hub.demos.logos import read_logo
from hub.service import Caller, Service
from hub.ui import compat
from hub.ui.controls import html_view
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.theme import static_text, theme_of
from hub.ui.views import render


def build_brand(service: Service, page_load: PageLoad) -> None:
    def end_preview(_sent: Any, request: gr.Request) -> None:
        service.demo.end_preview(identify(service, compat.listener_request(request)))

    def personal(caller: Caller) -> dict[str, Any]:
        demo, previewing = service.demo.shown_to(caller), service.demo.is_preview(caller)
        if not (previewing or caller.user):
            return {}
        return {"value": _bar(demo, caller.user) + (_preview(service, caller) if previewing else Markup())}

    scripts = static_text("copy.js", "demo-preview.js", "frame.js")
    bar = html_view(_bar(service.settings), elem_id="brand", js_on_load=scripts, server_functions=[end_preview])
    page_load.update(bar, personal)


def _bar(demo: Settings, user: str | None = None) -> Markup:
    return render("brand.html", demo=demo, logo=demo.logo and _logo_uri(demo.logo), user=user)


def _preview(service: Service, caller: Caller) -> Markup:
    """The page was built with the app's own theme and order of tabs, so the draft's are laid over them."""
    draft, running = service.demo.shown_to(caller), service.settings
    unshown = [name for name in ("feedback", "sign_in") if getattr(draft, name) != getattr(running, name)]
    # A theme from the Hub is a stranger's text, which must not close the element that it stands in.
    css = Markup(compat.theme_css(theme_of(draft)).replace("<", "\\3c "))
    return render("demo/preview.html", tabs=service.catalog.tabs(caller), css=css, unshown=unshown)


@lru_cache(maxsize=8)
def _logo_uri(logo: Path) -> str:
    kind, content = read_logo(logo)
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
