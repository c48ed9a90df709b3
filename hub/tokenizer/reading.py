"""Finds the tokenizer in a file or a folder."""

from collections.abc import Iterable
from pathlib import Path

from tokenizers import AddedToken

from hub.core.errors import InvalidRequest, ModelError
from hub.tokenizer.folders import from_tokenizer_json, from_vocab_and_merges
from hub.tokenizer.gguf_header import read_header
from hub.tokenizer.gguf_vocabulary import GgufVocabulary
from hub.tokenizer.tokenizer import Tokenizer


def read_tokenizer(path: Path, *, pre_tokenizer: str | None = None, special_tokens: Iterable[str] = ()) -> Tokenizer:
    """The tokenizer of a GGUF file, a model's folder, or one of the tokenizer files in such a folder."""
    tokenizer = _read(path, pre_tokenizer)
    tokens = list(special_tokens)
    if "" in tokens:
        raise InvalidRequest("A special token cannot be empty.")
    if not tokens:
        return tokenizer
    tokenizer.backend.add_special_tokens([AddedToken(token, normalized=False) for token in tokens])
    return Tokenizer(tokenizer.backend, tokenizer.names, tokenizer.chat_template)


def _read(path: Path, pre_tokenizer: str | None) -> Tokenizer:
    if path.is_dir():
        return _read(_file_in(path), pre_tokenizer)
    if path.name in ("vocab.json", "merges.txt"):
        return from_vocab_and_merges(path.parent, pre_tokenizer)
    if path.name == "tokenizer_config.json":
        return _read(path.parent, pre_tokenizer)
    if path.suffix.lower() == ".json":
        return from_tokenizer_json(path, pre_tokenizer)
    return GgufVocabulary(read_header(path)).tokenizer(pre_tokenizer)


def _file_in(folder: Path) -> Path:
    # All the quantizations of a model share its vocabulary, and the first of its shards holds it.
    ggufs = sorted(file for file in folder.glob("*.gguf") if "mmproj" not in file.name.lower())
    for file in (folder / "tokenizer.json", folder / "vocab.json", *ggufs):
        if file.is_file():
            return file
    raise ModelError(
        f"{folder} has no tokenizer.json, no vocab.json with merges.txt, and no GGUF file. "
        "transformers' `save_pretrained` writes tokenizer.json for a tokenizer in another form."
    )
