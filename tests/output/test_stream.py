import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import PreTrainedTokenizerFast

from hub.core.events import Notice, ReasoningDelta, TextDelta, Token, collect
from hub.core.messages import Message, Reasoning
from hub.core.request import Tool
from hub.output import AnswerStream, Dialect, choose_dialect
from hub.tokenizer import read_tokenizer
from tests.gguf_samples import CONTROL, byte_level_keys, sentencepiece_keys, write_gguf

SPECIAL = dict.fromkeys(["<think>", "</think>", "<|LOC_12|>", "<ref>", "<|pad|>", "<|stop|>"], CONTROL)
VOCABULARIES = {
    "byte-level": byte_level_keys(["Ġ a", "a Ã"], SPECIAL),
    "sentencepiece": sentencepiece_keys({"▁": -3, "a": -2, "▁a": -1}, SPECIAL),
}
THINKING = choose_dialect("<think>")


@pytest.fixture(scope="module", params=VOCABULARIES)
def tokenizer(request, tmp_path_factory):
    file = write_gguf(tmp_path_factory.mktemp("vocabulary") / "v.gguf", VOCABULARIES[request.param])
    return PreTrainedTokenizerFast(tokenizer_object=read_tokenizer(file).backend, eos_token="<|stop|>")


def stream(tokenizer, text_or_ids, dialect=THINKING, **options):
    ids = tokenizer.encode(text_or_ids, add_special_tokens=False) if isinstance(text_or_ids, str) else text_or_ids
    answer = AnswerStream(tokenizer, dialect, end_ids={tokenizer.eos_token_id}, **options)
    events = [event for token_id in ids for event in answer.push(Token(token_id))] + answer.finish()
    assert [token.id for event in events if not isinstance(event, Notice) for token in event.tokens] == ids
    return events


@given(text=st.text(st.sampled_from("a é中🙂\n<") | st.characters(codec="utf-8")))
def test_joined_deltas_equal_a_one_shot_decode(tokenizer, text):
    ids = tokenizer.encode(text, add_special_tokens=False)
    assert collect(stream(tokenizer, [*ids, tokenizer.eos_token_id])).text == tokenizer.decode(ids)


@given(ids=st.lists(st.integers(0, 280)))
def test_any_ids_are_each_carried_once_even_past_the_vocabulary(tokenizer, ids):
    events = stream(tokenizer, ids, tools=[Tool("f")], stop=["aa"])
    assert "<|stop|>" not in collect(events).text


def test_a_character_waits_for_its_last_byte(tokenizer):
    ids = tokenizer.encode("a🙂", add_special_tokens=False)
    whole = stream(tokenizer, ids, Dialect())[-1]
    assert (whole.text, b"".join(token.piece for token in whole.tokens)) == ("🙂", "🙂".encode())
    assert collect(stream(tokenizer, ids[:-1])).text == "a"


def test_special_tokens_are_hidden_unless_they_are_markers(tokenizer):
    events = stream(tokenizer, "<think>Hm.</think><|pad|><ref><|LOC_12|><|stop|>")
    assert collect(events) == Message.of("assistant", Reasoning("Hm."), "<ref><|LOC_12|>")
    reasoning = [event for event in events if isinstance(event, ReasoningDelta)]
    assert reasoning[-1].tokens[-1].piece == b"</think>"
    assert events[-1] == TextDelta("", (Token(tokenizer.eos_token_id, b"<|stop|>"),))


def test_a_special_token_can_be_a_stop_string(tokenizer):
    assert collect(stream(tokenizer, "a<|pad|>b", stop=["<|pad|>"])).text == "a"


def test_alternatives_get_their_pieces(tokenizer):
    a, pad = tokenizer.convert_tokens_to_ids(["a", "<|pad|>"])
    [event] = AnswerStream(tokenizer, Dialect()).push(Token(a, logprob=-1, alternatives=(Token(pad, logprob=-2),)))
    assert event.tokens == (Token(a, b"a", -1, (Token(pad, b"<|pad|>", -2),)),)
