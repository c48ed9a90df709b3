import json
from collections import Counter
from functools import reduce

import numpy as np
import pytest
import torch
import transformers as tf
from hypothesis import given
from hypothesis import strategies as st

from hub.core.errors import InvalidRequest, ModelError
from hub.core.events import ReasoningDelta, collect
from hub.core.messages import Message, Reasoning, ToolCall
from hub.core.request import Request, Sampling, Tool
from hub.engine.distribution import BLOCK, Scores, sample, shortlist
from hub.engine.sampling import Samplers
from hub.output import AnswerStream, Dialect, choose_dialect
from hub.tokenizer import read_tokenizer
from tests.gguf_samples import CONTROL, USER_DEFINED, byte_level_keys, write_gguf

END, WIDTH = 0, 300
CHAT = (Message.of("user", "Hello"),)
GREEDY = Sampling(temperature=0)
MARKERS = {"<think>": CONTROL, "</think>": CONTROL, "<tool_call>": USER_DEFINED, "</tool_call>": USER_DEFINED}
SCHEMA = {
    "type": "object",
    "properties": {
        "count": {"type": "integer", "minimum": 0, "maximum": 9},
        "unit": {"enum": ["m", "12"]},
        "code": {"type": "string", "pattern": "^[0-9]{2}$"},
        "flags": {"$ref": "#/$defs/flags"},
    },
    "required": ["count", "unit", "code", "flags"],
    "$defs": {"flags": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2}},
}


def dialect(tools="qwen-json"):
    return choose_dialect("{% if tools %}<think>{% endif %}", tool_parser=tools)


@pytest.fixture(scope="module", params=[MARKERS, {}], ids=["marker tokens", "spelled markers"])
def tokenizer(request, tmp_path_factory):
    keys = byte_level_keys(["Ċ Ċ", "> !", "Ġ Ġ"], request.param)
    file = write_gguf(tmp_path_factory.mktemp("vocabulary") / "v.gguf", keys)
    return tf.PreTrainedTokenizerFast(tokenizer_object=read_tokenizer(file).backend)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    file = write_gguf(tmp_path_factory.mktemp("vocabulary") / "v.gguf", byte_level_keys())
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=read_tokenizer(file).backend)
    samplers = Samplers(tokenizer, WIDTH, {END}, Dialect())
    return lambda sampling, prompt=(), **options: samplers.start(Request(CHAT, **options), sampling, prompt, False)


def answer(tokenizer, chosen, *, wish="", prompt="", limit=400, seed=0, **options):
    """The events of a model that says `wish`, as text or ids, where it may, and otherwise anything."""
    request = Request(CHAT, **options)
    stream = AnswerStream(tokenizer, chosen, prompt_text=prompt, tools=request.tools, end_ids={END})
    sampling = Sampling(temperature=0, max_tokens=limit)
    samplers = Samplers(tokenizer, WIDTH, {END}, chosen)
    sampler = samplers.start(request, sampling, tokenizer.encode(prompt), stream.thinking)
    wished = tokenizer.encode(wish) if isinstance(wish, str) else wish
    random, events = torch.Generator().manual_seed(seed), []
    for _ in range(limit):
        logits = torch.randn(WIDTH, generator=random)
        logits[wished[:1]] = 100
        token = sampler.choose(logits)
        wished = wished[1:] if wished[:1] == [token.id] else wished
        events += stream.push(token)
        if token.id == END:
            break
    return events + stream.finish()


def assert_follows_schema(text):
    value = json.loads(text)
    assert list(value) == SCHEMA["required"]
    assert value["count"] in range(10) and value["unit"] in ("m", "12")
    assert value["code"].isdigit() and len(value["code"]) == 2
    assert len(value["flags"]) <= 2 and all(isinstance(flag, bool) for flag in value["flags"])


