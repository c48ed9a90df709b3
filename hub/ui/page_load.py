"""What differs from caller to caller in a page that is built once."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from hub.service import Caller, Service
from hub.ui.identity import identify


class PageLoad:
    """Gathers every tab's updates into one call, made when the page opens and around gradio's queue."""

    def __init__(self) -> None:
        self._properties: dict[Any, Callable[[Caller], dict[str, Any]]] = {}

    def update(self, component: Any, properties: Callable[[Caller], dict[str, Any]]) -> None:
        """Give a component these properties, for whoever opens the page."""
        self._properties[component] = properties

    def listen(self, service: Service, page: gr.Blocks) -> None:
        """Call it last, inside the page's `with` block."""

        def page_load(request: gr.Request) -> dict[Any, Any]:
            caller = identify(service, request)
            return {component: gr.update(**properties(caller)) for component, properties in self._properties.items()}

        page.load(page_load, outputs=list(self._properties), queue=False, show_progress="hidden")
