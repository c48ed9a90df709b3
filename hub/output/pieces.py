"""The bytes that a token stands for, and the text that tokens spell."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection
from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
# Special tokens that are part of an answer: boxes, their labels, and the cells of OTSL tables.
_CONTENT_MARKER = re.compile(
    r"<\|LOC_\w+\|>|<\|(?:box|quad|object_ref)_(?:start|end)\|>|</?(?:box|quad|point|ref)>|<loc_?\d+>"
    r"|<(?:[feulx]cel|nl)>"
)


def _byte_alphabet() -> dict[str, int]:
    """Byte-level vocabularies write a printable byte as itself, and number the others from U+0100."""
    spare = count(0x100)
    return {chr(byte if chr(byte).isprintable() and byte != 0x20 else next(spare)): byte for byte in range(256)}


_BYTE_OF = _byte_alphabet()


class Pieces:
    """A tokenizer's vocabulary, as bytes."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self._tokenizer = tokenizer
        self._added = tokenizer.added_tokens_decoder
        self._byte_level = "Ġ" not in tokenizer.convert_tokens_to_string(["a", "Ġb"])

    def __getitem__(self, token_id: int) -> bytes:
        """Empty for an id in the padding at the end of a model's vocabulary."""
        name = self._tokenizer.convert_ids_to_tokens(token_id) or ""
        if self._byte_level:
            verbatim = token_id in self._added or any(letter not in _BYTE_OF for letter in name)
            return name.encode() if verbatim else bytes(_BYTE_OF[letter] for letter in name)
        if byte := _FALLBACK_BYTE.fullmatch(name):
            return bytes.fromhex(byte[1])
        return (name if self.is_special(token_id) else name.replace("▁", " ")).encode()

    def is_special(self, token_id: int) -> bool:
        return token_id in self._added and self._added[token_id].special

    def loses_leading_space(self, token_id: int) -> bool:
        """SentencePiece puts a space before a text, and decoding takes it off again."""
        return self[token_id].startswith(b" ") and self._tokenizer.decode([token_id]).encode() == self[token_id][1:]


class Detokenizer:
    """Turns one answer's tokens into text, a whole character at a time.

    Special tokens are hidden, except `markers` and those that spell boxes and tables.
    """

    def __init__(self, pieces: Pieces, markers: Collection[str]) -> None:
        self._pieces = pieces
        self._markers = markers
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._started = False

    @property
    def mid_character(self) -> bool:
        return bool(self._utf8.getstate()[0])

    def push(self, token_id: int) -> str:
        piece = self._pieces[token_id]
        if not piece or (self._pieces.is_special(token_id) and not self._is_shown(piece.decode())):
            return ""
        if not self._started and self._pieces.loses_leading_space(token_id):
            piece = piece[1:]
        self._started = True
        return self._utf8.decode(piece)

    def _is_shown(self, name: str) -> bool:
        return name in self._markers or _CONTENT_MARKER.fullmatch(name) is not None
