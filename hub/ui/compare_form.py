"""The Compare tab's controls: what each side runs, the settings of both, and the pairs that are offered."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast, get_args

import gradio as gr

from hub.chats import Setup
from hub.core.errors import InvalidRequest
from hub.core.messages import Detail
from hub.core.options import Quant
from hub.core.request import Sampling
from hub.core.surrogates import mended
from hub.service import Caller, Service
from hub.service.locks import all_locked
from hub.ui.chat.form import under_labels
from hub.ui.controls import ModelPicker, follow_demo, html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.payloads import sent_text
from hub.ui.theme import static_text
from hub.ui.views import render

Values = dict[Any, Any]

_DETAILS = [(f"{detail.capitalize()} detail", detail) for detail in get_args(Detail)]


class Contender(NamedTuple):
    """What the controls of one side choose."""

    model: str
    quant: Quant
    detail: Detail

    @classmethod
    def of(cls, setup: Setup) -> "Contender":
        return cls(setup.model, setup.quant, setup.detail)


class CompareForm:
    """Give `inputs` to a listener, and their values to `setups`. `showing` updates the `choices`."""

    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        with gr.Row(elem_id="compare-sides"):
            self._sides = [self._build_side(page_load, position) for position in range(2)]
        self.choices = [control for side in self._sides for control in side]
        with gr.Row(elem_id="compare-modes"):
            voting = service.feedback.enabled
            self._blind = gr.Checkbox(
                voting and len(service.access.named) > 1,
                label="Blind: hide which is which until I vote",
                visible=voting,
                container=False,
                elem_id="compare-blind",
            )
            self._offers = offers = html_view(js_on_load=static_text("compare-offers.js"), elem_id="compare-offers")
        with gr.Accordion("Settings for both", open=False):
            self._system = gr.Textbox(label="System prompt", max_lines=6)
            with gr.Row():
                self._temperature = gr.Slider(0, 2, 0, step=0.05, label="Temperature")
                self._max_tokens = gr.Number(512, label="Token limit", precision=0)
                self.in_turn = gr.Checkbox(label="One at a time", info="Each has the machine to itself.")
        settings = {"system_prompt": self._system, "temperature": self._temperature, "max_tokens": self._max_tokens}
        for name, control in settings.items():
            follow_demo(service, page_load, name, control)
        self.inputs = [*settings.values(), self.in_turn, *self.choices, self._blind]

        quiet: dict[str, Any] = {"inputs": set(self.choices), "show_progress": "hidden"}
        offers.survey(self._survey, outputs=[offers, *self.choices], api_name="compare_survey", **quiet)
        offers.against_base(self._against_base, outputs=self.choices, api_name="compare_against_base", **quiet)

    def setups(self, values: Values) -> list[Setup]:
        with under_labels():
            sampling = Sampling(temperature=values[self._temperature], max_tokens=values[self._max_tokens])
        system, contenders = mended(values[self._system] or ""), self._contenders(values)
        if not all(contender.model for contender in contenders):
            raise InvalidRequest("Choose a model for each side.")
        return [Setup(**contender._asdict(), system=system, sampling=sampling) for contender in contenders]

    def is_blind(self, values: Values) -> bool:
        """A browser's draft can tick the box of an app that has since hidden it."""
        return self._service.feedback.enabled and bool(values[self._blind])

    def showing(self, contenders: Sequence[Contender]) -> Values:
        """The updates that make these side A and side B."""
        return dict(zip(self.choices, (value for contender in contenders for value in contender), strict=True))

    def _build_side(self, page_load: PageLoad, position: int) -> list[gr.Dropdown]:
        """The second side starts on the second named model, if there is one."""
        letter, first = "AB"[position], "".join(list(self._service.access.named)[position:][:1])
        with gr.Row(elem_id=f"compare-{letter.lower()}"):
            picker = ModelPicker(self._service, page_load, f"Model {letter}", compact=True, first=first)
            detail = gr.Dropdown(_DETAILS, value="auto", label="Detail", filterable=False, container=False)
        follow_demo(self._service, page_load, "detail", detail)
        return [*picker.inputs, detail]

    def _contenders(self, values: Values) -> list[Contender]:
        """The owner can call a named model by its folder too, which must not pass for another model."""
        alias_of = self._service.access.alias_of
        chosen = ([values[control] for control in side] for side in self._sides)
        return [Contender(alias_of(mended(name or "").strip()), quant, detail) for name, quant, detail in chosen]

    def _survey(self, values: Values, event: gr.EventData, request: gr.Request) -> Values:
        """Offer each adapter against its base. As the tab opens, also part two sides that are the same."""
        caller, (first, second) = identify(self._service, request), self._contenders(values)
        models = self._service.catalog.models(caller)
        tuned = [
            (status.spec, base) for status in models if (base := self._service.catalog.base_of(caller, status.spec))
        ]
        loading = any(status.state == "loading" for status in models)
        updates: Values = {self._offers: render("compare/offers.html", tuned=tuned, loading=loading)}
        if sent_text(event, "opening") and first == second and not loading:
            updates |= zip(self._sides[1], next(rivals(self._service, caller, first), second), strict=True)
        return updates

    def _against_base(self, values: Values, event: gr.EventData, request: gr.Request) -> Values:
        service, detail = self._service, self._contenders(values)[0].detail
        with showing_errors():
            tuned = service.spec(sent_text(event, "model"), cast(Quant, sent_text(event, "quant")))
            if (base := service.catalog.base_of(identify(service, request), tuned)) is None:
                raise InvalidRequest(f"{tuned.name} is no longer in memory. Load it in the Chat tab first.")
        names = (service.access.alias_of(spec.name) for spec in (tuned, base))
        return self.showing([Contender(name, tuned.options.quant, detail) for name in names])


def rivals(service: Service, caller: Caller, first: Contender) -> Iterator[Contender]:
    """What the caller could set against a side, the most telling first. None of it needs a download."""
    models = {
        (service.access.alias_of(it.spec.name), it.spec.options.quant): it for it in service.catalog.models(caller)
    }
    own = models.pop((first.model, first.quant), None)
    if own and (base := service.catalog.base_of(caller, own.spec)):
        yield first._replace(model=base.name)
    yield from (Contender(model, quant, first.detail) for model, quant in models)
    if own is None or own.info is None:
        return
    if own.info.vision and "detail" not in all_locked(service.demo.shown_to(caller)):
        yield first._replace(detail="high" if first.detail == "low" else "low")
    quantizable = own.spec.options.runs_on_torch and (first.quant != "none" or "float" in own.info.precision)
    if caller.owner and quantizable:
        yield first._replace(quant="4bit" if first.quant == "8bit" else "8bit")
