"""The frame of the page, and its table of tabs."""

from collections.abc import Callable
from dataclasses import dataclass

import gradio as gr

from hub.service import Service
from hub.ui import compare_tab, models_tab, ocr_tab, tokenizer_tab
from hub.ui.chat import tab as chat_tab
from hub.ui.controls import html_view
from hub.ui.identity import identify
from hub.ui.theme import static_text
from hub.ui.views import render


@dataclass(frozen=True)
class Tab:
    """`build` makes the tab's components and listeners. `for_owner` only hides it: the service does the refusing."""

    label: str
    build: Callable[[Service, gr.Blocks], None]
    for_owner: bool = False


TABS: tuple[Tab, ...] = (
    Tab("Chat", chat_tab.build),
    Tab("OCR", ocr_tab.build),
    Tab("Compare", compare_tab.build),
    Tab("Models", models_tab.build, for_owner=True),
    Tab("Tokenizer", tokenizer_tab.build),
)


def build_page(service: Service) -> gr.Blocks:
    """The whole page, to be launched with `launch_options`."""
    title = service.settings.title
    with gr.Blocks(title=title, analytics_enabled=False, fill_width=True) as page, gr.Column(elem_id="app"):
        html_view(render("brand.html", title=title), elem_id="brand", js_on_load=static_text("copy.js", "frame.js"))
        owner_tabs = []
        with gr.Tabs(elem_id="tabs"):
            for tab in TABS:
                with gr.Tab(tab.label, elem_id=f"{tab.label.lower()}-tab", visible=not tab.for_owner) as shown:
                    tab.build(service, page)
                if tab.for_owner:
                    owner_tabs.append(shown)

        def show_owner_tabs(request: gr.Request) -> dict[gr.Tab, gr.Tab]:
            return {tab: gr.Tab(visible=identify(service, request).owner) for tab in owner_tabs}

        if owner_tabs:
            page.load(show_owner_tabs, outputs=owner_tabs, show_progress="hidden")
    return page
