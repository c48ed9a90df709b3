import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.chats import Setup
from hub.core.errors import InvalidRequest
from hub.core.info import Knob, ModelInfo
from hub.core.request import Sampling, Tool
from hub.media import ReadOptions
from hub.service import ModelSpec
from hub.ui.chat.form import fields_of, read_options, read_setup

SPEC = ModelSpec("test")
KNOBS = (Knob("slice_mode", "Slicing", True), Knob("slices", "Slices", 9), Knob("mode", "Mode", "16x", ("4x", "16x")))
ABLE = ModelInfo(name="test", context_length=9, reasoning=True, thinking_switch=True, tools=True, knobs=KNOBS)
FULL = Setup(
    model="test",
    system="Be brief.\nAnd kind.",
    sampling=Sampling(temperature=0, top_p=0.9, top_k=5, min_p=0.1, seed=-3, stop=("\n\n", " END"), max_tokens=7),
    detail="low",
    processor_kwargs={"slice_mode": False, "slices": 2, "mode": "4x"},
    thinking=False,
    thinking_budget=0,
    tools=(Tool("weather", "Wetter für", {"type": "object"}),),
    schema={},
)


def test_empty_fields_leave_everything_to_the_model():
    assert read_setup({"temperature": " ", "knob.slices": ""}, SPEC, ABLE) == Setup(model="test")
    assert read_options({}) == ReadOptions()


@pytest.mark.parametrize("info", [ABLE, None])
def test_a_setup_survives_its_fields(info):
    assert read_setup(fields_of(FULL), SPEC, info) == FULL


def test_what_the_model_lacks_is_left_out():
    plain = read_setup(fields_of(FULL), SPEC, ModelInfo(name="test", context_length=9))
    assert plain == replace(FULL, processor_kwargs={}, thinking=None, thinking_budget=None, tools=())


def test_numbers_and_times_are_read_as_people_write_them():
    assert read_setup({"temperature": "0,7"}, SPEC, ABLE).sampling.temperature == 0.7
    assert read_options({"start": "1:30.5", "end": "1:00:00"}) == ReadOptions(start=90.5, end=3600)


@pytest.mark.parametrize("pasted", [{"name": "f"}, [{"name": "f"}], [{"type": "function", "function": {"name": "f"}}]])
def test_tools_are_taken_with_or_without_their_wrapper(pasted):
    assert read_setup({"tools": json.dumps(pasted)}, SPEC, ABLE).tools == (Tool("f"),)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"temperature": "warm"}, "Temperature must be a number"),
        ({"temperature": "nan"}, "Temperature must be between"),
        ({"max_tokens": "1.5"}, "Token limit must be a whole number"),
        ({"detail": "huge"}, "Detail must be"),
        ({"schema": "{"}, "The schema is not valid JSON"),
        ({"schema": "[]"}, "must be a JSON object"),
        ({"tools": '[{"name": "f", "parameters": 3}]'}, "Each tool needs"),
    ],
)
def test_a_bad_field_is_named(fields, cause):
    with pytest.raises(InvalidRequest, match=cause):
        read_setup(fields, SPEC, ABLE)


@given(
    st.dictionaries(
        st.sampled_from([*fields_of(FULL), "frames", "start", "end"]), st.text('019.:-e[]{}"ninf\n', max_size=5)
    )
)
def test_any_text_is_refused_clearly_or_read_stably(fields):
    with suppress(InvalidRequest):
        read_options(fields)
        setup = read_setup(fields, SPEC, ABLE)
        assert read_setup(fields_of(setup), SPEC, ABLE) == setup
