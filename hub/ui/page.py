"""The frame of the page."""

import gradio as gr

from hub.service import Service
from hub.ui import compat
from hub.ui.brand import build_brand
from hub.ui.endpoints import ENDPOINTS, add_endpoints
from hub.ui.page_load import PageLoad
from hub.ui.published import build_published
from hub.ui.tabs import build_tabs


def build_page(service: Service) -> gr.Blocks:
    """The whole page, to be launched with `launch_options`."""
    title = service.settings.title
    with gr.Blocks(title=title, analytics_enabled=False, fill_width=True) as page:
        add_endpoints(service)  # First, so that no listener of the page takes one's name.
        with gr.Column(elem_id="app"):
            page_load = PageLoad()
            build_brand(service, page_load)
            build_tabs(service, page_load)
            build_published(service)
            page_load.listen(service, page)
    compat.list_only(page, [endpoint.__name__ for endpoint in ENDPOINTS])
    return page