@given(
    st.integers(0, 1000),
    st.sampled_from([0.05, 1.0, 4.0]),
    st.sampled_from([0.2, 1.0, 2.0]),
    st.sampled_from([0, 1, 40, 2000, 10**6]),
    st.sampled_from([0.1, 0.9, 0.99, 1.0]),
    st.sampled_from([0.0, 0.05, 1.0]),
    st.sampled_from([0.0, 0.999]),
)
def test_the_shortlist_gives_the_distribution_of_the_whole_vocabulary(seed, spread, heat, top_k, top_p, min_p, masked):
    random = np.random.default_rng(seed)
    scores = (random.standard_normal(5003) * spread).astype(np.float32)
    scores[1:][random.random(5002) < masked] = -np.inf
    warpers = [tf.TemperatureLogitsWarper(heat), tf.TopKLogitsWarper(top_k or len(scores))]
    warpers += [tf.TopPLogitsWarper(top_p), tf.MinPLogitsWarper(min_p)]
    expected = tf.LogitsProcessorList(warpers)(None, torch.from_numpy(scores)[None].double())[0].softmax(0).numpy()

    row, sampling = Scores(torch.from_numpy(scores)), Sampling(temperature=heat, top_k=top_k, top_p=top_p, min_p=min_p)
    ids, weights = shortlist(row, sampling) or (np.arange(len(scores)), row.weights(scores, heat))
    ours = np.zeros(len(scores))
    ours[ids] = weights / weights.sum()
    # Rounding may put the last of thousands of nearly equal tokens on the other side of top_p.
    assert np.abs(ours - expected).sum() < (5e-3 if spread < 1 else 5e-4)


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(top_k=9)])
def test_draws_follow_the_weights(sampling):
    weights, random = torch.zeros(1000), np.random.default_rng(0)
    weights[[0, 255, 256, 999]] = torch.tensor([1.0, 2, 3, 4])
    scores = Scores(weights.log())
    counts = Counter(sample(scores, sampling, random) for _ in range(5000))
    assert {i: count / 5000 for i, count in counts.items()} == pytest.approx(
        {0: 0.1, 255: 0.2, 256: 0.3, 999: 0.4}, 0.1
    )


@pytest.mark.parametrize("narrowing", [{}, {"temperature": 0}, {"top_k": 20}, {"top_p": 0.9}, {"min_p": 0.05}])
def test_only_a_sliver_of_the_vocabulary_leaves_its_device(narrowing, monkeypatch):
    logits, copied, to_host = (
        torch.randn(1200 * BLOCK, generator=torch.Generator().manual_seed(0)),
        [],
        torch.Tensor.cpu,
    )
    logits[[5, 70_000, 150_000]] += 16
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: copied.append(tensor.numel()) or to_host(tensor))
    assert sample(Scores(logits), Sampling(**narrowing), np.random.default_rng(0)) in (5, 70_000, 150_000)
    assert 0 < sum(copied) < len(logits) / 30


def test_a_seed_repeats_whatever_else_is_drawn(start):
    flat = torch.zeros(WIDTH)
    first, second, other = (start(Sampling(seed=seed)) for seed in (-5, -5, 6))
    alone = [first.choose(flat).id for _ in range(10)]
    between, others = zip(*((second.choose(flat).id, other.choose(flat).id) for _ in range(10)), strict=True)
    assert alone == list(between) != list(others)


@pytest.mark.parametrize(
    ("penalty", "expected"),
    [
        ({"repetition_penalty": 2}, [2, 3, 1, 1]),
        ({"presence_penalty": 0.6}, [1, 2, 1, 1]),
        ({"frequency_penalty": 0.6}, [1, 2, 1, 3]),
    ],
)
def test_only_the_repetition_penalty_counts_the_prompt(start, penalty, expected):
    logits = torch.zeros(WIDTH)
    logits[1:4] = torch.tensor([4, 3.5, 3])
    sampler = start(Sampling(temperature=0, **penalty), prompt=[1])
    assert [sampler.choose(logits).id for _ in expected] == expected
    assert logits[1] == 4


def test_logprobs_are_those_of_the_raw_distribution(start):
    logits = torch.randn(WIDTH, generator=torch.Generator().manual_seed(0))
    sampling = Sampling(temperature=0.3, top_k=2, repetition_penalty=3)
    token = start(sampling, prompt=[int(logits.argmax())], logprobs=5, schema=SCHEMA).choose(logits)
    raw = logits.log_softmax(0)
    assert token.logprob == pytest.approx(raw[token.id].item(), abs=1e-5)
    assert [other.id for other in token.alternatives] == raw.topk(5).indices.tolist()
    assert [other.logprob for other in token.alternatives] == pytest.approx(raw.topk(5).values.tolist(), abs=1e-5)


