import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.events import Finished, Prompted, SeenMedia, TextDelta, Token
from hub.ui.chat.inspection import inspect, runs, spans
from hub.ui.chat.messaging import send


@given(st.text(max_size=12), st.integers(1, 4))
def test_spans_hold_whole_characters_and_the_whole_probability(text, width):
    encoded = text.encode()
    tokens = [Token(0, encoded[start : start + width], -0.5) for start in range(0, len(encoded), width)]
    joined = list(spans(tokens))
    assert "".join(span.text for span in joined) == text
    assert math.prod(span.probability for span in joined) == pytest.approx(math.exp(-0.5 * len(tokens)))


@given(st.lists(st.sampled_from(["<image>", "<|pad|>", "<", "a"]), max_size=30).map("".join))
def test_runs_spell_the_prompt(prompt):
    assert "".join(text * count for text, count in runs(prompt)) == prompt


def test_the_sheet_shows_the_prompt_its_costs_and_the_alternatives(desk, model):
    prompted = Prompted("User: <b>" + "<image>" * 64, 90, 30, 2, (SeenMedia("clean.png", 64, (512, 384), cached=True),))
    token = Token(1, b"Yes", math.log(0.6), (Token(1, b"Yes", math.log(0.6)), Token(2, b" <no>", math.log(0.3))))
    model.say(prompted, TextDelta("Yes", (token,)), Finished("stop", 90, 1, 30))
    desk.do(send, text="Look", uploads=desk.upload("clean.png"))
    sheet = desk.do(inspect, target=desk.last.id)["dialog"]
    assert "User: &lt;b&gt;&lt;image&gt;<mark>× 64</mark>" in sheet
    assert "30 from the cache 2 oldest messages trimmed" in sheet.replace("</dd>", " ").striptags()
    assert "512 × 384 pixels · 64 tokens · from the cache" in sheet.striptags()
    assert "Yes60.0%·<no>30.0%" in sheet.striptags()
