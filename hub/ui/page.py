"""The frame of the page."""

from collections.abc import Callable

import gradio as gr

from hub.service import Service
from hub.ui import compat
from hub.ui.brand import build_brand
from hub.ui.endpoints import ENDPOINTS, add_endpoints
from hub.ui.page_load import PageLoad
from hub.ui.published import build_published
from hub.ui.sign_in import build_sign_in
from hub.ui.tabs import build_tabs
from hub.ui.theme import page_head


def build_page(service: Service, blocks: Callable[..., gr.Blocks] = compat.PageBlocks) -> gr.Blocks:
    """The whole page, to be launched with `launch_options`."""
    title = service.settings.title
    with blocks(title=title, analytics_enabled=False, fill_width=True) as page:
        add_endpoints(service)  # First, so that no listener of the page takes one's name.
        with gr.Column(elem_id="app"):
            # A component carries the styles, since Blocks that are mounted or rendered lose those of `launch`.
            gr.HTML(head=page_head(), js_on_load=None, elem_classes="unseen")
            page_load = PageLoad()
            build_brand(service, page_load)
            build_tabs(service, page_load)
            build_published(service)
            build_sign_in(service, page_load)
            page_load.listen(service, page)
    compat.list_only(page, [endpoint.__name__ for endpoint in ENDPOINTS])
    compat.lift_concurrency_limits(page)
    return page
