"""The tab's components, and the listeners that join the browser's actions to their functions."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from hub.errors import LenshubError
from hub.service import Caller, Service
from hub.ui.chat import inspection, links, picking, saved, talking
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.examples import Examples
from hub.ui.chat.screen import draw
from hub.ui.chat.session import Session
from hub.ui.controls import ModelPicker, html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.theme import static_text
from hub.ui.views import render

Action = Callable[[Session, Draft], Iterator[Change]]

ACTIONS: tuple[Action, ...] = (
    *(talking.prepare, talking.detach, talking.send, talking.example, talking.stop, talking.retry, talking.edit),
    *(talking.results, talking.undo, talking.version, picking.pick, picking.use, inspection.inspect, links.link),
    *(saved.arrive, saved.start, saved.reopen, saved.search, saved.rename, saved.delete, saved.restore, saved.export),
)
# These follow typing: only the latest matters, and they leave a refusal on show.
BACKGROUND = (talking.prepare, saved.search)

_SIGNAL = 'watch("value", () => element.dispatchEvent(new CustomEvent("signal", {bubbles: true, detail: props.value})))'
_PICKED = '() => { document.querySelector("#chat").dispatchEvent(new Event("picked")) }'


def build(service: Service, page: gr.Blocks) -> None:
    tab = _Tab(service, page)
    for action in ACTIONS:
        tab.listen(action)
    gr.on([dropdown.input for dropdown in tab.picker.inputs], js=_PICKED)


def perform(action: Action, session: Session, draft: Draft) -> Generator[Change, None, None]:
    """Run an action. A refusal is shown above the message box, and changes nothing else."""
    if action not in BACKGROUND:
        session.problem = ""
    try:
        yield from action(session, draft)
    except LenshubError as refusal:
        session.problem = str(refusal)
        yield Change(signal={"refused": True})


class _Tab:
    def __init__(self, service: Service, page: gr.Blocks) -> None:
        self._service = service
        self._examples = Examples(service.settings.examples)
        self._regions: dict[str, gr.HTML] = {}
        # gradio gives each page its own copy. The caller is the key, so a page's id opens nothing for anyone else.
        self._sessions = gr.State({})
        with gr.Row(elem_id="chat"):
            with gr.Column(elem_id="history", scale=0, min_width=0):
                html_view(render("chat/history.html"))
                self._region("chats")
            with gr.Column(elem_id="stage", min_width=0):
                self._stage(page)
            with gr.Column(elem_id="sidebar", scale=0, min_width=0):
                self._region("settings")

    def listen(self, action: Action) -> None:
        def handle(
            sent: Any, model: Any, quant: Any, sessions: dict[Caller, Session], request: gr.Request
        ) -> Iterator[dict[Any, Any]]:
            with showing_errors():
                draft = Draft.read(sent, model, quant)
            session = self._session(sessions, identify(self._service, request), draft)
            with closing(perform(action, session, draft)) as changes:
                for change in changes:
                    # gradio frees a closed page's state only if it has been an output.
                    yield {self._sessions: sessions, **self._outputs(session, change)}

        getattr(self._composer, action.__name__)(
            handle,
            inputs=[self._composer, *self.picker.inputs, self._sessions],
            outputs=[*self._regions.values(), self._signal, *self.picker.inputs, self._sessions],
            api_name=f"chat_{action.__name__}",
            show_progress="hidden",
            trigger_mode="always_last" if action in BACKGROUND else "multiple",
        )

    def _stage(self, page: gr.Blocks) -> None:
        with gr.Row(elem_id="toolbar"):
            html_view(render("chat/toolbar.html", side="left"), elem_id="toolbar-left")
            self.picker = ModelPicker(self._service, page, compact=True)
            html_view(render("chat/toolbar.html", side="right"), elem_id="toolbar-right")
        with gr.Column(elem_id="scroll"):
            self._region("transcript")
            self._region("live")
        with gr.Column(elem_id="compose", scale=0):
            self._region("problem")
            with gr.Column(elem_id="box", scale=0):
                self._region("tray")
                scripts = static_text("copy.js", "camera.js", "chat-files.js", "chat-settings.js", "chat.js")
                self._composer = html_view({}, html_template=render("chat/composer.html"), js_on_load=scripts)
                self._region("meter")
            self._region("status")
        self._signal = html_view({}, html_template="", js_on_load=_SIGNAL, elem_id="signal")

    def _region(self, name: str) -> None:
        self._regions[name] = html_view(
            {"stamp": 0, "html": ""},
            html_template="${value.html}",
            js_on_load=static_text("chat-region.js"),
            elem_id=name,
        )

    def _session(self, sessions: dict[Caller, Session], caller: Caller, draft: Draft) -> Session:
        if caller in sessions:
            return sessions[caller]
        session = Session(self._service, caller, self._examples, Path(get_upload_folder()))
        if draft.chat:
            # The server was restarted under an open page. If its chat is gone too, a new one begins.
            with suppress(LenshubError):
                session.show(self._service.chats.open(caller, draft.chat))
        return sessions.setdefault(caller, session)

    def _outputs(self, session: Session, change: Change) -> dict[Any, Any]:
        stamp = time.time()
        outputs: dict[Any, Any] = {
            self._regions[name]: {"stamp": stamp, "html": str(draw(session, name))} for name in change.regions
        }
        if change.signal:
            outputs[self._signal] = {**change.signal, "stamp": stamp}
        if change.pick:
            outputs |= {self.picker.name: session.spec.name, self.picker.quant: session.spec.options.quant}
        return outputs