def test_a_bias_moves_the_choice_and_the_lowest_rules_a_token_out(start):
    logits = torch.zeros(WIDTH)
    logits[[5, 6, 7]] = torch.tensor([500.0, 2, 1])
    assert start(GREEDY, logit_bias={5: -100}).choose(logits).id == 6
    assert start(GREEDY, logit_bias={5: -100, 7: 1.5}).choose(logits).id == 7
    with pytest.raises(InvalidRequest, match=f"token {WIDTH}, and this model's last is {WIDTH - 1}"):
        start(GREEDY, logit_bias={WIDTH: 1})


def test_a_schema_overrules_a_ban(tokenizer):
    banned = dict.fromkeys(tokenizer.encode("7"), -100)
    assert collect(answer(tokenizer, Dialect(), schema={"const": 7}, logit_bias=banned)).text == "7"


@pytest.mark.parametrize(
    ("options", "thought"),
    [
        ({"reasoning_effort": "none"}, 0),
        ({"reasoning_effort": "minimal"}, 256),
        ({"reasoning_effort": "high"}, 270),
        ({"reasoning_effort": "none", "thinking_budget": 3}, 3),
    ],
)
def test_an_effort_is_a_budget(tokenizer, options, thought):
    wish = [*tokenizer.encode("x" * 270 + "</think>"), END]
    events = answer(tokenizer, dialect(), wish=wish, prompt="<think>\n", limit=600, **options)
    assert "".join(event.text for event in events if isinstance(event, ReasoningDelta)) == "x" * thought


def test_overflowed_logits_are_an_error_and_not_an_answer(start):
    with pytest.raises(ModelError, match="--dtype"):
        start(GREEDY).choose(torch.full((WIDTH,), torch.nan, dtype=torch.bfloat16))


@pytest.mark.parametrize("prompt", ["", "<think>\n"])
@pytest.mark.parametrize(("budget", "limit", "thought"), [(0, 100, 0), (5, 100, 5), (500, 40, 20)])
def test_the_budget_closes_the_reasoning_and_leaves_room(tokenizer, prompt, budget, limit, thought):
    wish = ("" if prompt else "<think>") + "x" * 200
    message = collect(answer(tokenizer, dialect(), wish=wish, prompt=prompt, limit=limit, thinking_budget=budget))
    assert "".join(part.text for part in message.parts if isinstance(part, Reasoning)) == "x" * thought
    assert message.text.startswith("xxxx")


def test_the_budget_lets_a_character_end(tokenizer):
    events = answer(tokenizer, dialect(), wish="🙂" * 20, prompt="<think>", limit=40, thinking_budget=5)
    assert "".join(event.text for event in events if isinstance(event, ReasoningDelta)) == "🙂🙂"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("prompt", "wish"),
    [("", "No."), ("<think>", "<|end|>"), ("<think>", "Hm.</think>\n\nNo."), ("<think>", "Hm.</think>!")],
)
def test_a_schema_is_followed_after_any_reasoning(tokenizer, seed, prompt, wish):
    events = answer(tokenizer, dialect(), wish=wish, prompt=prompt, seed=seed, schema=SCHEMA)
    assert_follows_schema(collect(events).text)


def test_a_model_may_begin_to_reason_before_a_schema_unless_the_prompt_closed_it(tokenizer):
    def parts(prompt):
        return collect(answer(tokenizer, dialect(), wish="<think>Hm.</think>", prompt=prompt, schema=SCHEMA)).parts

    assert (Reasoning("Hm.") in parts("")) == ("<think>" in tokenizer.get_added_vocab())
    assert Reasoning("Hm.") not in parts("<think>\n\n</think>\n\n")


def test_white_space_cannot_run_on(tokenizer):
    events = answer(tokenizer, Dialect(), wish='{"count":' + " " * 500, schema=SCHEMA)
    assert_follows_schema(collect(events).text)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["qwen-json", "qwen-xml", "llama3", "none"])
