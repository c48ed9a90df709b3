"""What the buttons of the Demo tab do."""

import base64
import io
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from hub.core.errors import InvalidRequest
from hub.core.messages import File
from hub.core.settings import Settings
from hub.demos.answering import SETTINGS
from hub.demos.bundle import DEMO_FILE, bundle
from hub.service import Caller, Service
from hub.ui.chat.examples import Examples
from hub.ui.chat.form import KNOB
from hub.ui.demo_editor.files import DemoFiles
from hub.ui.demo_editor.form import DemoForm, ExampleRow
from hub.ui.theme import theme_of
from hub.ui.uploads import uploaded_file

_NOT_CARRIED = {"tools": "tools", "schema": "a JSON schema", "pages": "a page range", "start": "a time range"}


class ChatOnShow(BaseModel):
    """The Chat tab's picker, sidebar and chat."""

    model: str = ""
    quant: str = "none"
    settings: dict[str, str] = {}
    id: str = ""


class Edit(BaseModel):
    """What the browser sends. It holds the form between calls, and has none when the tab is first opened."""

    action: str
    form: DemoForm | None = None
    chat: ChatOnShow = ChatOnShow()
    target: str = ""
    upload: str = ""


@dataclass
class Editing:
    """One action. It changes `form`, and may leave `notices` for the owner and `signals` for the browser."""

    service: Service
    caller: Caller
    files: DemoFiles
    upload_folder: Path
    edit: Edit
    form: DemoForm
    notices: list[str] = field(default_factory=list)
    signals: dict[str, Any] = field(default_factory=dict)

    def demo(self) -> Settings:
        self.files.check(self.form.files)
        return self.form.read()


def take_chat(editing: Editing) -> None:
    """The model on show becomes the first, and whatever is set in the sidebar becomes a default."""
    service, chat, form = editing.service, editing.edit.chat, editing.form
    if chat.model:
        name = service.access.resolve(editing.caller, service.spec(chat.model)).name
        # One that the owner started with, and then switched from, is not wanted beside it.
        switched = editing.edit.form is None and len(service.settings.models) == 1
        others = [] if switched else form.models.splitlines()
        form.models = "\n".join(dict.fromkeys([name, *others]))
    form.system_prompt = chat.settings.get("system", form.system_prompt)
    chosen = {name: text for name, text in chat.settings.items() if text.strip() not in ("", "auto")}
    form.settings |= {name: text for name, text in chosen.items() if name in SETTINGS or name.startswith(KNOB)}
    if left := [words for name, words in _NOT_CARRIED.items() if name in chosen]:
        editing.notices.append(f"A demo file does not hold {' or '.join(left)}.")
    if chat.quant != "none":
        editing.notices.append(f"A demo file does not hold the precision. Start it with --quant {chat.quant}.")


def take_question(editing: Editing) -> None:
    """The first question of the chat on show becomes an example."""
    chat_id = editing.edit.chat.id
    if not (messages := editing.service.chats.open(editing.caller, chat_id).messages if chat_id else ()):
        raise InvalidRequest("The Chat tab shows no question. Ask one there first.")
    row = ExampleRow(prompt=messages[0].text)
    for part in (part for part in messages[0].parts if isinstance(part, File)):
        if file := editing.files.keep_part(part):
            row.files.append(file)
        else:
            editing.notices.append(f"A chat does not keep the file {part.name}. Attach it to the example here.")
    editing.form.examples.append(row)


def add_example(editing: Editing) -> None:
    editing.form.examples.append(ExampleRow())


def attach(editing: Editing) -> None:
    """The target is `logo`, `thumbnail`, or an example's place."""
    upload, target = uploaded_file(editing.upload_folder, editing.edit.upload, "The file"), editing.edit.target
    file = editing.files.keep(upload.name, upload.read_bytes())
    if target in ("logo", "thumbnail"):
        setattr(editing.form, target, file)
        return
    if not (target.isdecimal() and int(target) < len(editing.form.examples)):
        raise InvalidRequest("That example is no longer here. Add it again.")
    row = editing.form.examples[int(target)]
    row.files, row.answer, row.model = [*row.files, file], "", ""


def preview(editing: Editing) -> None:
    editing.service.demo.preview(editing.caller, _startable(editing.demo()))
    editing.signals["preview"] = True


def download(editing: Editing) -> None:
    """The file alone, or a zip if it names others."""
    files, name = bundle(_startable(editing.demo())), DEMO_FILE
    content = files[DEMO_FILE]
    if len(files) > 1:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for place, data in files.items():
                archive.writestr(place, data)
        name, content = "demo.zip", packed.getvalue()
    editing.signals["download"] = {"name": name, "content": base64.b64encode(content).decode()}


def _startable(demo: Settings) -> Settings:
    """Too slow to try after each key."""
    theme_of(demo)
    Examples(demo.examples)
    return demo


ACTIONS: Mapping[str, Callable[[Editing], None]] = {
    action.__name__: action for action in (take_chat, take_question, add_example, attach, preview, download)
}
