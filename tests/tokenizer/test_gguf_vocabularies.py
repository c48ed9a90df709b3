import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub import load_tokenizer
from hub.core.errors import InvalidRequest, ModelError
from hub.tokenizer.gguf_header import read_header
from hub.tokenizer.rules import RULES
from tests.gguf_samples import (
    ALPHABET,
    CONTROL,
    NORMAL,
    UNKNOWN,
    USER_DEFINED,
    byte_level_keys,
    random_model,
    sentencepiece_keys,
    vocabulary_keys,
    write_gguf,
)

ADDED = {"<pad>": CONTROL, "<é>": USER_DEFINED, "<unk>": UNKNOWN}


@pytest.fixture
def load(tmp_path):
    return lambda keys, **options: load_tokenizer(write_gguf(tmp_path / "v.gguf", keys), **options)


def pieces(tokenizer, text, **options):
    return [tokenizer.piece(i).decode(errors="replace") for i in tokenizer.encode(text, **options)]


@pytest.fixture(scope="module")
def byte_level_tokenizers(tmp_path_factory):
    keys = byte_level_keys(["Ġ Ġ", "a b", "1 2", "Ċ Ġ"], ADDED)
    file = write_gguf(tmp_path_factory.mktemp("vocabulary") / "v.gguf", keys)
    names = {rule: name for name, rule in RULES.items() if rule.byte_level}.values()
    return [load_tokenizer(file, pre_tokenizer=name) for name in names]


@settings(max_examples=40)
@given(
    text=st.lists(st.text() | st.sampled_from([*ADDED, "ab", "  ", "\r\n ", "1212", "Ġ"])).map("".join),
    parse_special=st.booleans(),
)
def test_with_a_byte_level_vocabulary_any_text_decodes_back_to_itself(byte_level_tokenizers, text, parse_special):
    for tokenizer in byte_level_tokenizers:
        assert tokenizer.decode(tokenizer.encode(text, parse_special=parse_special)) == text


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gpt-2", "I|'|M| it|'s| 12345|\n| x"),
        ("llama3", "I|'M| it|'s| |123|45|\n| x"),
        ("qwen2", "I|'M| it|'s| |1|2|3|4|5|\n| x"),
        ("gpt-4o", "I'M| it's| |123|45|\n| x"),
        ("afmoe", "I|'M| it|'s| |12|345|\n| x"),
        ("superbpe", "I'M it's |12|345|\n x"),
        ("tekken", "яблоко|Груша| ÉCOLEs"),
    ],
)
def test_rules_cut_where_their_models_do(name, expected):
    text = expected.replace("|", "")
    cuts = RULES[name].pre_tokenizer(ALPHABET).pre_tokenize_str(text)
    assert "|".join(text[start:end] for _, (start, end) in cuts) == expected


def test_the_type_decides_whether_merges_are_ignored(load):
    keys = byte_level_keys(added={"abc": NORMAL}, pre="llama-bpe")
    assert pieces(load(keys), "abc") == ["abc"]
    assert pieces(load(keys, pre_tokenizer="dbrx"), "abc") == ["a", "b", "c"]


def test_token_types_decide_what_is_parsed_and_skipped(load):
    tokenizer = load(byte_level_keys(added=ADDED, padding_token_id=258, unknown_token_id=260))
    pad, user, unknown = map(tokenizer.token_id, ADDED)
    assert tokenizer.encode("<pad><é><unk>") == [pad, user, unknown]
    assert pieces(tokenizer, "<pad><é><unk>", parse_special=False) == [*"<pad>", "<é>", *"<unk>"]
    assert tokenizer.decode([pad, user, unknown], skip_special=True) == "<é>"
    assert [tokenizer.is_special(i) for i in (pad, user, unknown, 1)] == [True, True, True, False]
    assert [tokenizer.is_control(i) for i in (pad, user, unknown, 1)] == [True, False, False, False]
    assert (tokenizer.pad_id, tokenizer.eos_id, tokenizer.token_id("absent")) == (pad, 0, None)


def test_the_caller_can_add_special_tokens(load):
    tokenizer = load(byte_level_keys(), special_tokens=["<new>"])
    assert tokenizer.encode("<new>") == [len(tokenizer) - 1] == [258]
    assert tokenizer.is_control(258)


def test_phi3s_tokens_swallow_the_white_space_after_them(load):
    tokenizer = load(byte_level_keys() | {"general.name": "Phi-3 mini"})
    assert pieces(tokenizer, " <|end|>\n a") == [" ", "<|end|>", "a"]


def test_sentencepiece_merges_by_score_and_falls_back_to_bytes(load):
    scores = {"▁": -9, "a": -9, "b": -9, "c": -9, "ab": -2, "bc": -1, "▁a": -3, "▁▁": -20, "▁▁▁": -20}
    tokenizer = load(sentencepiece_keys(scores))
    assert pieces(tokenizer, "abc") == [" a", "bc"]
    assert pieces(tokenizer, "   <s>c") == ["   ", " ", "<s>", " ", "c"]
    assert [tokenizer.piece(i) for i in tokenizer.encode("é")] == [b" ", b"\xc3", b"\xa9"]
    assert tokenizer.decode(tokenizer.encode("  é abc\n")) == "  é abc\n"


def test_a_byte_without_a_token_keeps_its_neighbours_apart(load):
    keys = vocabulary_keys(dict.fromkeys(["a", "b", "ab"], NORMAL), model="gpt2", pre="bloom", merges=["a b"])
    assert pieces(load(keys), "a\x04b") == ["a", "b"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (byte_level_keys(pre="klingon"), "'klingon' is unknown"),
        (byte_level_keys(pre="gemma4"), "writes a space as Ġ"),
        (byte_level_keys(model="t5"), "'t5' tokenizer"),
        (byte_level_keys(token_type=[1]), "token_type is malformed"),
        (byte_level_keys(tokens=[1, 2]), "tokens is malformed"),
        ({"general.architecture": "clip"}, "no vocabulary"),
    ],
)
def test_a_vocabulary_that_cannot_be_read_is_refused_by_name(load, keys, cause):
    with pytest.raises(ModelError, match=cause):
        load(keys)


def test_bad_ids_and_text_are_refused(load):
    tokenizer = load(byte_level_keys())
    with pytest.raises(InvalidRequest, match="id -1"):
        tokenizer.decode([-1])
    with pytest.raises(InvalidRequest, match="Character 2"):
        tokenizer.encode("a\ud800")


def test_only_the_header_is_needed_and_any_cut_in_it_is_reported(tmp_path):
    file = write_gguf(tmp_path / "m.gguf", *random_model("llama"))
    header = file.read_bytes()[: min(entry.start for entry in read_header(file).tensors.values())]
    file.write_bytes(header)
    assert load_tokenizer(file).encode("<|end|>") == [0]
    for length in [*range(30), *range(30, len(header) - 32, 37)]:
        file.write_bytes(header[:length])
        with pytest.raises(ModelError, match=r"m\.gguf is cut off"):
            load_tokenizer(file)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"version https://git-lfs", "not a GGUF file"),
        (b"GGUF" + struct.pack(">I", 3), "little-endian"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 8, 2**60), "cut off"),
        (b"GGUF" + struct.pack("<IQQQI", 3, 0, 1, 0, 99), "unknown type 99"),
    ],
)
def test_a_damaged_file_is_refused_at_once(tmp_path, contents, cause):
    (tmp_path / "m.gguf").write_bytes(contents)
    with pytest.raises(ModelError, match=cause):
        load_tokenizer(tmp_path / "m.gguf")
