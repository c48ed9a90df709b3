from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.events import Notice, ReasoningDelta, collect
from hub.core.messages import Message
from hub.core.request import Request, Sampling
from hub.output.loops import LOOPED, without_loop
from hub.service import OWNER
from tests.scripted import ScriptedBackend, scripted_service

START = "Invoice 2291 was sent on 4 May.\n"


@pytest.mark.parametrize("turn", ["Thank you. ", "<fcel>a<ecel><nl>", "谢谢你", "| N/A | N/A |\n", "."])
def test_an_endless_loop_is_cut_after_its_first_turn(turn):
    start = "Invoice 2291:\n"
    assert without_loop(start + turn * 2000, at_limit=False) == start + turn.rstrip()


@pytest.mark.parametrize(
    "honest",
    [
        "Chapter 1 " + "." * 120,
        ("<ecel>" * 12 + "<nl>") * 60,
        "| N/A | N/A | 0.00 |\n" * 60,
        "I will not talk in class.\n" * 100,
        "".join(f"| {row} | same | same |\n" for row in range(900)),
    ],
    ids=["leader", "empty form", "equal rows", "lines", "numbered rows"],
)
def test_what_pages_honestly_repeat_is_left_alone(honest):
    assert without_loop(START + honest, at_limit=False) is None
    assert without_loop(START + honest + "\nSigned by the whole board", at_limit=True) is None


WORDS = st.lists(st.sampled_from(["total ", "12", "<ecel>", "<nl>", "\n", "字", "| "]), min_size=1, max_size=12)


@given(WORDS.map("".join).filter(str.strip), st.integers(0, 20))
def test_a_loop_that_meets_the_limit_anywhere_is_cut_and_what_came_before_is_kept(turn, overhang):
    text = START + turn * 60 + turn[:overhang]
    cut = without_loop(text, at_limit=True)
    assert cut is not None
    assert text.startswith(cut)
    assert len(START) <= len(cut) <= len(START + turn)


@pytest.fixture
def chat(tmp_path):
    backend = ScriptedBackend()
    with closing(scripted_service(backend, data_dir=tmp_path)) as service:

        def answer(script, max_tokens=None, **options):
            backend.say(*script)
            request = Request((Message.of("user", "Go on."),), Sampling(max_tokens=max_tokens), **options)
            events = list(service.generate(OWNER, service.spec(backend.info.name), request))
            return events, [event for event in events if isinstance(event, Notice)], backend.cancelled.is_set()

        yield answer


@pytest.mark.parametrize("limit", [None, 32_768])
@pytest.mark.parametrize("turn", ["and so on ", "\n", ReasoningDelta("But wait. ")])
def test_a_chats_loop_is_ended_and_flagged(chat, turn, limit):
    events, notices, cancelled = chat(["Well, ", *[turn] * 9000], limit)
    *_, finished = events
    assert (notices, finished.reason, cancelled) == ([LOOPED], "length", True)
    assert finished.prompt_tokens == 2
    assert 500 < finished.completion_tokens == sum(hasattr(event, "tokens") for event in events) < 2000


def test_a_modest_token_limit_is_run_to_its_end_and_the_loop_flagged(chat):
    events, notices, _ = chat(["again "] * 9000, 3000)
    assert (notices, events[-1].completion_tokens) == ([LOOPED], 3000)


@pytest.mark.parametrize(
    ("script", "options"),
    [
        (["I will not talk in class.\n"] * 200, {}),
        ([f"{number} bottles of beer on the wall.\n" for number in range(999)], {}),
        (["[", *["0,"] * 4000, "0]"], {"schema": {"type": "array", "minItems": 4001}}),
    ],
    ids=["lines", "verses", "schema"],
)
def test_an_answer_that_is_meant_to_repeat_is_whole(chat, script, options):
    events, notices, _ = chat(script, **options)
    assert (collect(events).text, notices, events[-1].reason) == ("".join(script), [], "stop")
