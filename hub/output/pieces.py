"""The bytes that a token stands for, and the text that tokens spell."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from typing import TYPE_CHECKING

from hub.core.token_bytes import BYTE_LEVEL_SPACE, token_bytes

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class Pieces:
    """A tokenizer's vocabulary, as bytes."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self._tokenizer = tokenizer
        self._added = tokenizer.added_tokens_decoder
        self._byte_level = BYTE_LEVEL_SPACE not in tokenizer.convert_tokens_to_string(["a", BYTE_LEVEL_SPACE + "b"])

    def __getitem__(self, token_id: int) -> bytes:
        """Empty for an id in the padding at the end of a model's vocabulary."""
        name = self._tokenizer.convert_ids_to_tokens(token_id) or ""
        added, special = token_id in self._added, self.is_special(token_id)
        return token_bytes(name, byte_level=self._byte_level, added=added, special=special)

    def is_special(self, token_id: int) -> bool:
        return token_id in self._added and self._added[token_id].special

    def loses_leading_space(self, token_id: int) -> bool:
        """SentencePiece puts a space before a text, and decoding takes it off again."""
        return self[token_id].startswith(b" ") and self._tokenizer.decode([token_id]).encode() == self[token_id][1:]


class Detokenizer:
    """Turns one answer's tokens into text, a whole character at a time.

    A special token has no text unless `keeps` says so. One that `continues` a text keeps its first space.
    """

    def __init__(self, pieces: Pieces, keeps: Callable[[str], bool], *, continues: bool = False) -> None:
        self._pieces = pieces
        self._keeps = keeps
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._started = continues

    @property
    def mid_character(self) -> bool:
        return bool(self._utf8.getstate()[0])

    def push(self, token_id: int) -> str:
        piece = self._pieces[token_id]
        if not piece or (self._pieces.is_special(token_id) and not self._keeps(piece.decode())):
            return ""
        if not self._started and self._pieces.loses_leading_space(token_id):
            piece = piece[1:]
        self._started = True
        return self._utf8.decode(piece)
