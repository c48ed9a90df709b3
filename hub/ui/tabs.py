"""The table of tabs."""

from collections.abc import Callable
from dataclasses import dataclass

import gradio as gr

from hub.service import Service
from hub.ui import models_tab, tokenizer_tab
from hub.ui.chat.tab import ChatTab
from hub.ui.compare_tab import CompareTab
from hub.ui.live_tab import LiveTab
from hub.ui.ocr_tab import OcrTab
from hub.ui.page_load import PageLoad
from hub.ui.video_tab import VideoTab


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


def build_tabs(service: Service, page_load: PageLoad) -> None:
    with gr.Tabs(elem_id="tabs"):
        for tab in TABS:
            with gr.Tab(tab.label, elem_id=f"{tab.label.lower()}-tab", visible=not tab.for_owner) as shown:
                tab.build(service, page_load)
            if tab.for_owner:
                page_load.update(shown, lambda caller: {"visible": caller.owner})
