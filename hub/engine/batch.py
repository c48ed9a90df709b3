"""What one step asks of the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from transformers import Cache


@dataclass(frozen=True, eq=False)
class Chunk:
    """One sequence's new tokens: a piece of its prompt, its latest token, or that token and a draft of the next.

    Attributes:
        position: That of the first token. The others follow on.
        cache: It holds all that comes before the tokens, and they are appended to it.
        logits: How many of the tokens, counted from the last, need the logits that follow them.
        exact: Otherwise only the likeliest tokens' logits need be exact.
        inputs: What else the model's forward needs where there are pictures: features, token types, positions.
    """

    tokens: list[int]
    position: int
    cache: Cache
    logits: int = 1
    exact: bool = True
    inputs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def positions(self) -> range:
        return range(self.position, self.position + len(self.tokens))


Batch = list[Chunk]
"""A chunk each of any number of sequences."""
