"""A model's empty key-value cache, with layers that torch and the kernels both append to in place."""

from typing import Any

from torch import Tensor
from transformers import Cache, DynamicCache, PreTrainedConfig

from hub.models.compat import DynamicLayer

BLOCK_TOKENS = 256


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
