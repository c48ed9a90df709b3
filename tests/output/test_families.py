"""Each family's reasoning and calls, on short templates that have the quirks of the real ones."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.core.events import Token, collect
from hub.core.messages import Message, Reasoning, Text, ToolCall
from hub.core.options import LoadOptions
from hub.core.request import Tool
from hub.models.families import family_of
from hub.output import AnswerStream, choose_dialect
from hub.output.dialects import REASONING_PARSERS, TOOL_PARSERS
from tests.output.speakers import NOTE, QUESTION, SCHEMA, DialectPromises, Speaker, comparable
from tests.output.test_reply import CALL, CALLED, WEATHER, dialect, parse
from tests.tiny import templates
from tests.tiny.bytes_tokenizer import byte_tokenizer

SPEAKERS = {
    "gemma4": Speaker(templates.GEMMA4, "gemma4", "gemma4", switch=True),
    "gpt-oss": Speaker(templates.GPT_OSS, "gpt-oss", "gpt-oss", parallel=False),
    "glm": Speaker(templates.GLM, "think", "glm", switch=True),
    "mistral": Speaker(templates.MISTRAL3, "mistral", "mistral-ids"),
    "lfm2": Speaker(templates.LFM2, None, "lfm2", recalls=False),
    "deepseek": Speaker(templates.DEEPSEEK, "think", "deepseek", switch=True, recalls=False),
}
HARMONY, GEMMA = dialect("gpt-oss", "gpt-oss"), dialect("gemma4", "gemma4")
NEXT = "<|end|><|start|>assistant"
ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|channel|>final<|message|>"
ADDRESSED = '<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{"city": "Köln"}'
ANSWERS = {
    "gpt-oss": ADDRESSED,
    "gemma4": '<|tool_call>call:weather{city:<|"|>Köln<|"|>}<tool_call|>',
    "glm": "<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Köln</arg_value>\n</tool_call>",
    "mistral": '[TOOL_CALLS]weather[ARGS]{"city": "Köln"}',
    "mistral-list": '[TOOL_CALLS] [{"name": "weather", "arguments": {"city": "Köln"}, "id": "a1b2c3d4e"}]',
    "lfm2": '<|tool_call_start|>[weather(city="Köln")]<|tool_call_end|>',
    "deepseek-r1": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>weather\n"
    '```json\n{"city": "Köln"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
}


def named(form):
    return dialect(form, form if form in REASONING_PARSERS else "think")


class TestOwnTemplates(DialectPromises):
    @pytest.fixture(params=SPEAKERS)
    def speaker(self, request):
        return SPEAKERS[request.param]


WORDS = st.text(st.sampled_from("ab \n\"'\\{}[]():,=<>|é🙂1"), max_size=8)
VALUES = st.recursive(
    WORDS | st.integers(-99, 99) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["k", "a-b", "é 1"]), inner),
    max_leaves=4,
)


@settings(max_examples=60)
@given(st.sampled_from(list(SPEAKERS)), WORDS, st.dictionaries(st.sampled_from(["k", "l"]), VALUES))
def test_any_arguments_survive_the_way_out_and_back(name, text, place):
    call = ToolCall("1", NOTE.name, json.dumps({"text": text, "place": place}))
    speaker = SPEAKERS[name]
    parts = (*speaker.thought, call)
    assert comparable(speaker.read(speaker.written(*parts))) == comparable(parts)


@st.composite
def jumbles(draw):
    form = draw(st.sampled_from(list(ANSWERS)))
    markers = [*named(form).reasoning.markers, named(form).reasoning.opening, *named(form).call_format.markers]
    fragments = [*markers, ANSWERS[form], NEXT, FINAL, "to=", "<", "[", "{", '"', "a", " ", "\n"]
    return named(form), "".join(draw(st.lists(st.sampled_from(fragments), max_size=8)))


@settings(max_examples=400)
@given(jumbles(), st.sets(st.integers(0, 300)))
def test_the_events_do_not_depend_on_how_the_text_is_cut(jumble, cuts):
    chosen, text = jumble
    pieces = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert parse(pieces, chosen) == parse(list(text), chosen) == parse(text, chosen)


@pytest.mark.parametrize("form", ANSWERS)
def test_a_call_may_quote_its_own_markers_and_comes_back_as_text_if_it_is_cut_off(form):
    assert parse(ANSWERS[form], named(form)) == [CALLED]
    marker = TOOL_PARSERS[form].closing or TOOL_PARSERS[form].opening
    assert parse(ANSWERS[form].replace("Köln", marker), named(form)) == [("call", "weather", {"city": marker})]
    (_, text), (kind, _) = parse(ANSWERS[form].partition("ln")[0], named(form))
    assert (text[-2:], kind) == ("Kö", "notice")


@pytest.mark.parametrize(
    ("chosen", "text", "expected"),
    [
        (HARMONY, f"{ANALYSIS}Hm.{NEXT}{FINAL}It is 4.", [("reasoning", "Hm."), ("text", "It is 4.")]),
        (HARMONY, f"{ANALYSIS}Hm.{NEXT}{ANALYSIS}So.{FINAL}4", [("reasoning", "Hm.\n\nSo."), ("text", "4")]),
        (HARMONY, f"<|channel|>commentary<|message|>Wait.{NEXT}{ADDRESSED}", [("text", "Wait."), CALLED]),
        (HARMONY, ADDRESSED.replace("commentary", "analysis") + f"{NEXT}{FINAL}Sent.", [CALLED, ("text", "Sent.")]),
        (HARMONY, "<|channel|>final <|constrain|>json<|message|>{}", [("text", "{}")]),
        (HARMONY, f"{ANALYSIS}Hm.{NEXT}<|channel|>fi", [("reasoning", "Hm.")]),
        (HARMONY, "to be plain", [("text", "to be plain")]),
        (dialect("none", "gpt-oss"), f"{FINAL}{CALL}", [CALLED]),
        (GEMMA, "<|channel>thought\nHm.<channel|>It is 4.", [("reasoning", "Hm."), ("text", "It is 4.")]),
        (GEMMA, "So.<|channel>thought\nHm.<channel|>4", [("text", "So."), ("reasoning", "Hm."), ("text", "\n\n4")]),
        (GEMMA, "<channel|>4", [("text", "4")]),
        (GEMMA, '<|tool_call>call:weather{city: "Köln"}<tool_call|>', [CALLED]),
        (named("lfm2"), ANSWERS["lfm2"] + "Checking.", [CALLED, ("text", "Checking.")]),
        (named("lfm2"), '<|tool_call_start|>[{"name": "weather", "arguments": {"city": "Köln"}}]', [CALLED]),
    ],
)
def test_what_models_write_and_templates_do_not(chosen, text, expected):
    assert parse(text, chosen) == expected


def test_gpt_oss_reasons_and_then_makes_a_required_call_in_its_own_words():
    speaker = SPEAKERS["gpt-oss"]
    wish = speaker.tokenizer.encode(f"{ANALYSIS}Hm.{NEXT}{ADDRESSED}<|call|>")
    answer = speaker.sample(wish, tools=(WEATHER,), tool_choice="required")
    assert comparable(answer.parts) == [Reasoning("Hm."), CALLED[1:]]


def test_gpt_oss_may_call_when_its_budget_is_spent_but_not_reason_on():
    speaker, options = SPEAKERS["gpt-oss"], {"tools": (WEATHER,), "thinking_budget": 3, "otherwise": "x", "limit": 150}
    calling = speaker.tokenizer.encode(f"{ANALYSIS}Hm.{NEXT}{ADDRESSED}<|call|>")
    musing = speaker.tokenizer.encode(f"{ANALYSIS}Hm.{NEXT}{ANALYSIS}")
    assert comparable(speaker.sample(calling, **options).parts) == [Reasoning("Hm."), CALLED[1:]]
    thought, text = speaker.sample(musing, **options).parts
    assert (thought, set(text.text)) == (Reasoning("Hm."), {"x"})


@pytest.mark.parametrize("form", ["glm", "gemma4", "mistral", "mistral-list", "deepseek-r1"])
def test_a_call_can_be_required_where_its_markers_are_ordinary_text(form):
    speaker = Speaker("{{ tools | tojson }}", None, form)
    speaker.tokenizer, speaker.dialect = byte_tokenizer("</s>", "<pad>"), dialect(form, "none")
    wish = speaker.tokenizer.encode(ANSWERS[form].replace("] [", "][").replace(', "id": "a1b2c3d4e"', "") + "</s>")
    tools = (WEATHER, Tool("measure", parameters=SCHEMA))
    assert comparable(speaker.sample(wish, tools=tools, tool_choice="required").parts) == [CALLED[1:]]


def test_deepseek_is_shown_its_own_form_of_call():
    speaker = SPEAKERS["deepseek"]
    assert speaker.tokenizer.encode("<｜tool▁sep｜>")[0] in speaker.template.encode(speaker.render(QUESTION))


def dialect_of(model_type, template, *special, response_template=None):
    tokenizer = byte_tokenizer("</s>", "<pad>", special)
    tokenizer.response_template = response_template
    return family_of(model_type).of_checkpoint(tokenizer).dialect(template, tokenizer, LoadOptions()), tokenizer


def test_a_family_speaks_only_where_the_checkpoint_is_silent():
    bare, gemmas = "{{ tools }}{{ messages }}", ("<channel|>", "<|tool_call>")
    usual, _ = dialect_of("gemma4", bare, *gemmas)
    assert (usual.reasoning, usual.tools) == (GEMMA.reasoning, GEMMA.tools)
    retrained, _ = dialect_of("gemma4", templates.QWEN3, *gemmas)
    assert retrained == choose_dialect(templates.QWEN3)
    assert dialect_of("gemma4", bare)[0] == choose_dialect(bare)
    assert dialect_of("qwen2", templates.DEEPSEEK)[0].tools is TOOL_PARSERS["deepseek"]


def test_a_response_template_comes_before_all_else():
    fields = {
        "thinking": {"open_pattern": r"\s*<\|muse\|>\n", "close": "<|done|>"},
        "tool_calls": {
            "open_pattern": r"<\|use\|>(?P<name>\w+)",
            "close": "<|used|>",
            "repeats": True,
            "content": "json",
            "content_args": {"string_delims": [["<|q|>", "<|q|>"]], "unquoted_keys": True},
            "transform": {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}},
        },
    }
    special = ("<|muse|>", "<|done|>", "<|use|>", "<|used|>", "<|q|>")
    chosen, tokenizer = dialect_of("qwen3", templates.QWEN3, *special, response_template={"fields": fields})
    stream = AnswerStream(tokenizer, chosen, tools=[WEATHER])
    ids = tokenizer.encode("<|muse|>\nHm.<|done|>So.<pad><|use|>weather{city:<|q|>Köln<|q|>}<|used|>")
    events = [event for id_ in ids for event in stream.push(Token(id_))] + stream.finish()
    assert comparable(collect(events).parts) == [Reasoning("Hm."), Text("So."), CALLED[1:]]


@pytest.mark.parametrize(
    "declared",
    [
        {"fields": {"tool_calls": {"open_pattern": r"<\|tool_call>call:(?P<name>\w+)", "close": "<tool_call|>"}}},
        {"fields": {"reasoning_content": {"open": "<|channel>thought\n", "close": "<channel|>"}}},
        {"fields": {"thinking": 3, "tool_calls": {"open_pattern": "(?:a|b)"}}},
        "nonsense",
    ],
)
def test_a_response_template_that_agrees_or_says_nothing_leaves_our_form_and_its_grammar(declared):
    assert choose_dialect(templates.GEMMA4, response_template=declared) == choose_dialect(templates.GEMMA4)


@pytest.mark.parametrize(
    ("model_type", "shown"), [("idefics3", "<title>T</title><ched><key_1>"), ("llama", "T<ched>1>")]
)
def test_a_family_says_which_special_tokens_are_content(model_type, shown):
    tokens = ("<doctag>", "<title>", "</title>", "<ched>", "<key_", "<image>", "<|LOC_SEP|>")
    chosen, tokenizer = dialect_of(model_type, "", *tokens)
    stream, ids = AnswerStream(tokenizer, chosen), tokenizer.encode("<title>T</title><ched><key_1><image><|LOC_SEP|>")
    assert collect(event for id_ in ids for event in stream.push(Token(id_))) == Message.of("assistant", shown)
