"""The Live tab: a standing question about a camera or a screen, answered for one frame after another."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import gradio as gr
from pydantic import BaseModel, ValidationError

from hub.core.errors import Busy, InvalidRequest, LenshubError
from hub.core.events import Finished, Progress, Prompted, TextDelta
from hub.core.messages import Image, Message
from hub.core.options import Quant
from hub.core.pacing import Pace
from hub.core.request import Request, Sampling
from hub.core.surrogates import mended
from hub.media.addresses import read_base64
from hub.media.changes import Thumbnail, change, thumbnail
from hub.output.boxes import find_boxes
from hub.service import Caller, ModelSpec, Service
from hub.ui import compat
from hub.ui.controls import ModelPicker, html_view, keep_as_draft
from hub.ui.following import REDRAW_SECONDS
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.tab_jobs import STARTING
from hub.ui.theme import static_text
from hub.ui.views import render
from hub.ui.wording import describe_progress

QUESTION = "What do you see? Answer in one sentence."
ANSWER_TOKENS = 100

Report = dict[str, Any]
"""All that is known of one frame's answer. Its last has `done`, and may have `same`, `error` or `pause` in seconds."""


class Moment(BaseModel):
    """A JPEG in base64. `fresh` asks for an answer even if nothing has changed."""

    id: int
    picture: str
    fresh: bool = False


@dataclass(frozen=True)
class _Answered:
    asked: tuple[ModelSpec, str]
    picture: Thumbnail


class LiveTab:
    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        self._last = gr.State({})
        with gr.Row(elem_id="live-form"):
            question = gr.Textbox(QUESTION, label="Standing question", max_lines=1, min_width=300, interactive=True)
            with gr.Column(min_width=300):
                picker = ModelPicker(service, page_load, vision=True)
        view = html_view({}, html_template=render("live.html"), js_on_load=static_text("camera.js", "live.js"))
        keep_as_draft("live", question, *picker.inputs)
        view.look(self._look, [question, *picker.inputs], view, api_name="live_look", **STARTING)

    def _look(
        self, event: gr.EventData, request: gr.Request, question: str, model: str | None, quant: Quant
    ) -> Iterator[Report]:
        try:
            moment = Moment.model_validate(compat.event_payload(event))
        except ValidationError as error:
            raise gr.Error("The page sent something that the server cannot read.", print_exception=False) from error
        caller, last = identify(self._service, request), compat.state_value(request, self._last)
        report: Report = {"id": moment.id, "question": mended(question or "").strip() or QUESTION, "text": ""}
        try:
            spec, picture = self._service.spec(model or "", quant), self._read(caller, moment)
            now, before = _Answered((spec, report["question"]), thumbnail(picture.pixels)), last.get(caller)
            if before and not moment.fresh and before.asked == now.asked and not change(before.picture, now.picture):
                report["same"] = True
            else:
                yield from self._answer(caller, spec, picture, report)
                last[caller] = now
        except Busy as busy:
            report |= {"status": str(busy), "pause": busy.retry_after}
        except LenshubError as refusal:
            report["error"] = str(refusal)
        yield report | {"done": True}

    def _read(self, caller: Caller, moment: Moment) -> Image:
        picture, *_ = self._service.files.read_file(
            caller, read_base64(moment.picture.encode(), "the frame"), "the frame"
        )
        if not isinstance(picture, Image):
            raise InvalidRequest("The page sent a frame that is no picture. Reload the page.")
        return picture

    def _answer(self, caller: Caller, spec: ModelSpec, picture: Image, report: Report) -> Iterator[Report]:
        """Fills in the report, and yields copies of it."""
        info = self._service.catalog.info(caller, spec)
        request = Request(
            (Message.of("user", picture, report["question"]),),
            Sampling(temperature=0, max_tokens=ANSWER_TOKENS),
            thinking=False if info is None or info.thinking_switch else None,
            inspect=True,
        )
        pace, size = Pace(REDRAW_SECONDS), picture.pixels.size
        with closing(self._service.generate(caller, spec, request, yielding=True)) as events:
            for event in events:
                match event:
                    case Prompted(media=[seen]):
                        size = seen.size
                    case TextDelta():
                        report["text"] += event.text
                    case Finished(reason="length"):
                        report["text"] += "…"
                waiting = isinstance(event, Progress) and event.stage in ("download", "load", "queue")
                if pace.due(event) and (waiting or report["text"]):
                    yield report | {
                        "status": describe_progress(event) if isinstance(event, Progress) and waiting else ""
                    }
        if info := self._service.catalog.info(caller, spec):
            report["boxes"] = [asdict(box) for box in find_boxes(report["text"], info.box_scale, size)]
