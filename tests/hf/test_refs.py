import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.core.errors import ModelNotFound
from hub.hf import ModelRef, parse_model
from hub.hf.cache import CachedRepo, cache_root


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" Qwen/Qwen3.5-0.8B\n", ModelRef("Qwen/Qwen3.5-0.8B")),
        ("gpt2", ModelRef("gpt2")),
        ("a/b@refs/pr/11", ModelRef("a/b", "refs/pr/11")),
        ("a/b:Q4_K_M", ModelRef("a/b", gguf="Q4_K_M")),
        ("a/b:b-f16.gguf", ModelRef("a/b", gguf="b-f16.gguf")),
        ("a/b@v2:Q8_0", ModelRef("a/b", "v2", "Q8_0")),
        ("a/b:Q8_0@v2", ModelRef("a/b", "v2", "Q8_0")),
        ("https://huggingface.co/a/b/?library=transformers#usage", ModelRef("a/b")),
        ("huggingface.co/a/b/discussions/3", ModelRef("a/b")),
        ("hf.co/a/b:Q4_K_M", ModelRef("a/b", gguf="Q4_K_M")),
        ("https://huggingface.co/a/b/tree/refs%2Fpr%2F11", ModelRef("a/b", "refs/pr/11")),
        ("https://huggingface.co/a/b/blob/v2/config.json", ModelRef("a/b", "v2")),
        ("https://huggingface.co/a/b/resolve/main/q/b.gguf?download=true", ModelRef("a/b", gguf="q/b.gguf")),
    ],
)
def test_hub_names(text, expected):
    assert parse_model(text) == expected == parse_model(str(expected))
    assert not expected.is_local


def test_a_path_that_exists_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "мой файл.GGUF").touch()
    assert parse_model("a/b") == ModelRef(path=tmp_path / "a/b")
    assert parse_model("мой файл.GGUF").is_gguf


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("", "does not name a model"),
        ("a/b/c", "does not name a model"),
        ("a/b@../../x", "does not name a model"),
        ("a b" * 2000, "does not name a model"),
        ("https://example.org/a/b", "does not name a model"),
        ("https://huggingface.co/datasets/a/b", "not a model's page"),
        ("./nowhere", "no folder or file"),
        ("models/nowhere.gguf", "no folder or file"),
        (r"C:\models\nowhere", "no folder or file"),
        (__file__, "name the folder"),
    ],
    ids=lambda value: value[-24:],
)
def test_refusals(text, sentence):
    with pytest.raises(ModelNotFound, match=sentence):
        parse_model(text)


@given(st.lists(st.sampled_from(["a", "b/c", "/", "@", ":", "..", ".", "-", "\0", "é", "hf.co/", "/tree/", "%2F"])))
def test_any_text_is_refused_or_reads_back_and_stays_in_the_cache(pieces):
    try:
        ref = parse_model("".join(pieces))
    except ModelNotFound:
        return
    assert parse_model(str(ref)) == ref
    assert ref.is_local or (CachedRepo(ref.repo).folder / "refs" / ref.revision).resolve().is_relative_to(cache_root())
