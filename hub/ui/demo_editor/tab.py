"""The tab's one component, and its one call."""

import io
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from hub.core.errors import LenshubError
from hub.core.surrogates import mended
from hub.demos import keys
from hub.demos.bundle import demo_text
from hub.service import Caller, Service
from hub.service.access import require_owner
from hub.ui import compat
from hub.ui.chat.form import DIALS, KNOB
from hub.ui.controls import html_view
from hub.ui.demo_editor.editing import ACTIONS, Edit, Editing, take_chat
from hub.ui.demo_editor.files import DemoFiles
from hub.ui.demo_editor.form import DemoForm
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.pictures import picture_uri
from hub.ui.theme import static_text
from hub.ui.unfolding import short_description, thumbnail
from hub.ui.views import error_html, render


def build(service: Service, _page_load: PageLoad) -> None:
    def edit(sent: Any, request: gr.Request) -> dict[str, Any]:
        caller = identify(service, compat.listener_request(request))
        try:
            return perform(service, caller, Edit.model_validate(mended(sent)), compat.upload_folder())
        except ValidationError as error:
            raise HTTPException(400, "The page sent something that the server cannot read.") from error
        except LenshubError as refusal:
            return {"messages": error_html(str(refusal))}

    scripts = static_text("demo-preview.js", "demo-editor.js")
    html_view(render("demo/editor.html"), js_on_load=scripts, server_functions=[edit])


def perform(service: Service, caller: Caller, edit: Edit, upload_folder: Path) -> dict[str, Any]:
    """The form after an action, as values and as HTML, with the file that it spells or what is wrong with it.

    An action that is not one of `ACTIONS` only has the form drawn and checked.
    """
    require_owner(caller, "write a demo file")
    form = edit.form or DemoForm.of(service.settings)
    editing = Editing(service, caller, DemoFiles(service.settings), upload_folder, edit, form)
    result, problem = {}, ""
    try:
        if edit.form is None:
            take_chat(editing)
        if action := ACTIONS.get(edit.action):
            action(editing)
        demo = editing.demo()
        picture = picture_uri(Image.open(io.BytesIO(thumbnail(demo))))
        texts = {"text": demo_text(demo), "line": short_description(demo)}
        result["file"] = render("demo/file.html", demo=demo, picture=picture, zipped=bool(form.files), **texts)
    except LenshubError as refusal:
        problem = str(refusal)
    knobs = [name for name in form.settings if name.startswith(KNOB)]
    return result | {
        "values": form.model_dump(),
        "form": render("demo/form.html", form=form, keys=keys, dials=DIALS, knobs=knobs, path=Path),
        "messages": render("demo/messages.html", notices=editing.notices, problem=problem),
        "signals": editing.signals,
    }
