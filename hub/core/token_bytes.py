"""The two ways in which vocabularies write bytes as text."""

import re
from itertools import count

_FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")

BYTE_LEVEL_SPACE = "Ġ"
SENTENCEPIECE_SPACE = "▁"


def _byte_alphabet() -> dict[str, int]:
    """A printable byte is written as itself, and the others are numbered from U+0100."""
    spare = count(0x100)
    return {chr(byte if chr(byte).isprintable() and byte != 0x20 else next(spare)): byte for byte in range(256)}


_BYTE_OF = _byte_alphabet()


def token_bytes(name: str, *, byte_level: bool, added: bool, special: bool) -> bytes:
    """The bytes that a vocabulary's entry stands for. Added tokens are not written in the byte alphabet."""
    if byte_level:
        verbatim = added or any(letter not in _BYTE_OF for letter in name)
        return name.encode() if verbatim else bytes(_BYTE_OF[letter] for letter in name)
    if byte := _FALLBACK_BYTE.fullmatch(name):
        return bytes.fromhex(byte[1])
    return (name if special else name.replace(SENTENCEPIECE_SPACE, " ")).encode()
