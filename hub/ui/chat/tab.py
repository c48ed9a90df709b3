"""The tab's components, and the listeners that join the browser's actions to their functions."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import Any

import gradio as gr

from hub.core.errors import LenshubError
from hub.service import Caller, Service
from hub.ui import compat
from hub.ui.chat import inspection, links, messaging, picking, saved
from hub.ui.chat.draft import Change, Draft, Region
from hub.ui.chat.examples import Examples
from hub.ui.chat.screen import Report
from hub.ui.chat.session import Session
from hub.ui.controls import ModelPicker, html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.theme import static_text
from hub.ui.views import render

Action = Callable[[Session, Draft], Iterator[Change]]
Sessions = dict[Caller, Session]
Outputs = dict[Any, Any]

ACTIONS: tuple[Action, ...] = (
    *(
        messaging.prepare,
        messaging.detach,
        messaging.send,
        messaging.example,
        messaging.stop,
        messaging.retry,
        messaging.edit,
    ),
    *(messaging.results, messaging.undo, messaging.version, picking.pick, picking.use, inspection.inspect, links.link),
    *(saved.arrive, saved.start, saved.reopen, saved.search, saved.rename, saved.delete, saved.restore, saved.export),
)
# These follow typing: only the latest matters, and they leave a refusal on show.
BACKGROUND = (messaging.prepare, saved.search)
SET_THE_PICKER = (picking.use, saved.arrive, saved.reopen, saved.restore)

_DELIVER = (
    'watch("value", () => element.dispatchEvent(new CustomEvent("report", {bubbles: true, detail: props.value})))'
)
_PICKED = '() => { document.querySelector("#chat").dispatchEvent(new Event("picked")) }'
_SCRIPTS = ("copy.js", "camera.js", "chat-files.js", "chat-settings.js", "chat.js")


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
        # gradio gives each page its own copy. The caller is the key, so a page's id opens nothing for anyone else.
        self._sessions = gr.State({})
        with gr.Row(elem_id="chat"):
            with gr.Column(elem_id="history", scale=0, min_width=0):
                html_view(render("chat/history.html"))
                _region("chats")
            with gr.Column(elem_id="stage", min_width=0):
                self._stage(page)
            with gr.Column(elem_id="sidebar", scale=0, min_width=0):
                _region("settings")
            self._mailboxes = gr.Column(elem_id="mailboxes")

    def listen(self, action: Action) -> None:
        """Each action reports to a mailbox of its own: gradio spends 2 ms on every output, even one that is skipped."""
        with self._mailboxes:
            mailbox = html_view({}, html_template="", js_on_load=_DELIVER)
        picker = self.picker.inputs if action in SET_THE_PICKER else []

        def handle(sent: Any, model: Any, quant: Any, sessions: Sessions, request: gr.Request) -> Iterator[Outputs]:
            with showing_errors():
                draft = Draft.read(sent, model, quant)
            session = self._session(sessions, identify(self._service, request), draft)
            report = Report()
            with closing(perform(action, session, draft)) as changes:
                for change in changes:
                    report = report.after(change, session)
                    picked = zip(picker, (session.spec.name, session.spec.options.quant), strict=False)
                    # gradio frees a closed page's state only if it has been an output.
                    yield {mailbox: vars(report), self._sessions: sessions, **dict(picked if change.pick else ())}

        getattr(self._composer, action.__name__)(
            handle,
            inputs=[self._composer, *self.picker.inputs, self._sessions],
            outputs=[mailbox, self._sessions, *picker],
            api_name=f"chat_{action.__name__}",
            postprocess=False,
            show_progress="hidden",
            trigger_mode="always_last" if action in BACKGROUND else "multiple",
        )

    def _stage(self, page: gr.Blocks) -> None:
        with gr.Row(elem_id="toolbar"):
            html_view(render("chat/toolbar.html", side="left"), elem_id="toolbar-left")
            self.picker = ModelPicker(self._service, page, compact=True)
            html_view(render("chat/toolbar.html", side="right"), elem_id="toolbar-right")
        with gr.Column(elem_id="scroll"):
            _region("transcript")
            _region("live")
        with gr.Column(elem_id="compose", scale=0):
            _region("problem")
            with gr.Column(elem_id="box", scale=0):
                _region("tray")
                composer = render("chat/composer.html")
                self._composer = html_view({}, html_template=composer, js_on_load=static_text(*_SCRIPTS))
                _region("meter")
            _region("status")

    def _session(self, sessions: Sessions, caller: Caller, draft: Draft) -> Session:
        if caller in sessions:
            return sessions[caller]
        session = Session(self._service, caller, self._examples, compat.upload_folder())
        if draft.chat:
            # The server was restarted under an open page. If its chat is gone too, a new one begins.
            with suppress(LenshubError):
                session.show(self._service.chats.open(caller, draft.chat))
        return sessions.setdefault(caller, session)


def _region(name: Region) -> None:
    html_view(js_on_load=static_text("chat-region.js"), elem_id=name)
