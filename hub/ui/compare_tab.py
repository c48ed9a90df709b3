"""The Compare tab: one conversation with two models, or with one model at two precisions or detail levels."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gradio as gr
from markupsafe import Markup

from hub.core.errors import InvalidRequest
from hub.core.messages import Message
from hub.core.surrogates import mended
from hub.service import Caller, ModelSpec, Service
from hub.ui.blind import can_be_judged, dealt
from hub.ui.compare_form import CompareForm, Contender, Values
from hub.ui.compare_state import Comparison
from hub.ui.comparison import Round, Side
from hub.ui.controls import html_view, keep_as_draft, showing_errors
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.payloads import sent_text
from hub.ui.saved_comparisons import latest, open_pair, rounds_of
from hub.ui.theme import static_text
from hub.ui.views import message_html, render

_LONGEST_PASTE = 10**7  # Past this length, gradio turns pasted text into a file.


class CompareTab:
    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        self._form = CompareForm(service, page_load)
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

        typed = [self._box, *self._form.inputs]
        keep_as_draft("compare", *typed)
        outputs = [self._history, self._live, self._state, *self._form.choices]
        quiet: dict[str, Any] = {"show_progress": "hidden"}
        self._box.submit(self._send, {self._state, *typed}, [*outputs, self._box], api_name="compare_send", **quiet)
        self._box.stop(_stop, self._state, api_name="compare_stop", **quiet)
        clear.click(self._turn_to, self._state, outputs, api_name="compare_clear", **quiet)
        self._history.reopen(self._turn_to, self._state, outputs, api_name="compare_reopen", **quiet)
        self._history.judge(self._judge, self._state, outputs, api_name="compare_judge", **quiet)

    def _send(self, values: Values, request: gr.Request) -> Iterator[Values]:
        caller = identify(self._service, request)
        with showing_errors():
            comparison = (values[self._state] or Comparison()).continued(blind=self._form.is_blind(values))
            turn = self._prepare(comparison, caller, values)
        asked = (comparison.shown or comparison.marker) + message_html(turn.question)
        comparison.running = turn
        try:
            yield {
                self._history: asked,
                self._live: comparison.answers(turn),
                self._box: _box(answering=True, value=None),
                self._state: comparison,  # gradio frees a closed page's state only if it has been an output.
            }
            with closing(turn.run(in_turn=values[self._form.in_turn])) as updates:
                for _ in updates:
                    yield {self._live: comparison.answers(turn)}
        finally:
            comparison.running = None
        if taken := any(side.spoke for side in turn.sides):
            comparison.rounds.append(turn)
            comparison.shown = asked + comparison.answers(turn)
        revealed = {} if can_be_judged(turn) else self._reveal(caller, comparison)
        if taken:
            yield revealed | self._drawn(caller, comparison) | {self._box: _box(answering=False)}
        else:
            # Neither took the message, so it goes back to the box.
            back = _box(answering=False, value=mended(values[self._box]))
            yield revealed | {self._history: comparison.shown, self._live: comparison.answers(turn), self._box: back}

    def _prepare(self, comparison: Comparison, caller: Caller, values: Values) -> Round:
        service, setups = self._service, self._form.setups(values)
        question = self._read_question(caller, values[self._box], [service.spec(it.model, it.quant) for it in setups])
        if comparison.blind:
            setups = dealt(setups, comparison.chats, question)
        pairs = zip(comparison.chats, setups, strict=True)
        sides = [Side(chat, service.spec(setup.model, setup.quant), setup) for chat, setup in pairs]
        return Round(service, caller, question, sides)

    def _turn_to(self, before: Comparison | None, event: gr.EventData, request: gr.Request) -> Values:
        """The saved comparison that is asked for, or else a new one under a list of those."""
        caller, before, wanted = identify(self._service, request), before or Comparison(), sent_text(event, "id")
        with showing_errors():
            before.require_quiet()
            if wanted != before.id:
                self._reveal(caller, before)  # Or it would be in no list.
            chats = open_pair(self._service, caller, wanted)
            comparison = Comparison(chats, list(rounds_of(self._service, caller, chats)))
            comparison.redraw()
            revealed = {} if all(map(can_be_judged, comparison.rounds)) else self._reveal(caller, comparison)
            return revealed | self._drawn(caller, comparison)

    def _judge(self, comparison: Comparison | None, event: gr.EventData, request: gr.Request) -> Values:
        """Vote, take the vote back, or only show the names."""
        caller, feedback = identify(self._service, request), self._service.feedback
        with showing_errors():
            if comparison is None:
                raise InvalidRequest("That comparison is no longer here. Reload the page.")
            comparison.require_quiet()
            if vote := sent_text(event, "vote"):
                feedback.vote(caller, comparison.id, comparison.chats, vote, sent_text(event, "comment"))
            elif entry_id := sent_text(event, "retract"):
                feedback.remove(caller, entry_id)
            return self._reveal(caller, comparison) | self._drawn(caller, comparison)

    def _reveal(self, caller: Caller, comparison: Comparison) -> Values:
        """End the blindness, if any. The controls then show the sides as they were dealt, so that each can go on."""
        if not comparison.blind:
            return {}
        self._service.chats.unseal(caller, comparison.chats)
        comparison.redraw()
        contenders = [Contender.of(side.setup) for turn in comparison.rounds[-1:] for side in turn.sides]
        return self._form.showing(contenders) if contenders and all(it.model for it in contenders) else {}

    def _drawn(self, caller: Caller, comparison: Comparison) -> Values:
        service, ballot = self._service, Markup()
        if service.feedback.enabled and comparison.rounds:
            given = service.feedback.verdicts(caller, [comparison.id]).get(comparison.id)
            ballot = render("compare/ballot.html", service=service, blind=comparison.blind, given=given)
        history = comparison.shown or render("compare/welcome.html", earlier=latest(service, caller))
        return {self._state: comparison, self._history: history, self._live: ballot}

    def _read_question(self, caller: Caller, box: Values | None, specs: list[ModelSpec]) -> Message:
        """Both get the same message, so a PDF becomes text if either is known not to take pictures."""
        text, files = (mended(box["text"] or ""), box["files"]) if box else ("", [])
        self._service.limits.check_files(caller, len(files))
        infos = [self._service.catalog.info(caller, spec) for spec in specs]
        vision = all(info is None or info.vision for info in infos)
        parts = [part for file in files for part in self._service.files.read_file(caller, Path(file), vision=vision)]
        if not (parts or text.strip()):
            raise InvalidRequest("Type a message or attach a file first.")
        return Message.of("user", *parts, *([text] if text.strip() else []))


def _box(*, answering: bool, **changes: Any) -> Values:
    return gr.update(submit_btn=not answering, stop_btn=answering, **changes)


def _stop(comparison: Comparison | None) -> None:
    if turn := comparison and comparison.running:
        turn.stop()
