import json
from itertools import groupby, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.errors import InvalidRequest
from hub.core.events import Notice, ReasoningDelta, TextDelta, ToolCalled
from hub.core.messages import Message, ToolCall, ToolResult
from hub.core.request import Tool
from hub.output import Dialect, ReplyParser, choose_dialect, spell_out_tools
from hub.output.channels import reply_parser

PROPERTIES = {
    "city": {"type": "string"},
    "days": {"type": "integer"},
    "metric": {"type": "boolean"},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "place": {"$ref": "#/$defs/place"},
}
WEATHER = Tool("weather", "The forecast.", {"properties": PROPERTIES, "$defs": {"place": {"type": "object"}}})
CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Köln"}}\n</tool_call>'
CALLED = ("call", "weather", {"city": "Köln"})


def dialect(tools="qwen-json", reasoning="think"):
    return choose_dialect("{% if tools %}{% endif %}", reasoning, tools)


def xml_call(**values):
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
    return f"<tool_call>\n<function=weather>\n{parameters}</function>\n</tool_call>"


def parse(pieces, chosen=None, tools=(WEATHER,), **options):
    """The events as tuples, with neighbouring deltas joined."""
    parser = reply_parser(chosen or dialect(), tools=tools, **options)
    pieces = [pieces] if isinstance(pieces, str) else pieces
    events = [event for piece in pieces for event in parser.feed(piece)] + parser.finish()
    assert parser.called == any(isinstance(event, ToolCalled) for event in events)
    parsed = []
    for kind, run in groupby(events, type):
        if kind is ToolCalled:
            parsed += [("call", event.call.name, json.loads(event.call.arguments)) for event in run]
        else:
            name = {TextDelta: "text", ReasoningDelta: "reasoning", Notice: "notice"}[kind]
            parsed.append((name, "".join(event.text for event in run)))
    return parsed


FRAGMENTS = [
    *["<think>", "</think>", "<response>", "</response>", "<tool_call>", "</tool_call>", "<", "</", "think>"],
    *[CALL, xml_call(city="a"), '{"name": "weather", "parameters": {}}', '{"name": "', "{", ";", "a", "b", " ", "\n"],
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)


@given(
    texts,
    st.sets(st.integers(0, 200)),
    st.sampled_from([dialect(), dialect("qwen-xml"), dialect("ernie", "ernie"), dialect("llama3", "none")]),
    st.sampled_from(["", "<think>\n"]),
    st.sampled_from([(), ("ab", "b\n"), ("a b a", " b")]),
)
def test_the_events_do_not_depend_on_how_the_text_is_cut(text, cuts, chosen, prompt, stop):
    pieces = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    whole = parse(text, chosen, prompt_text=prompt, stop=stop)
    assert parse(pieces, chosen, prompt_text=prompt, stop=stop) == whole
    assert parse(list(text), chosen, prompt_text=prompt, stop=stop) == whole


@given(st.text(" \na</>{th", min_size=1), st.sampled_from([Dialect(), dialect(), dialect("llama3", "ernie")]))
def test_text_without_markers_comes_out_as_it_went_in(text, chosen):
    assert parse(list(text), chosen) == [("text", text)]


@given(st.text("abc"), st.lists(st.text("abc", min_size=2, max_size=4), min_size=1, max_size=3))
def test_no_part_of_a_stop_string_is_shown(text, stop):
    ends = (end for end in range(len(text) + 1) if text[:end].endswith(tuple(stop)))
    end = next(ends, None)
    expected = text if end is None else min((text[:end].removesuffix(string) for string in stop), key=len)
    parser = ReplyParser(Dialect(), stop=stop)
    events = [event for letter in text for event in parser.feed(letter)] + parser.finish()
    assert ("".join(event.text for event in events), parser.stopped) == (expected, end is not None)


def test_text_is_held_back_no_longer_than_it_must_be():
    parser = ReplyParser(dialect(), stop=["END"], tools=[WEATHER])
    assert parser.feed("Go E") == [TextDelta("Go")]
    assert parser.feed("ast <to") == [TextDelta(" East")]
    assert parser.feed("p>") == [TextDelta(" <top>")]