def test_a_required_call_is_made_in_the_models_form(tokenizer, form, seed):
    options = {"tools": (Tool("measure", parameters=SCHEMA),), "tool_choice": "required", "thinking_budget": 3}
    *_, call = collect(answer(tokenizer, dialect(form), wish="No.", prompt="<think>", seed=seed, **options)).parts
    assert isinstance(call, ToolCall) and call.name == "measure"
    assert_follows_schema(call.arguments)


@pytest.mark.parametrize(
    ("form", "opening"),
    [
        ("qwen-json", "Hm. <tool_call>"),
        ("qwen-xml", "Hm. <tool_call>"),
        ("none", "Hm. <tool_call>"),
        ("llama3", '{"type": "function", "name":"measure"'),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_strict_call_is_enforced_once_it_opens(tokenizer, form, opening, seed):
    tools = (Tool("measure", parameters=SCHEMA, strict=True),)
    wish = [*tokenizer.encode(opening), END]
    *words, call = collect(answer(tokenizer, dialect(form), wish=wish, seed=seed, tools=tools)).parts
    assert ([part.text for part in words], call.name) == ([] if form == "llama3" else ["Hm."], "measure")
    assert_follows_schema(call.arguments)


@pytest.mark.parametrize(
    ("form", "text"), [("llama3", '{"name": "Ann", "age": 3}'), ("qwen-json", "<think>A <tool_call>?</think>No.")]
)
def test_what_only_looks_like_a_strict_call_is_left_free(tokenizer, form, text):
    tools = (Tool("measure", parameters=SCHEMA, strict=True),)
    said = collect(answer(tokenizer, dialect(form), wish=[*tokenizer.encode(text), END], tools=tools))
    assert said.text == text.rpartition("</think>")[2]


def test_no_token_runs_from_a_strict_calls_marker_into_what_no_call_begins_with(tokenizer):
    tools = (Tool("measure", parameters=SCHEMA, strict=True),)
    wish = tokenizer.encode("<tool_call") + tokenizer.encode(">!")
    assert "<tool_call>!" not in collect(answer(tokenizer, dialect(), wish=wish, limit=20, tools=tools)).text


def test_free_text_in_a_required_xml_call_is_as_the_model_writes_it(tokenizer):
    tools = (Tool("other"), Tool("say", parameters={"properties": {"text": {"type": "string"}}}))
    wish = '<tool_call>\n<function=say>\n<parameter=text>\n a "b"\nc\n</parameter>\n</function>\n</tool_call>'
    [call] = collect(answer(tokenizer, dialect("qwen-xml"), wish=wish, tools=tools, tool_choice="required")).parts
    assert (call.name, json.loads(call.arguments)) == ("say", {"text": ' a "b"\nc'})


def test_with_a_schema_an_optional_tool_can_still_be_called(tokenizer):
    wish = '<tool_call>\n{"name": "now", "arguments": {}}\n</tool_call>'
    [call] = collect(answer(tokenizer, dialect(), wish=wish, tools=(Tool("now"),), schema=SCHEMA)).parts
    assert call.name == "now"


@pytest.mark.parametrize(
    ("schema", "wish"),
    [
        ({"type": "object"}, '{"any": [1, null]}'),
        ({"properties": {"a": {}}, "additionalProperties": True}, '{"a": 1, "b": 2}'),
        ({"properties": {"a": {}}, "required": ["b"]}, '{"b": 2}'),
        ({"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}, "required": ["b"]}]}, '{"a": 1, "b": 2}'),
    ],
)
def test_keys_that_a_schema_needs_or_invites_stay_possible(tokenizer, schema, wish):
    assert collect(answer(tokenizer, Dialect(), wish=wish, schema=schema)).text == wish


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "colour"}, "colour"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"type": "string", "pattern": "(?=a)"}, "look-around"),
        ({"$ref": "#/nowhere"}, "nowhere"),
        ({"properties": 3}, "properties"),
        (reduce(lambda inner, _: {"items": inner}, range(2000), {}), "nested"),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_refused(start, schema, cause):
    with pytest.raises(InvalidRequest, match=cause):
        start(GREEDY, schema=schema)
