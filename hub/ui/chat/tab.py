"""The tab's components, and the two ways in which the browser reaches an action: a call, or a stream."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any

import gradio as gr
from starlette.exceptions import HTTPException

from hub.core.errors import InvalidRequest, LenshubError
from hub.service import Caller, Service
from hub.ui import compat
from hub.ui.chat.actions import ANSWERS, BACKGROUND, BRIEF, LOADS, Actions, find_action, perform
from hub.ui.chat.draft import Draft, Region
from hub.ui.chat.examples import Examples
from hub.ui.chat.screen import Report
from hub.ui.chat.session import Session
from hub.ui.controls import ModelPicker, html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.theme import static_text
from hub.ui.views import render

_PARTS = ("files", "settings", "server", "transcript", "editor", "sheet")
_SCRIPTS = ("copy.js", "download.js", "camera.js", "player.js", *(f"chat-{part}.js" for part in _PARTS), "chat.js")
_READ_CHOICE = '() => { const { model, quant } = document.querySelector("#chat").choice; return [model, quant] }'


class ChatTab:
    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        self._examples = Examples(service.settings.examples)
        # gradio gives each page its own copy. The caller is the key, so a page's id opens nothing for anyone else.
        self._sessions = gr.State({})
        with gr.Row(elem_id="chat"):
            with gr.Column(elem_id="history", scale=0, min_width=0):
                html_view(render("chat/history.html"))
                _region("chats")
            with gr.Column(elem_id="stage", min_width=0):
                self._build_stage(page_load)
            with gr.Column(elem_id="sidebar", scale=0, min_width=0):
                _region("settings")

        # A load and an answer can stream at once, and on one component each would overwrite the other's reports.
        self._stream(self._composer.answer, ANSWERS, self._composer, "chat_answer")
        self._stream(self._composer.fetch_model, LOADS, self._toolbar, "chat_load")
        dropdowns = self._picker.inputs
        gr.on([dropdown.change for dropdown in dropdowns], inputs=dropdowns, js=_tell("shown"))
        gr.on([dropdown.input for dropdown in dropdowns], inputs=dropdowns, js=_tell("picked"))
        self._composer.show_choice(None, outputs=dropdowns, js=_READ_CHOICE)

    def _build_stage(self, page_load: PageLoad) -> None:
        with gr.Row(elem_id="toolbar"):
            html_view(render("chat/toolbar.html", side="left"), elem_id="toolbar-left")
            self._picker = ModelPicker(self._service, page_load, compact=True)
            self._toolbar = _reporting_view(render("chat/toolbar.html", side="right"), elem_id="toolbar-right")
        with gr.Column(elem_id="scroll"):
            _region("transcript")
            _region("live")
        with gr.Column(elem_id="compose", scale=0):
            _region("problem")
            with gr.Column(elem_id="box", scale=0):
                _region("tray")
                self._build_composer()
                _region("meter")
            _region("status")

    def _build_composer(self) -> None:
        def act(sent: Any, request: gr.Request) -> dict[str, Any]:
            try:
                reports = list(self._reports(BRIEF, sent, compat.listener_request(request)))
            except InvalidRequest as unreadable:
                raise HTTPException(400, str(unreadable)) from unreadable
            return reports[-1] if reports else vars(Report())

        self._composer = _reporting_view(
            render("chat/composer.html"),
            *_SCRIPTS,
            server_functions=[act],
            actions={"answers": list(ANSWERS), "loads": list(LOADS), "background": list(BACKGROUND)},
            choice={"model": self._picker.name.value or "", "quant": self._picker.quant.value},
        )

    def _stream(self, listen: Callable[..., object], actions: Actions, view: gr.HTML, api_name: str) -> None:
        """Through gradio's queue, which closes the stream with the page, and tells ZeroGPU whose quota to charge."""

        def stream(event: gr.EventData, request: gr.Request) -> Iterator[dict[str, Any]]:
            with showing_errors():
                yield from self._reports(actions, compat.event_payload(event), request)

        listen(
            stream, None, view, api_name=api_name, postprocess=False, show_progress="hidden", trigger_mode="multiple"
        )

    def _reports(self, actions: Actions, sent: Any, request: gr.Request) -> Iterator[dict[str, Any]]:
        draft = Draft.read(sent)
        action = find_action(actions, draft.action)
        session, report = self._session(request, draft), Report()
        with closing(perform(action, session, draft)) as changes:
            for change in changes:
                report = report.after(change, session, draft.shown)
                yield vars(report)

    def _session(self, request: gr.Request, draft: Draft) -> Session:
        sessions: dict[Caller, Session] = compat.state_value(request, self._sessions)
        caller = identify(self._service, request)
        if caller in sessions:
            return sessions[caller]
        demo = self._service.demo
        examples = Examples(demo.shown_to(caller).examples) if demo.is_preview(caller) else self._examples
        session = Session(self._service, caller, examples, compat.upload_folder())
        if draft.chat:
            # The server was restarted under an open page. If its chat is gone too, a new one begins.
            with suppress(LenshubError):
                session.show(self._service.chats.open(caller, draft.chat))
        return sessions.setdefault(caller, session)


def _region(name: Region) -> None:
    html_view(js_on_load=static_text("chat-region.js"), elem_id=name)


def _reporting_view(html: str, *scripts: str, **options: Any) -> gr.HTML:
    """Fixed HTML. Its value is free to carry a stream's reports, which it hands to `chat.js`."""
    return html_view({}, html_template=html, js_on_load=static_text("chat-reports.js", *scripts), **options)


def _tell(name: str) -> str:
    """A script that gives `chat.js` the picker's values."""
    event = f'new CustomEvent("{name}", {{ detail: {{ model, quant }} }})'
    return f'(model, quant) => {{ document.querySelector("#chat").dispatchEvent({event}) }}'
