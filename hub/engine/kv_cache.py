"""Frozen copies of a sequence's key-value cache."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from hub.models.cache_layers import BlockLayer, can_rewind
from hub.models.tensors import storage_bytes

States = Mapping[int, Any]
"""Copies, by index, of the layers that cannot be rewound: recurrent ones and sliding windows."""


def copy_states(cache: Cache) -> States:
    return {i: copy.deepcopy(layer) for i, layer in enumerate(cache.layers) if not isinstance(layer, BlockLayer)}


@dataclass(frozen=True)
class CacheSnapshot:
    """A cache that later sequences can start from.

    Full-attention layers can be cut anywhere. The others are known only at `checkpoints`, by length;
    a model that has no others has `None` there.
    """

    attention: Mapping[int, tuple[Tensor, Tensor]]
    checkpoints: Mapping[int, States] | None

    @classmethod
    def of(cls, cache: Cache, checkpoints: Mapping[int, States]) -> CacheSnapshot:
        """Take over the buffers of a cache that will not be used again."""
        attention = {
            i: (layer.key_buffer[:, :, : layer.length], layer.value_buffer[:, :, : layer.length])
            for i, layer in enumerate(cache.layers)
            if isinstance(layer, BlockLayer) and layer.is_initialized
        }
        return cls(attention, None if can_rewind(cache) else checkpoints)

    @property
    def stops(self) -> Iterable[int] | None:
        return self.checkpoints

    @property
    def nbytes(self) -> int:
        return storage_bytes([self.attention, self.checkpoints])

    @torch.inference_mode()
    def restore(self, cache: Cache, length: int) -> dict[int, States]:
        """Copy the first `length` tokens into an empty cache. Returns the checkpoints up to there."""
        states = self.checkpoints[length] if self.checkpoints else {}
        # A model that runs layers in a loop adds their copies to the cache in its first pass.
        cache.layers += [BlockLayer() for _ in range(len(cache.layers), 1 + max((*self.attention, *states), default=0))]
        for i, (keys, values) in self.attention.items():
            cache.layers[i].update(keys[:, :, :length], values[:, :, :length])
        for i, layer in states.items():
            cache.layers[i] = copy.deepcopy(layer)
        return {at: earlier for at, earlier in (self.checkpoints or {}).items() if at <= length}
