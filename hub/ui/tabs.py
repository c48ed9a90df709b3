"""The table of tabs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import gradio as gr

from hub.core.settings import Settings
from hub.service import Caller, Service
from hub.ui import models_tab, tokenizer_tab
from hub.ui.batch_tab import BatchTab
from hub.ui.chat.tab import ChatTab
from hub.ui.compare_tab import CompareTab
from hub.ui.controls import html_view
from hub.ui.demo_editor import tab as demo_tab
from hub.ui.feedback_tab import FeedbackTab
from hub.ui.live_tab import LiveTab
from hub.ui.ocr_tab import OcrTab
from hub.ui.page_load import PageLoad
from hub.ui.video_tab import VideoTab
from hub.ui.views import render


@dataclass(frozen=True)
class Tab:
    """`build` makes the tab's components and listeners. `for_owner` only hides it: the service does the refusing."""

    label: str
    build: Callable[[Service, PageLoad], object]
    for_owner: bool = False
    exists: Callable[[Settings], bool] = lambda _settings: True

    @property
    def name(self) -> str:
        return self.label.lower()


TABS: tuple[Tab, ...] = (
    Tab("Chat", ChatTab),
    Tab("OCR", OcrTab),
    Tab("Video", VideoTab),
    Tab("Live", LiveTab),
    Tab("Compare", CompareTab),
    # A Space's disk would not keep its runs.
    Tab("Batch", BatchTab, for_owner=True, exists=lambda settings: settings.space_id is None),
    Tab("Models", models_tab.build, for_owner=True),
    Tab("Tokenizer", tokenizer_tab.build),
    Tab("Demo", demo_tab.build, for_owner=True),
    Tab("Feedback", FeedbackTab, for_owner=True, exists=lambda settings: settings.feedback),
)


def build_tabs(service: Service, page_load: PageLoad) -> None:
    """All are built, since who opens the page decides which are shown, and the owner may preview any.

    Only the first starts visible: when the page opens, gradio can show a tab but not hide one.
    """
    places = {name: place for place, name in enumerate(service.settings.tabs)}
    built = (tab for tab in TABS if tab.exists(service.settings))
    ordered = sorted(built, key=lambda tab: places.get(tab.name, len(places)))
    with gr.Tabs(elem_id="tabs") as tabs:
        for tab in ordered:
            with gr.Tab(tab.label, id=tab.name, elem_id=f"{tab.name}-tab", visible=tab is ordered[0]) as shown:
                if not (tab.for_owner or tab.name == "chat"):
                    page_load.update(html_view(elem_id=f"{tab.name}-intro"), partial(_intro, service, tab))
                tab.build(service, page_load)
            page_load.update(shown, partial(_visibility, service, tab))
    page_load.update(tabs, partial(_selection, service))


def _visibility(service: Service, tab: Tab, caller: Caller) -> dict[str, Any]:
    return {"visible": caller.owner if tab.for_owner else tab.name in service.catalog.tabs(caller)}


def _intro(service: Service, tab: Tab, caller: Caller) -> dict[str, Any]:
    """An empty chat tells what the demo is. One that opens on another tab tells it there."""
    demo = service.demo.shown_to(caller)
    return {"value": render("demo/intro.html", demo=demo)} if demo.tabs[:1] == (tab.name,) else {}


def _selection(service: Service, caller: Caller) -> dict[str, Any]:
    return {"selected": service.catalog.tabs(caller)[0]} if service.demo.is_preview(caller) else {}