@pytest.mark.parametrize(
    ("prompt", "text", "expected"),
    [
        ("", "<think>\nHm.\n</think>\n\nYes.", [("reasoning", "Hm."), ("text", "Yes.")]),
        ("assistant\n<think>\n", "Hm.</think>Yes.", [("reasoning", "Hm."), ("text", "Yes.")]),
        ("<think>\n\n</think>\n\n", "Yes.", [("text", "Yes.")]),
        ("", "<think>\n\n</think>\n\nYes.", [("text", "Yes.")]),
        ("", "<think>Cut </th", [("reasoning", "Cut </th")]),
        ("", "Write <think> tags.", [("text", "Write <think> tags.")]),
        ("<think>", f"{CALL}?</think>", [("reasoning", f"{CALL}?")]),
        ("", f"Let me see.\n{CALL}\n{CALL}\n", [("text", "Let me see."), CALLED, CALLED]),
        ("", f"Before.\n{CALL}\nAfter.", [("text", "Before."), CALLED, ("text", "\nAfter.")]),
        ("", CALL.removesuffix("</tool_call>"), [CALLED]),
        ("", CALL.replace("Köln", "</tool_call>"), [("call", "weather", {"city": "</tool_call>"})]),
    ],
)
def test_qwens_form(prompt, text, expected):
    assert parse(text, prompt_text=prompt) == expected


def test_a_call_is_plain_text_when_there_are_no_tools():
    assert parse(CALL, tools=()) == [("text", CALL)]


def test_ernies_response_tags_are_dropped():
    text = f"Hm.\n</think>\n<response>\nYes.\n</response>\n{CALL}"
    expected = [("reasoning", "Hm."), ("text", "Yes."), CALLED]
    assert parse(text, dialect("ernie", "ernie"), prompt_text="<think>") == expected


def test_xml_values_get_the_types_of_the_schema():
    text = xml_call(city="  12\n  </function></tool_call>", days=3, metric=True, note=12, place='{"x": 1}')
    arguments = {"city": "  12\n  </function></tool_call>", "days": 3, "metric": True, "note": "12", "place": {"x": 1}}
    assert parse(text, dialect("qwen-xml")) == [("call", "weather", arguments)]
    assert parse(xml_call(), dialect("qwen-xml")) == [("call", "weather", {})]


def test_llamas_bare_calls_are_told_from_answers_in_json():
    call = '{"name": "weather", "parameters": {"city": "Köln"}}'
    assert parse(f"{call}; {call}", dialect("llama3")) == [CALLED, CALLED]
    for answer in ('{"name": "Ada", "age": 36}', '{"a": 1', f"Call {call}"):
        assert parse(answer, dialect("llama3")) == [("text", answer)]


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("qwen-json", "So:\n" + CALL[:40]),
        ("qwen-json", "<tool_call>{'name': 'weather'}</tool_call>"),
        ("qwen-json", '<tool_call>{"arguments": {}}</tool_call>'),
        ("qwen-json", '<tool_call>{"name": "weather", "arguments": [1]}</tool_call>'),
        ("qwen-json", '<tool_call>{"name": "weather", "arguments": {"days": NaN}}</tool_call>'),
        ("qwen-json", '<tool_call>{"name": "weather", "arguments": {"city": "\\ud800"}}</tool_call>'),
        ("qwen-xml", xml_call(city="Köln")[:48]),
        ("qwen-xml", xml_call(city="Köln").replace("</parameter>", "")),
        ("llama3", '{"name": "weather", "parameters": {"city"'),
    ],
)
def test_a_cut_off_or_malformed_call_comes_back_as_text_with_a_notice(form, text):
    shown, (kind, notice) = parse(text, dialect(form))
    assert (shown, kind) == (("text", text), "notice")
    assert "tool call" in notice


def test_a_broken_schema_does_not_lose_the_answer():
    broken = Tool("weather", parameters={"properties": {"city": {"anyOf": 3}}})
    assert parse(xml_call(city=1), dialect("qwen-xml"), [broken])[0] == ("text", xml_call(city=1))


def test_a_malformed_call_does_not_spoil_the_next():
    assert parse(f"<tool_call>?</tool_call>{CALL}")[-1] == CALLED


def test_a_named_parser_applies_whatever_the_template_says():
    named = choose_dialect("{{ messages }}", tool_parser="qwen-xml")
    assert parse(xml_call(city="Köln"), named) == [CALLED]
    assert "<tool_call>" not in spell_out_tools([Message.of("user", "Well?")], [WEATHER], named)[0].text


def test_an_unknown_parser_is_refused_with_the_choices():
    with pytest.raises(InvalidRequest, match=r"no tool parser 'hermes'.*qwen-json"):
        choose_dialect("", tool_parser="hermes")


def test_tools_are_spelled_out_in_the_form_that_is_read_back():
    call = ToolCall("1", "weather", '{"city": "Köln"}')
    results = [Message.of("tool", ToolResult("1", text)) for text in ("Rain.", "Wind.")]
    chat = [Message.of("system", "Be brief."), Message.of("user", "Well?"), Message.of("assistant", call), *results]
    system, _, assistant, returned = spell_out_tools(chat, [WEATHER], Dialect())
    assert system.text.startswith("Be brief.") and "The forecast." in system.text
    assert parse(assistant.text, Dialect()) == [CALLED]
    assert returned.role == "user" and "Rain." in returned.text and "Wind." in returned.text
