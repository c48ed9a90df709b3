"""A model's empty key-value cache, with layers that torch and the kernels both append to in place."""

import copy
import inspect
import sys
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicCache, PreTrainedConfig, PreTrainedModel

from hub.core.errors import ModelError
from hub.models.compat import DynamicLayer, DynamicSlidingWindowLayer, takes_dynamic_cache

BLOCK_TOKENS = 256
SCANS_FROM_ZERO = frozenset({"falcon_mamba", "jamba", "mamba"})


class BufferLayer(DynamicLayer):
    """An attention layer that appends in place.

    The buffers are contiguous, `[1, kv_heads, capacity, head_dim]`, and hold `length` tokens in the type of the first
    that they were given. A kernel may `reserve`, write past `length`, and then raise it. Lowering it takes back
    tokens, at least those added since the last `reserve`.
    """

    key_buffer: Tensor
    value_buffer: Tensor

    def __init__(self) -> None:
        self.is_initialized = False
        self.length = self.dropped = 0

    @property
    def first_seen(self) -> int:
        """The index of the first token that the next one will see."""
        return 0

    @property
    def keys(self) -> Tensor | None:
        return self.key_buffer[:, :, self.first_seen : self.length] if self.is_initialized else None

    @property
    def values(self) -> Tensor | None:
        return self.value_buffer[:, :, self.first_seen : self.length] if self.is_initialized else None

    def lazy_initialization(self, key_states: Tensor, value_states: Tensor) -> None:
        self.device = key_states.device
        self.key_buffer, self.value_buffer = key_states[:, :, :0], value_states[:, :, :0]
        self.is_initialized = True

    def reserve(self, count: int) -> None:
        """Make room for `count` more tokens. The buffers may move."""
        if self.length + count > self.key_buffer.shape[2]:
            needed = self.length - self.first_seen + count
            # An eighth to spare keeps the copying linear in the length of a long prompt.
            self._move(-(-(needed + needed // 8) // BLOCK_TOKENS) * BLOCK_TOKENS)

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
        self.reserve(key_states.shape[2])
        first, start, self.length = self.first_seen, self.length, self.length + key_states.shape[2]
        self.key_buffer[:, :, start : self.length] = key_states
        self.value_buffer[:, :, start : self.length] = value_states
        keys, values = (buffer[:, :, first : self.length] for buffer in (self.key_buffer, self.value_buffer))
        return keys.to(key_states.dtype), values.to(value_states.dtype)

    def get_seq_length(self) -> int:
        return self.dropped + self.length

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self.length - self.first_seen + query_length, self.dropped + self.first_seen

    def _move(self, capacity: int) -> None:
        first, moved = self.first_seen, []
        for buffer in (self.key_buffer, self.value_buffer):
            moved.append(buffer.new_empty(1, buffer.shape[1], capacity, buffer.shape[3]))
            moved[-1][:, :, : self.length - first] = buffer[:, :, first : self.length]
        self.key_buffer, self.value_buffer = moved
        self.length, self.dropped = self.length - first, self.dropped + first


class BlockLayer(BufferLayer):
    """Full attention. It keeps every token, so it can be cut anywhere."""


class WindowLayer(BufferLayer):
    """Sliding or chunked attention. The tokens that have left the window are `dropped` when the buffers are full."""

    is_sliding = True

    def __init__(self, sliding_window: int) -> None:
        super().__init__()
        self.sliding_window = sliding_window

    def __deepcopy__(self, _memo: object) -> "WindowLayer":
        """A checkpoint needs the window alone."""
        twin = copy.copy(self)
        if self.is_initialized:
            twin._move(self.length - self.first_seen)
        return twin

    @property
    def first_seen(self) -> int:
        return max(0, self.length - self.sliding_window + 1)

    def get_max_length(self) -> int:
        return self.sliding_window


class ScanningCache(DynamicCache):
    """For the first Mamba's layers, whose scan of several tokens starts from zero whatever the cache holds.

    Asked for the state after every token, they carry on from the cached one instead.
    """

    def get_recurrent_states_to_keep(self, layer_idx: int | None = None) -> int:
        resumed = layer_idx is not None and self.layers[layer_idx].is_recurrent_states_initialized[0]
        return sys.maxsize if resumed else 0


def cache_argument(model_class: type[PreTrainedModel]) -> str:
    """The name under which the model's forward takes its cache. Remote code still has the earlier one."""
    parameters = inspect.signature(model_class.forward).parameters
    name = "cache" if "cache" in parameters else "past_key_values"
    if name not in parameters or not takes_dynamic_cache(model_class):
        raise ModelError(
            f"This model ({model_class.__name__}) keeps its state in a form of its own, which is not supported. "
            "Choose another model, or serve this one elsewhere and use --engine URL."
        )
    return name


def new_cache(config: PreTrainedConfig) -> Cache:
    """An empty cache for the model, with a `BufferLayer` for each layer of ordinary attention."""
    cache = (ScanningCache if config.get_text_config().model_type in SCANS_FROM_ZERO else DynamicCache)(config=config)
    cache.layers = [_in_place(layer) for layer in cache.layers]
    return cache


def can_rewind(cache: Cache) -> bool:
    """Whether the cache of a prompt also serves every prefix of it."""
    return all(isinstance(layer, BlockLayer) for layer in cache.layers)


def recurrent_states(layer: Any, filter_shape: tuple[int, int], dtype: torch.dtype, *state_shape: int) -> list[Tensor]:
    """A recurrent layer's last inputs as `[taps, channels]`, then its state if it has one, for a kernel to update.

    They are zeros before the first token. transformers sees the inputs transposed, in the same memory.
    """
    if not layer.has_previous_state[0]:
        layer.conv_states[0], layer.conv_kernel_size[0] = torch.zeros(1, *filter_shape, dtype=dtype).mT, filter_shape[0]
        layer.recurrent_states[0] = torch.zeros(1, *state_shape) if state_shape else None
        layer.has_previous_state[0] = layer.is_conv_states_initialized[0] = True
        layer.is_recurrent_states_initialized[0] = bool(state_shape)
        layer.device, layer.dtype = layer.conv_states[0].device, dtype
    if not layer.conv_states[0].mT.is_contiguous():
        layer.conv_states[0] = layer.conv_states[0].mT.contiguous().mT
    if not state_shape:
        return [layer.conv_states[0]]
    layer.recurrent_states[0] = layer.recurrent_states[0].float().contiguous()
    return [layer.conv_states[0], layer.recurrent_states[0]]


def advance(layer: Any, count: int) -> None:
    """Count tokens that a kernel has added."""
    if isinstance(layer, BufferLayer):
        layer.length += count
    elif hasattr(layer, "cumulative_length_linear"):
        layer.cumulative_length_linear.add_(count)


def _in_place(layer: Any) -> Any:
    if type(layer) is DynamicSlidingWindowLayer:
        return WindowLayer(layer.sliding_window)
    return BlockLayer() if type(layer) is DynamicLayer else layer
