"""The Tokenizer tab: one text as the tokens of two models, side by side."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import gradio as gr

from hub.core.errors import LenshubError
from hub.core.surrogates import mended
from hub.service import Service
from hub.service.tokenizing import Piece
from hub.ui.controls import ModelPicker, html_view, keep_as_draft
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.views import error_html, render

EXAMPLE = "Tokenizers disagree: 1234567 + 89.5%, naïve café, привет 🙂\n\ndef parseHTTP(x):\n    return x**2"

_VISIBLE = {" ": "·", "\n": "↵", "\t": "→"}


@dataclass(frozen=True)
class Chip:
    """A token as it is drawn. `label` has a sign for each blank, and the value of each byte of a split character."""

    id: int
    label: str
    special: bool
    partial: bool
    ends_line: bool


def build(service: Service, page_load: PageLoad) -> None:
    text = gr.Textbox(label="Text", placeholder="Type or paste a text to see its tokens", lines=4, max_lines=10)
    with gr.Row(elem_id="tokenizer-options"):
        option: dict[str, Any] = {"container": False, "scale": 0, "min_width": 0}
        templated = gr.Checkbox(False, label="Chat template", **option)
        parse_special = gr.Checkbox(True, label="Parse special tokens", **option)
        example = gr.Button("Try an example", size="sm", scale=0, min_width=0)
    keep_as_draft("tokenizer", text, templated, parse_special)
    example.click(None, outputs=text, js=f"() => {json.dumps(EXAMPLE)}")
    with gr.Row():
        for side in (0, 1):
            with gr.Column(min_width=300):
                TokenColumn(service, page_load, side, [text, templated, parse_special])


class TokenColumn:
    """One model's column, redrawn whenever its model or one of the `shared` inputs changes."""

    def __init__(self, service: Service, page_load: PageLoad, side: int, shared: list[Any]) -> None:
        self._service = service
        self._render = partial(render, "tokenizer.html")
        is_first = side == 0
        picker = ModelPicker(
            service, page_load, "Model" if is_first else "Compare with", precision=False, preset=is_first
        )
        view = html_view(self._render(has_model=is_first), elem_id=f"tokens-{side}")
        inputs = [picker.name, *shared]
        changes = [control.change for control in inputs]
        quiet: dict[str, Any] = {"trigger_mode": "always_last", "show_progress": "hidden"}
        gr.on(changes, self._show, inputs, view, api_name=f"tokenizer_show_{side}", **quiet)

    def _show(
        self, request: gr.Request, model: str | None, text: str | None, templated: bool, parse_special: bool
    ) -> Iterator[str]:
        if not model or not (text or templated):
            yield self._render(has_model=bool(model))
            return
        caller, typed = identify(self._service, request), mended(text or "")
        work = self._service.tokenize(caller, model, typed, templated=templated, parse_special=parse_special)
        try:
            with closing(work):
                while True:
                    yield self._render(progress=next(work))
        except StopIteration as end:
            yield self._render(result=end.value, chips=_chips(end.value.pieces), asked_template=templated)
        except LenshubError as error:
            yield error_html(str(error))


def _chips(pieces: Sequence[Piece]) -> list[Chip]:
    chips = []
    for piece in pieces:
        spelled = piece.spelling.decode(errors="backslashreplace")
        label = "".join(_VISIBLE.get(c) or (c if c.isprintable() else ascii(c)[1:-1]) for c in spelled)
        is_partial = spelled.encode() != piece.spelling
        chips.append(Chip(piece.id, label, piece.special, is_partial, spelled.endswith("\n")))
    return chips
