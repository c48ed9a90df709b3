"""A model's prompt and the Tokenizer tab cut text alike: as the published `tokenizer.json` does."""

import json
import shutil

import pytest
import transformers as tf
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers

from hub.core.generators import drain
from hub.core.options import LoadOptions
from hub.hf import fetch, parse_model
from hub.models.loading import load_model
from hub.models.tokenizers import load_tokenizer, restore_published
from hub.service.tokenizing import Tokenizing
from tests.families.harness import Subject, greedy, user
from tests.real_models import TEXT_MODEL, VISION_MODEL
from tests.tiny import checkpoint

STEPS = "Steps:\n\n1. Mix\n\n2. Bake"


def shown(model, text, *, templated=False):
    tokenized = drain(Tokenizing().tokenize(str(model), text, templated=templated, parse_special=True))
    return [piece.id for piece in tokenized.pieces]


def name_class(folder, tokenizer_class):
    file = folder / "tokenizer_config.json"
    config = json.loads(file.read_bytes()) if file.exists() else {}
    file.write_text(json.dumps(config | {"tokenizer_class": tokenizer_class}))


@pytest.mark.parametrize("tokenizer_class", ["GPT2Tokenizer", "Qwen2Tokenizer", "GemmaTokenizer"])
def test_every_step_that_a_class_replaces_is_restored(tmp_path, tokenizer_class):
    names = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "ĊĊ", "mix", "<unk>"]
    vocabulary = {name: index for index, name in enumerate(names)}
    published = Tokenizer(models.BPE(vocabulary, [("Ċ", "Ċ")], ignore_merges=True))
    published.normalizer = normalizers.Lowercase()
    published.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.ByteLevel(False)])
    published.decoder = decoders.ByteLevel()
    published.save(str(tmp_path / "tokenizer.json"))
    name_class(tmp_path, tokenizer_class)
    text = "Mix\n\n1 é"
    tokenizer, expected = getattr(tf, tokenizer_class).from_pretrained(tmp_path), load_tokenizer(tmp_path).encode(text)
    assert tokenizer.encode(text, add_special_tokens=False) != expected

    restore_published(tokenizer, tmp_path)
    assert tokenizer.encode(text, add_special_tokens=False) == expected == published.encode(text).ids
    assert tokenizer.decode(expected) == text.lower()


def test_an_early_llama_files_end_token_counts_right_after_a_word(tmp_path):
    published = Tokenizer(models.BPE({"<unk>": 0, "<s>": 1, "</s>": 2, "▁": 3, "a": 4}, [], unk_token="<unk>"))
    published.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    published.add_special_tokens([AddedToken(name, normalized=True) for name in ("<unk>", "<s>", "</s>")])
    published.save(str(tmp_path / "tokenizer.json"))
    tokenizer = tf.LlamaTokenizer.from_pretrained(tmp_path)
    restore_published(tokenizer, tmp_path)
    assert tokenizer.encode("a</s>", add_special_tokens=False) == shown(tmp_path, "a</s>") == [3, 4, 2]


def test_a_processor_gets_the_published_tokenizer_too(tmp_path):
    folder = shutil.copytree(checkpoint("qwen3_vl"), tmp_path / "model")
    published = Tokenizer.from_file(str(folder / "tokenizer.json"))
    published.normalizer = normalizers.Lowercase()
    published.save(str(folder / "tokenizer.json"))
    name_class(folder, "Qwen2Tokenizer")
    assert load_model(folder, LoadOptions()).processor(text=STEPS)["input_ids"] == [shown(folder, STEPS.lower())]


def test_the_tab_shows_the_bos_that_a_prompt_gets():
    folder = checkpoint("llama2", "{{ messages[0].content }}")
    subject = Subject(folder)
    ids = shown(folder, "Hi", templated=True)
    assert ids == subject.prompt_ids(greedy(user("Hi"))) == [subject.stock.tokenizer.bos_token_id, *shown(folder, "Hi")]


@pytest.mark.slow
@pytest.mark.parametrize("model", [TEXT_MODEL, VISION_MODEL])
def test_smol_models_read_digits_as_they_were_trained_to(model):
    subject = Subject(drain(fetch(parse_model(model))))
    assert len(subject.stock.tokenizer.encode(STEPS)) == len(shown(model, STEPS)) == 10
    assert subject.prompt_ids(greedy(user(STEPS))) == shown(model, STEPS, templated=True)
