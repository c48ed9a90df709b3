"""The frame of the page, and its table of tabs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import gradio as gr

from hub.service import Service
from hub.ui import models_tab, tokenizer_tab
from hub.ui.chat.tab import ChatTab
from hub.ui.compare_tab import CompareTab
from hub.ui.controls import html_view
from hub.ui.live_tab import LiveTab
from hub.ui.ocr_tab import OcrTab
from hub.ui.page_load import PageLoad
from hub.ui.theme import static_text
from hub.ui.video_tab import VideoTab
from hub.ui.views import render


@dataclass(frozen=True)
class Tab:
    """`build` makes the tab's components and listeners. `for_owner` only hides it: the service does the refusing."""

    label: str
    build: Callable[[Service, PageLoad], object]
    for_owner: bool = False


TABS: tuple[Tab, ...] = (
    Tab("Chat", ChatTab),
    Tab("OCR", OcrTab),
    Tab("Video", VideoTab),
    Tab("Live", LiveTab),
    Tab("Compare", CompareTab),
    Tab("Models", models_tab.build, for_owner=True),
    Tab("Tokenizer", tokenizer_tab.build),
)


def build_page(service: Service) -> gr.Blocks:
    """The whole page, to be launched with `launch_options`."""
    title = service.settings.title
    with gr.Blocks(title=title, analytics_enabled=False, fill_width=True) as page, gr.Column(elem_id="app"):
        brand, page_load = partial(render, "brand.html", title=title), PageLoad()
        bar = html_view(brand(user=None), elem_id="brand", js_on_load=static_text("copy.js", "frame.js"))
        if service.settings.auth:
            page_load.update(bar, lambda caller: {"value": brand(user=caller.user)})
        with gr.Tabs(elem_id="tabs"):
            for tab in TABS:
                with gr.Tab(tab.label, elem_id=f"{tab.label.lower()}-tab", visible=not tab.for_owner) as shown:
                    tab.build(service, page_load)
                if tab.for_owner:
                    page_load.update(shown, lambda caller: {"visible": caller.owner})
        page_load.listen(service, page)
    return page
