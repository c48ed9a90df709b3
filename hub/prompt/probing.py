"""Learns a chat template's habits by trying small conversations on it, since none of them says what it wants."""

from dataclasses import replace
from typing import get_args

import PIL.Image

from hub.core.messages import Image, Message, Part, Reasoning, Role, ToolCall, ToolResult, media_after_results
from hub.prompt import rearranging
from hub.prompt.rearranging import Rearrangement
from hub.prompt.turns import TurnFormat
from hub.tokenizer.rendering import PROBE, Renderer

_ID = "a1b2c3d4e"  # The strictest templates want nine letters and digits.
_QUESTION, _ANSWER, _SYSTEM = Message.of("user", "?"), Message.of("assistant", "!"), Message.of("system", PROBE)
_RESULT = "lenshub result"


def learn_turn_format(renderer: Renderer, plain: TurnFormat) -> TurnFormat:
    """Each habit is changed from the usual one only if that fails and another works."""

    def showing(forms: list[TurnFormat], *chats: list[Message]) -> TurnFormat:
        return next((form for form in forms for chat in chats if renderer.shows(*map(form.turn, chat))), forms[0])

    lists = plain.inputs is not None or not renderer.takes_strings()  # Processors want lists, and tokenizers strings.
    form = replace(plain, listed=frozenset(get_args(Role) if lists else ()))
    chats: dict[Role, list[Message]] = {
        "user": [Message.of("user", PROBE)],
        "system": [_SYSTEM, _QUESTION],
        "assistant": [_QUESTION, Message.of("assistant", PROBE), _QUESTION],
    }
    for role, chat in chats.items():
        form = showing([form, replace(form, listed=form.listed - {role})], chat)
    form = showing([form, replace(form, arguments_as_text=True)], _exchange(name=PROBE)[:2])
    form = showing([form, replace(form, listed=form.listed - {"tool"})], _exchange(result=PROBE))
    # Reasoning that a template keeps at all, it keeps in a call that is under way or in the last answer.
    answered = [_QUESTION, Message.of("assistant", Reasoning(PROBE), "!")]
    form = showing([form, replace(form, reasoning_in_content=True)], _exchange(Reasoning(PROBE)), answered)
    # DeepSeek-R1's writes an empty answer after the calls, unless there is no content at all.
    bare = replace(form, calls_lack_content=True)
    with_content, without = (renderer.tried(*map(each.turn, _exchange())) for each in (form, bare))
    return bare if without and len(without) < len(with_content) else form


def needed_rearrangements(renderer: Renderer, form: TurnFormat) -> list[Rearrangement]:
    def shows(*messages: Message) -> bool:
        return renderer.shows(*map(form.turn, messages))

    def before_result(messages: list[Message]) -> str:
        return renderer.tried(*map(form.turn, messages)).partition(_RESULT)[0]

    two_calls = Message.of("assistant", ToolCall(_ID, "first", "{}"), ToolCall(_ID[::-1], PROBE, "{}"))
    takes_results = shows(*_exchange(result=PROBE))
    needs = {
        media_after_results: form.inputs is not None and not _shows_returned_picture(renderer, form),
        rearranging.shorten_ids: takes_results and not shows(*_exchange(result=PROBE, call_id="call_1")),
        rearranging.defer_words: takes_results and PROBE not in before_result(_exchange(Reasoning("?"), PROBE)),
        rearranging.answer_results: takes_results and not shows(*_exchange(), Message.of("user", PROBE)),
        rearranging.one_call_a_turn: not shows(_QUESTION, two_calls),
        rearranging.join_questions: not shows(_QUESTION, Message.of("user", PROBE)),
    }
    needed: list[Rearrangement] = [rearrange for rearrange, is_needed in needs.items() if is_needed]
    if not shows(_SYSTEM, _QUESTION):
        return [*needed, rearranging.fold_system]
    return needed if shows(_QUESTION, _ANSWER, _SYSTEM, _QUESTION) else [*needed, rearranging.gather_system]


def _shows_returned_picture(renderer: Renderer, form: TurnFormat) -> bool:
    *asked, result = _exchange()
    pictured = Message("tool", (*result.parts, Image("", "", PIL.Image.new("RGB", (1, 1)))))
    placeholder = form.inputs.placeholders.get("image") if form.inputs else None
    return placeholder is not None and placeholder in renderer.tried(*map(form.turn, [*asked, pictured]))


def _exchange(*parts: Part | str, name: str = "tool", result: str = _RESULT, call_id: str = _ID) -> list[Message]:
    """A question, a call after `parts`, and its result."""
    call = Message.of("assistant", *parts, ToolCall(call_id, name, "{}"))
    return [_QUESTION, call, Message.of("tool", ToolResult(call_id, result))]
