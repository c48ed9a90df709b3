"""All that the server holds for one open page."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import cast

from hub.chats import Conversation, Setup
from hub.core.errors import InvalidRequest
from hub.core.events import Notice, Progress, Prompted
from hub.core.info import ModelInfo
from hub.core.options import Quant
from hub.core.settings import Settings
from hub.media import ReadOptions
from hub.service import Caller, ModelSpec, ModelStatus, Service
from hub.ui.chat.draft import Draft
from hub.ui.chat.examples import Examples
from hub.ui.chat.form import read_options, read_setup
from hub.ui.chat.listener import Listener
from hub.ui.chat.previews import Previews
from hub.ui.chat.tray import Tray


class Session:
    """One caller's view of one chat. Several actions may run at once, such as an answer and its Stop.

    Attributes:
        spec: The model in the picker.
        query: What the list of chats is narrowed to.
        first_listed: The place in that list at which its page begins.
        undone: The question that Undo last took back, while it can be redone.
        problem: Why the last action was refused.
        progress: What the answer under way is waiting for.
        cost: What the message being written would cost, or why it could not be sent.
        sending: Held while a message's files are read and it joins the chat.
        stop: Set to end the answer under way.
        read_ahead: What the model was last told to start on.
        watched: What was under way when the browser last asked.
    """

    def __init__(self, service: Service, caller: Caller, examples: Examples, upload_folder: Path) -> None:
        self.service = service
        self.caller = caller
        self.examples = examples
        self.chat = Conversation()
        self.spec: ModelSpec = service.catalog.models(caller)[0].spec
        self.tray = Tray(service, caller, upload_folder)
        self.listener = Listener(service, caller)
        self.previews = Previews()
        self.query = ""
        self.first_listed = 0
        self.undone: str | None = None
        self.problem = ""
        self.progress: Progress | None = None
        self.cost: Prompted | Notice | str | None = None
        self.sending = threading.Lock()
        self.stop = threading.Event()
        self.read_ahead: object = None
        self.watched: object = None
        self._infos: dict[str, ModelInfo] = {}

    @property
    def model(self) -> ModelStatus:
        status = self.service.catalog.model(self.caller, self.spec)
        if status.info:
            self._infos[self.spec.name] = status.info
        return status

    @property
    def info(self) -> ModelInfo | None:
        return self.model.info or self.info_of(self.spec.name)

    @property
    def vision(self) -> bool:
        """Pictures are welcome until the model is known to refuse them."""
        return self.info is None or self.info.vision

    @property
    def answering(self) -> bool:
        answer = self.chat.nodes[self.chat.current].answer if self.chat.current else None
        return answer is not None and answer.state == "streaming"

    @property
    def redoable(self) -> str | None:
        """After a restart too, the chat itself knows what was taken off its end."""
        return self.undone if self.undone in self.chat.nodes else self.chat.hidden()

    @property
    def demo(self) -> Settings:
        return self.service.demo.shown_to(self.caller)

    @property
    def default_reading(self) -> ReadOptions:
        return self.service.limits.default_reading(self.caller)

    @property
    def choice(self) -> dict[str, str]:
        """What the picker should show."""
        return {"model": self.spec.name, "quant": self.spec.options.quant}

    def require_quiet(self) -> None:
        if self.answering:
            raise InvalidRequest("An answer is being written. Wait for it, or press Stop.")

    def info_of(self, model: str) -> ModelInfo | None:
        """What a model declared, if it has been loaded while this page was open."""
        return self._infos.get(model)

    def choose(self, name: str, quant: str) -> None:
        """Make a model the session's own, if the caller may use it. Nothing is loaded."""
        if not name.strip():
            raise InvalidRequest("No model is chosen. Pick one at the top, or type its name there.")
        self.spec = self.service.catalog.model(self.caller, self.service.spec(name, cast(Quant, quant))).spec

    def setup(self, draft: Draft) -> Setup:
        """The model and the checked settings that the page shows."""
        self.choose(draft.model, draft.quant)
        return read_setup(draft.settings, self.spec, self.info)

    def reading(self, draft: Draft) -> ReadOptions:
        return read_options(draft.settings, self.default_reading)

    def show(self, chat: Conversation) -> None:
        """Turn to another chat, ending any answer in this one."""
        if chat is not self.chat:
            self.stop.set()
            self.chat, self.previews, self.cost, self.undone = chat, Previews(), None, None
