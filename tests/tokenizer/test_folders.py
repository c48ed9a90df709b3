import json
import shutil

import pytest
from tokenizers import Tokenizer

from hub import load_tokenizer
from hub.core.errors import ModelError
from hub.models.tokenizers import locate_tokenizer
from tests.gguf_samples import ALPHABET
from tests.real_models import TEXT_MODEL

TEXT = "<|im_start|>user\nIt's  naïve: 你好 🙂\n\n    return 12345<|im_end|>"
MERGES = "#version: 0.2\n1 2\n# #\nĠ a\n"


@pytest.fixture
def folder(tmp_path):
    tokens = [*ALPHABET, "12", "##", "Ġa", "abc"]
    (tmp_path / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    (tmp_path / "merges.txt").write_text(MERGES, encoding="utf-8")
    return tmp_path


def configure(folder, **config):
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def pieces(source, text, **options):
    tokenizer = load_tokenizer(source, **options)
    return [tokenizer.decode([token_id]) for token_id in tokenizer.encode(text)]


def test_a_real_models_two_sets_of_files_agree(tmp_path):
    source = locate_tokenizer(TEXT_MODEL)
    expected = Tokenizer.from_file(str(source / "tokenizer.json")).encode(TEXT).ids
    for name in ("vocab.json", "merges.txt", "tokenizer_config.json"):
        shutil.copy(source / name, tmp_path)
    for tokenizer in (load_tokenizer(TEXT_MODEL), load_tokenizer(tmp_path, pre_tokenizer="smollm")):
        assert tokenizer.encode(TEXT) == expected
        assert tokenizer.decode(expected) == TEXT
        assert tokenizer.pad_id == tokenizer.token_id("<|im_end|>") and tokenizer.is_control(tokenizer.pad_id)
        assert "<|im_start|>" in tokenizer.chat_template


def test_bare_files_split_as_gpt2_unless_told_otherwise(folder):
    assert pieces(folder / "vocab.json", "12## a") == ["12", "##", " a"]
    assert pieces(folder, "12", pre_tokenizer="starcoder") == ["1", "2"]
    configure(folder, tokenizer_class="Qwen2Tokenizer")
    assert pieces(folder, "12") == ["1", "2"]


def test_a_named_type_replaces_that_of_tokenizer_json(folder):
    load_tokenizer(folder, special_tokens=["<x>"]).backend.save(str(folder / "tokenizer.json"))
    assert pieces(folder, "12<x>") == ["12", "<x>"]
    assert pieces(folder / "tokenizer.json", "12<x>", pre_tokenizer="qwen2") == ["1", "2", "<x>"]


def test_the_config_is_honoured(folder):
    added = {
        "300": {"content": "<mask>", "lstrip": True, "special": True},
        "305": {"content": "<turn>", "rstrip": True, "special": False},
    }
    configure(folder, added_tokens_decoder=added, pad_token={"content": "<mask>"}, ignore_merges=True)
    tokenizer = load_tokenizer(folder)
    assert tokenizer.encode("abc <mask><turn> \nabc") == [259, 300, 305, 259]
    assert tokenizer.encode("<mask><turn>", parse_special=False)[-2:] == [tokenizer.token_id(">"), 305]
    assert (tokenizer.pad_id, tokenizer.is_control(300), tokenizer.is_control(305)) == (300, True, False)
    configure(folder, add_prefix_space=True)
    assert pieces(folder, "a") == [" a"]


def test_files_saved_on_windows_read_the_same(folder):
    (folder / "merges.txt").write_text(MERGES + "\n", encoding="utf-8-sig", newline="\r\n")
    assert pieces(folder, "12## a") == ["12", "##", " a"]


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("merges.txt", "1 2\nx y\n", "Line 2 of .*merges.txt"),
        ("merges.txt", "", "merges.txt is empty"),
        ("vocab.json", '{"a": 0, "b', "vocab.json is cut off"),
        ("vocab.json", '{"a": "0"}', "the id '0'"),
        ("tokenizer.json", '{"model": ', "tokenizer.json is cut off"),
        ("tokenizer_config.json", '{"added_tokens_decoder": [1]}', "added_tokens_decoder"),
    ],
)
def test_a_broken_file_is_named(folder, name, contents, cause):
    (folder / name).write_text(contents)
    with pytest.raises(ModelError, match=cause):
        load_tokenizer(folder)


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    with pytest.raises(ModelError, match=r"no tokenizer\.json"):
        load_tokenizer(tmp_path)
