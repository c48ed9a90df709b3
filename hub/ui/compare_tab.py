"""The Compare tab: one conversation with two models, or with one model at two precisions or detail levels."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import gradio as gr
from markupsafe import Markup

from hub.chats import Setup
from hub.core.errors import InvalidRequest
from hub.core.messages import Detail, Message
from hub.core.request import Sampling
from hub.service import Caller, ModelSpec, Service
from hub.ui import compat
from hub.ui.chat.form import under_labels
from hub.ui.comparison import Round, Side
from hub.ui.controls import ModelPicker, html_view, keep_as_draft, showing_errors
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.saved_comparisons import Pair, comparison_id, latest, new_pair, open_pair, rounds_of
from hub.ui.surrogates import mended
from hub.ui.theme import static_text
from hub.ui.views import message_html, render

Values = dict[Any, Any]

_DETAILS = [(f"{detail.capitalize()} detail", detail) for detail in get_args(Detail)]
_LONGEST_PASTE = 10**7  # Past this length, gradio turns pasted text into a file.


@dataclass
class Comparison:
    """What one page has said so far. `shown` is its earlier turns, as HTML."""

    chats: Pair = field(default_factory=new_pair)
    shown: Markup = field(default_factory=Markup)
    running: Round | None = None


class CompareTab:
    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        with gr.Row(elem_id="compare-sides"):
            self._choices = [self._build_side(page_load, position) for position in range(2)]
        with gr.Accordion("Settings for both", open=False):
            self._system = gr.Textbox(service.settings.system_prompt, label="System prompt", max_lines=6)
            with gr.Row():
                self._temperature = gr.Slider(0, 2, 0, step=0.05, label="Temperature")
                self._max_tokens = gr.Number(512, label="Token limit", precision=0)
                self._in_turn = gr.Checkbox(label="One at a time", info="Each has the machine to itself.")
        self._history = html_view(
            render("compare/welcome.html", earlier=()),
            elem_id="compare-history",
            js_on_load=static_text("compare-saved.js"),
        )
        self._live = html_view(elem_id="compare-live", js_on_load=static_text("compare.js"))
        with gr.Row(elem_id="compare-composer"):
            self._box = gr.MultimodalTextbox(
                label="Message to both",
                placeholder="Ask both…",
                container=False,
                file_count="multiple",
                max_plain_text_length=_LONGEST_PASTE,
                min_width=0,
            )
            clear = gr.Button("Clear", size="md", scale=0, min_width=64)
        self._state = gr.State()

        settings = [self._system, self._temperature, self._max_tokens, self._in_turn]
        typed = [self._box, *settings, *(control for side in self._choices for control in side)]
        keep_as_draft("compare", *typed)
        inputs = {self._state, *typed}
        views = [self._history, self._live]
        quiet: dict[str, Any] = {"show_progress": "hidden"}
        self._box.submit(self._send, inputs, [*views, self._box, self._state], api_name="compare_send", **quiet)
        self._box.stop(_stop, self._state, api_name="compare_stop", **quiet)
        clear.click(self._clear, self._state, [self._state, *views], api_name="compare_clear", **quiet)
        self._history.reopen(self._reopen, self._state, [self._state, *views], api_name="compare_reopen", **quiet)

    def _build_side(self, page_load: PageLoad, position: int) -> list[gr.Dropdown]:
        """The second side starts on the second named model, if there is one."""
        named, letter = list(self._service.access.named), "AB"[position]
        with gr.Row(elem_id=f"compare-{letter.lower()}"):
            picker = ModelPicker(self._service, page_load, f"Model {letter}", compact=True)
            picker.name.value = named[position] if position < len(named) else picker.name.value
            detail = gr.Dropdown(_DETAILS, value="auto", label="Detail", filterable=False, container=False)
        return [*picker.inputs, detail]

    def _send(self, values: Values, request: gr.Request) -> Iterator[Values]:
        comparison: Comparison = values[self._state] or Comparison()
        with showing_errors():
            turn = self._prepare(comparison, identify(self._service, request), values)
        asked = (comparison.shown or _marker(comparison)) + message_html(turn.question)
        comparison.running = turn
        try:
            yield {
                self._history: asked,
                self._live: _answers_html(turn),
                self._box: _box(answering=True, value=None),
                self._state: comparison,  # gradio frees a closed page's state only if it has been an output.
            }
            with closing(turn.run(in_turn=values[self._in_turn])) as updates:
                for _ in updates:
                    yield {self._live: _answers_html(turn)}
        finally:
            comparison.running = None
        if any(side.spoke for side in turn.sides):
            comparison.shown = asked + _answers_html(turn)
            yield {self._history: comparison.shown, self._live: "", self._box: _box(answering=False)}
        else:
            # Neither took the message, so it goes back to the box.
            back = _box(answering=False, value=mended(values[self._box]))
            yield {self._history: comparison.shown, self._live: _answers_html(turn), self._box: back}

    def _prepare(self, comparison: Comparison, caller: Caller, values: Values) -> Round:
        _require_quiet(comparison)
        with under_labels():
            sampling = Sampling(temperature=values[self._temperature], max_tokens=values[self._max_tokens])
        system, sides = mended(values[self._system] or ""), []
        for chat, controls in zip(comparison.chats, self._choices, strict=True):
            name, quant, detail = (values[control] for control in controls)
            if not (name or "").strip():
                raise InvalidRequest("Choose a model for each side.")
            spec = self._service.spec(name, quant)
            setup = Setup(model=spec.name, quant=quant, system=system, sampling=sampling, detail=detail)
            sides.append(Side(chat, spec, setup))
        question = self._read_question(caller, values[self._box], [side.spec for side in sides])
        return Round(self._service, caller, question, sides)

    def _clear(self, comparison: Comparison | None, request: gr.Request) -> tuple[Comparison, Markup, str]:
        return self._turn_to(comparison, identify(self._service, request), "")

    def _reopen(
        self, comparison: Comparison | None, event: gr.EventData, request: gr.Request
    ) -> tuple[Comparison, Markup, str]:
        sent = compat.event_payload(event)
        wanted = str(sent.get("id", "")) if isinstance(sent, dict) else ""
        return self._turn_to(comparison, identify(self._service, request), mended(wanted))

    def _turn_to(self, before: Comparison | None, caller: Caller, wanted: str) -> tuple[Comparison, Markup, str]:
        """A saved comparison, or else a new one under a list of those."""
        with showing_errors():
            _require_quiet(before or Comparison())
            comparison = Comparison(open_pair(self._service, caller, wanted))
            turns = rounds_of(self._service, caller, comparison.chats)
            if shown := Markup().join(message_html(turn.question) + _answers_html(turn) for turn in turns):
                comparison.shown = _marker(comparison) + shown
            return (
                comparison,
                comparison.shown or render("compare/welcome.html", earlier=latest(self._service, caller)),
                "",
            )

    def _read_question(self, caller: Caller, box: Values | None, specs: list[ModelSpec]) -> Message:
        """Both get the same message, so a PDF becomes text if either is known not to take pictures."""
        text, files = (mended(box["text"] or ""), box["files"]) if box else ("", [])
        self._service.limits.check_files(caller, len(files))
        infos = [self._service.info(caller, spec) for spec in specs]
        vision = all(info is None or info.vision for info in infos)
        parts = [part for file in files for part in self._service.read_file(caller, Path(file), vision=vision)]
        if not (parts or text.strip()):
            raise InvalidRequest("Type a message or attach a file first.")
        return Message.of("user", *parts, *([text] if text.strip() else []))


def _answers_html(turn: Round) -> Markup:
    return render("compare/turn.html", turn=turn)


def _marker(comparison: Comparison) -> Markup:
    """Tells the browser what to ask for after a reload."""
    return Markup('<span data-comparison="{}" hidden></span>').format(comparison_id(comparison.chats[0].id))


def _box(*, answering: bool, **changes: Any) -> Values:
    return gr.update(submit_btn=not answering, stop_btn=answering, **changes)


def _require_quiet(comparison: Comparison) -> None:
    if comparison.running:
        raise InvalidRequest("The models are still answering. Wait for them, or press Stop.")


def _stop(comparison: Comparison | None) -> None:
    if turn := comparison and comparison.running:
        turn.stop()
