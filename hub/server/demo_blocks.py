"""The page as Blocks that somebody's program launches, mounts, or renders inside its own."""

from functools import partial
from typing import Any, Self

import gradio as gr
from starlette.concurrency import run_in_threadpool

from hub.core.errors import InvalidRequest
from hub.core.settings import Settings, is_loopback
from hub.server.options import app_parts, configure_queue, server_options
from hub.server.tool_calls import guard_tool_calls
from hub.server.uploads import SWEEP_SECONDS
from hub.service import Service
from hub.ui import compat
from hub.ui.controls import html_view
from hub.ui.page import build_page
from hub.ui.theme import static_text

GUEST = "lenshub-guest"
NOTEBOOK_HEIGHT = 720


class DemoBlocks(compat.PageBlocks):
    """Launched or mounted, its app is all ours and gets the gate. Inside other Blocks, the service alone decides."""

    def __init__(self, service: Service, **options: Any) -> None:
        super().__init__(delete_cache=(SWEEP_SECONDS, 60 * service.settings.keep_uploads_minutes), **options)
        self._service = service
        self._started = False
        self._host: gr.Blocks | None = None
        compat.on_startup(self, self._start)

    @classmethod
    def of(cls, service: Service) -> gr.Blocks:
        """Like any of gradio's own, it takes its place at once if it is made inside other Blocks."""
        with compat.outside_any_blocks():
            page = build_page(service, partial(cls, service))
            configure_queue(page, service.settings)
        return page.render()

    def launch(self, inline: bool | None = None, *arguments: Any, **options: Any) -> Any:
        """As gradio's, with other defaults."""
        settings = self._service.settings
        inline = compat.in_notebook() if inline is None else inline
        if not settings.public:
            options = _on_loopback(options)
        app_kwargs = dict(options.pop("app_kwargs", None) or {})
        for name, parts in app_parts(self._service, in_notebook=inline).items():
            app_kwargs[name] = [*app_kwargs.get(name, ()), *parts]
        defaults = {**server_options(settings), "height": NOTEBOOK_HEIGHT, "app_kwargs": app_kwargs}
        return super().launch(inline, *arguments, **defaults | options)

    def render(self) -> Self:
        host = compat.enclosing_blocks()
        if host is None or host is self._host:
            return self
        if compat.has_element(host, GUEST):
            raise InvalidRequest("A page takes one demo. Give it all the models, or give each demo a page of its own.")
        self._host = host
        with gr.Column(elem_id=GUEST):
            html_view(head=f"<script>{static_text('guest.js')}</script>", elem_id="lenshub-cookie")
            super().render()
        return self

    def close(self, verbose: bool = True) -> None:
        """Stop serving, and give the models' memory back. They load again if it is launched again."""
        super().close(verbose)
        if self._service.runner.threaded:  # On ZeroGPU they could not.
            self._service.unload_idle()

    async def _start(self) -> None:
        await guard_tool_calls(self)
        for app in compat.mounted_apps(self):
            compat.refit_mounted(app, app_parts(self._service), server_options(self._service.settings))
        if not self._started:
            self._started = True
            await run_in_threadpool(self._service.start)


def _on_loopback(options: dict[str, Any]) -> dict[str, Any]:
    """Left open, gradio takes these two from the environment, and shares by itself in a hosted notebook."""
    host = options.get("server_name") or Settings.host
    if options.get("share") or not is_loopback(host):
        raise InvalidRequest(
            "With public=False everyone is the owner, so strangers must not reach the app. "
            "Leave it out, and name the owner with auth=[(user, password)]."
        )
    return options | {"share": False, "server_name": host}
