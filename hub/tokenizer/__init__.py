"""Exact tokenizers from GGUF files and vocabulary files, built on the `tokenizers` library."""

from hub.tokenizer.reading import read_tokenizer
from hub.tokenizer.splitting import SplitRule
from hub.tokenizer.tokenizer import Tokenizer

__all__ = ["SplitRule", "Tokenizer", "read_tokenizer"]
