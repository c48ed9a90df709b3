import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.ocr.loops import without_loop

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
