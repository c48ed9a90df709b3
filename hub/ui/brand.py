"""The bar at the top of the page."""

from functools import partial

from hub.service import Service
from hub.ui.controls import html_view
from hub.ui.page_load import PageLoad
from hub.ui.theme import static_text
from hub.ui.views import render


def build_brand(service: Service, page_load: PageLoad) -> None:
    brand = partial(render, "brand.html", title=service.settings.title)
    bar = html_view(brand(user=None), elem_id="brand", js_on_load=static_text("copy.js", "frame.js"))
    if service.settings.auth:
        page_load.update(bar, lambda caller: {"value": brand(user=caller.user)})
