"""What makes two prompts start alike."""

from collections.abc import Hashable, Sequence

Key = tuple[Hashable, ...]
"""A prompt's token ids, with the digest of its picture or clip in the place of each placeholder."""


def shared_length(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))
