"""One sequence's key-value cache, and frozen copies of it."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicCache, PreTrainedConfig

from hub.models.compat import DynamicLayer

BLOCK_TOKENS = 256

States = Mapping[int, Any]
"""Copies, by index, of the layers that cannot be rewound: recurrent ones and sliding windows."""


class BlockLayer(DynamicLayer):
    """A full-attention layer that appends in place.

    The buffers are contiguous, `[1, kv_heads, capacity, head_dim]`, and hold `length` tokens. A kernel
    may `reserve`, write past `length`, and then raise it.
    """

    key_buffer: Tensor
    value_buffer: Tensor

    def __init__(self) -> None:
        self.is_initialized = False
        self.length = 0

    @property
    def keys(self) -> Tensor | None:
        return self.key_buffer[:, :, : self.length] if self.is_initialized else None

    @property
    def values(self) -> Tensor | None:
        return self.value_buffer[:, :, : self.length] if self.is_initialized else None

    def lazy_initialization(self, key_states: Tensor, value_states: Tensor) -> None:
        self.device = key_states.device
        self.key_buffer, self.value_buffer = key_states[:, :, :0], value_states[:, :, :0]
        self.is_initialized = True

    def reserve(self, count: int) -> None:
        """Make room for `count` more tokens. The buffers may move."""
        needed = self.length + count
        if needed > self.key_buffer.shape[2]:
            # An eighth to spare keeps the copying linear in the length of a long prompt.
            capacity = -(-(needed + needed // 8) // BLOCK_TOKENS) * BLOCK_TOKENS
            self.key_buffer, self.value_buffer = (
                self._moved(self.key_buffer, capacity),
                self._moved(self.value_buffer, capacity),
            )

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        self.reserve(key_states.shape[2])
        start, self.length = self.length, self.length + key_states.shape[2]
        self.key_buffer[:, :, start : self.length] = key_states
        self.value_buffer[:, :, start : self.length] = value_states
        return self.key_buffer[:, :, : self.length], self.value_buffer[:, :, : self.length]

    def get_seq_length(self) -> int:
        return self.length

    def _moved(self, buffer: Tensor, capacity: int) -> Tensor:
        larger = buffer.new_empty(1, buffer.shape[1], capacity, buffer.shape[3])
        larger[:, :, : self.length] = buffer[:, :, : self.length]
        return larger


def new_cache(config: PreTrainedConfig) -> Cache:
    """An empty cache for the model, with a `BlockLayer` for each full-attention layer."""
    cache = DynamicCache(config=config)
    cache.layers = [BlockLayer() if type(layer) is DynamicLayer else layer for layer in cache.layers]
    return cache


def can_rewind(cache: Cache) -> bool:
    """Whether the cache of a prompt also serves every prefix of it."""
    return all(isinstance(layer, BlockLayer) for layer in cache.layers)


def rewind(cache: Cache, length: int) -> None:
    for layer in cache.layers:
        layer.length = length


def copy_states(cache: Cache) -> States:
    return {i: copy.deepcopy(layer) for i, layer in enumerate(cache.layers) if not isinstance(layer, BlockLayer)}


def storage_bytes(value: object) -> int:
    """The memory behind the tensors in a nest of containers and cache layers."""
    if isinstance(value, Tensor):
        return value.untyped_storage().nbytes()
    if isinstance(value, Mapping):
        return storage_bytes(list(value.values()))
    if isinstance(value, list | tuple):
        return sum(map(storage_bytes, value))
    return storage_bytes(vars(value)) if hasattr(value, "get_seq_length") else 0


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
        for i, (keys, values) in self.attention.items():
            cache.layers[i].update(keys[:, :, :length], values[:, :, :length])
        if self.checkpoints is None:
            return {}
        for i, layer in self.checkpoints[length].items():
            cache.layers[i] = copy.deepcopy(layer)
        return {at: states for at, states in self.checkpoints.items() if at <= length}
