"""A model's tokenizer, without the model. Neither torch nor transformers is imported."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from hub.core.events import Progress
from hub.tokenizer import Tokenizer, read_tokenizer

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


def load_tokenizer(
    model: str | Path, *, pre_tokenizer: str | None = None, special_tokens: Iterable[str] = ()
) -> Tokenizer:
    """The tokenizer of a Hub model, a folder, a GGUF file, a `tokenizer.json` or a `vocab.json`.

    Only a Hub model's tokenizer files are downloaded, unless it is a GGUF file, which holds its own.

    Args:
        pre_tokenizer: One of llama.cpp's types or a plugin's, in place of what the files say.
        special_tokens: Control tokens to add. Those that the vocabulary lacks get the next free ids.
    """
    return read_tokenizer(locate_tokenizer(str(model)), pre_tokenizer=pre_tokenizer, special_tokens=special_tokens)


def locate_tokenizer(model: str, report: Callable[[Progress], object] = lambda progress: None) -> Path:
    """The file or folder that holds a model's tokenizer, fetched if need be."""
    # pathlib raises for a name that is too long.
    if os.path.exists(model) and not Path(model, "adapter_config.json").exists():  # noqa: PTH110
        return Path(model)
    from hub.core.generators import drain
    from hub.hf import fetch_tokenizer, parse_model  # The Hub's client is slow to import.

    return drain(fetch_tokenizer(parse_model(model)), report)


def restore_published(tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Makes transformers' tokenizer cut text as the folder's `tokenizer.json` does, and so as `load_tokenizer` does.

    A tokenizer class takes only the vocabulary from that file, and puts its own steps around it. The model was
    trained with the file's: SmolLM2's splits digits, and `GPT2Tokenizer` does not.
    """
    file, rebuilt = folder / "tokenizer.json", getattr(tokenizer, "backend_tokenizer", None)
    if rebuilt is not None and file.is_file():
        published = read_tokenizer(file).backend
        for step in ("normalizer", "pre_tokenizer", "model", "decoder"):
            setattr(rebuilt, step, getattr(published, step))
        rebuilt.add_tokens([token for _, token in sorted(published.get_added_tokens_decoder().items())])
