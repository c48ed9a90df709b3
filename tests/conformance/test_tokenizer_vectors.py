"""Our tokenizers against the ids that llama.cpp gives."""

import json
from itertools import groupby
from pathlib import Path

import pytest

from hub import load_tokenizer

VECTORS = Path(__file__).parents[3] / "shared" / "tokenizer-vectors"
pytestmark = pytest.mark.skipif(not VECTORS.is_dir(), reason="../shared/tokenizer-vectors is not here")


def test_every_pre_tokenizer_type_is_exact():
    rows = map(json.loads, (VECTORS / "pre-tokenizers" / "vectors.jsonl").read_bytes().splitlines())
    types, wrong = set(), []
    for name, run in groupby(rows, key=lambda row: row["pre"]):
        types.add(name)
        encode = load_tokenizer(VECTORS / "pre-tokenizers" / f"{name}.gguf").encode
        wrong += [row for row in run if encode(row["text"], parse_special=row["parse_special"]) != row["ids"]]
    assert wrong == []
    assert len(types) == 48


@pytest.mark.parametrize("name", ["deepseek-coder", "falcon", "gpt-2", "llama-spm", "mpt", "starcoder"])
def test_real_vocabularies_are_exact(name):
    file = VECTORS / "llama-cpp" / f"ggml-vocab-{name}.gguf"
    texts = Path(f"{file}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [[int(word) for word in line.split()] for line in Path(f"{file}.out").read_text().splitlines()]
    tokenizer = load_tokenizer(file)
    assert [tokenizer.encode(text, parse_special=False) for text in texts] == expected
    assert [tokenizer.decode(ids) for ids in expected] == texts
