"""Assembles a `tokenizers` BPE from a vocabulary, its merges and a split rule."""

from collections.abc import Mapping

import tokenizers
from tokenizers import decoders, models, normalizers

from hub.core.errors import ModelError
from hub.core.token_bytes import BYTE_LEVEL_SPACE, SENTENCEPIECE_SPACE
from hub.tokenizer.splitting import SplitRule

Merge = tuple[str, str]


def build_bpe(
    vocabulary: dict[str, int],
    merges: list[Merge],
    rule: SplitRule,
    *,
    unknown: str | None = None,
    space_prefix: bool = False,
) -> tokenizers.Tokenizer:
    """`space_prefix` puts a space before the text, and before each stretch of it that follows an added token."""
    _check_alphabet(vocabulary, rule)
    unknown = None if rule.byte_level else unknown
    model = models.BPE(
        vocabulary, merges, unk_token=unknown, byte_fallback=not rule.byte_level, ignore_merges=rule.ignore_merges
    )
    backend = tokenizers.Tokenizer(model)
    backend.pre_tokenizer = rule.pre_tokenizer(vocabulary)
    normalizing: list[normalizers.Normalizer] = [normalizers.Prepend(" ")] if space_prefix else []
    if rule.byte_level:
        backend.decoder = decoders.ByteLevel()
    else:
        normalizing.append(normalizers.Replace(" ", SENTENCEPIECE_SPACE))
        decoding = [decoders.Replace(SENTENCEPIECE_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
        backend.decoder = decoders.Sequence([*decoding, decoders.Strip(" ", 1, 0)] if space_prefix else decoding)
    if normalizing:
        backend.normalizer = normalizers.Sequence(normalizing)
    return backend


def parse_merge(line: str) -> Merge:
    """The two tokens of `left right`. The first may itself be a space."""
    left, _, right = line[1:].partition(" ")
    return line[:1] + left, right


def merges_by_score(scores: Mapping[str, float], vocabulary: Mapping[str, int]) -> list[Merge]:
    """The merges that make BPE act as SentencePiece, which joins whichever neighbours give the best-scoring token.

    Among equal scores it joins the leftmost. Llama 2's runs of spaces all score alike, and putting the longer
    runs first makes a run grow from its left end in the same way.
    """
    ranked = sorted(sorted(scores, key=len, reverse=True), key=scores.__getitem__, reverse=True)
    return [
        (left, right)
        for token in ranked
        for cut in range(len(token) - 1, 0, -1)
        if (left := token[:cut]) in vocabulary and (right := token[cut:]) in vocabulary
    ]


def can_apply(merge: Merge, vocabulary: Mapping[str, int]) -> bool:
    left, right = merge
    return left in vocabulary and right in vocabulary and left + right in vocabulary


def _check_alphabet(vocabulary: Mapping[str, int], rule: SplitRule) -> None:
    """A rule for the other alphabet would lose every space, or spell it in bytes."""
    if rule.byte_level and BYTE_LEVEL_SPACE not in vocabulary and SENTENCEPIECE_SPACE in vocabulary:
        raise _wrong_alphabet(SENTENCEPIECE_SPACE, "gemma4")
    if not rule.byte_level and BYTE_LEVEL_SPACE in vocabulary and SENTENCEPIECE_SPACE not in vocabulary:
        raise _wrong_alphabet(BYTE_LEVEL_SPACE, "gpt-2")


def _wrong_alphabet(space: str, example: str) -> ModelError:
    return ModelError(
        f"This vocabulary writes a space as {space}, and the pre-tokenizer type does not. "
        f"Name a type that does, such as --pre-tokenizer {example}."
    )
