"""Several sequences' caches as the one that a batched forward takes: aligned at their ends, and padded on the left."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from hub.engine.batch import Batch, Chunk
from hub.models.cache_layers import BlockLayer, BufferLayer, WindowLayer, advance
from hub.models.compat import DummyLayer, DynamicLayer, LinearAttentionLayer

FREE_PADDING = (16, 2048)
"""The padding that is worth a shared pass however short the others are: new tokens, and cached ones."""


def can_pad(cache: Cache) -> bool:
    known = (BlockLayer, WindowLayer, LinearAttentionLayer, DummyLayer)
    return bool(cache.layers) and all(type(layer) in known for layer in cache.layers)


def padded_groups(batch: Batch) -> Iterator[Batch]:
    """Runs of chunks that are near enough in length for padding to do no more than double their work."""
    group: Batch = []
    for chunk in sorted(batch, key=_sizes):
        if group and not _go_together([*group, chunk]):
            yield group
            group = []
        group.append(chunk)
    if group:
        yield group


class PaddedCache(Cache):
    """It works on copies. The chunks' own caches change only in `write_back`."""

    def __init__(self, group: Batch) -> None:
        self._counts, self._lengths = zip(*map(_sizes, group), strict=True)
        self._columns = list(zip(*(chunk.cache.layers for chunk in group), strict=True))
        self._first = group[0].cache
        super().__init__(layers=[self._joined(column) for column in self._columns])

    def get_recurrent_states_to_keep(self, layer_idx: int | None = None) -> int:
        return self._first.get_recurrent_states_to_keep(layer_idx)

    def mask(self, width: int, device: torch.device) -> Tensor:
        """True for the cached tokens that are real, and for `width` new ones."""
        longest = max(self._lengths)
        starts = longest - torch.tensor(self._lengths, device=device)
        return torch.arange(longest + width, device=device) >= starts[:, None]

    def write_back(self) -> None:
        for joined, column in zip(self.layers, self._columns, strict=True):
            for row, (layer, count) in enumerate(zip(column, self._counts, strict=True)):
                if isinstance(joined, _PaddedLayer) and joined.added:
                    layer.update(*(states[row : row + 1, :, :count] for states in joined.added))
                elif isinstance(joined, LinearAttentionLayer):
                    advance(layer, count)
                    for own, every in zip(_states(layer), _states(joined), strict=True):
                        own.copy_(every[row : row + 1])

    def _joined(self, column: tuple[Any, ...]) -> Any:
        if isinstance(column[0], BufferLayer):
            return _PaddedLayer(column, max(self._lengths))
        if not isinstance(column[0], LinearAttentionLayer):
            return column[0]
        joined = copy.copy(column[self._lengths.index(max(self._lengths))])
        joined.cumulative_length_linear = joined.cumulative_length_linear.clone()
        joined.conv_states = _concatenated([layer.conv_states for layer in column])
        joined.recurrent_states = _concatenated([layer.recurrent_states for layer in column])
        return joined


class _PaddedLayer(DynamicLayer):
    """An attention layer, full or sliding. The padded keys live only while that layer attends to them."""

    def __init__(self, layers: tuple[Any, ...], length: int) -> None:
        super().__init__()
        self.is_initialized, self.is_sliding = True, layers[0].is_sliding
        self.added: tuple[Tensor, ...] = ()
        self._layers = layers
        self._length = length
        self._held = min(length, layers[0].sliding_window - 1) if self.is_sliding else length

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        self.added = (key_states, value_states)
        keys = self._after([layer.keys for layer in self._layers], key_states)
        return keys, self._after([layer.values for layer in self._layers], value_states)

    def get_seq_length(self) -> int:
        return self._length + (self.added[0].shape[2] if self.added else 0)

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self._held + query_length, self._length - self._held

    def _after(self, pasts: list[Tensor | None], new: Tensor) -> Tensor:
        states = new.new_empty(*new.shape[:2], self._held + new.shape[2], new.shape[3])
        states[:, :, self._held :] = new
        for row, past in zip(states, pasts, strict=True):
            start = self._held - (0 if past is None else past.shape[2])
            if start:
                row[:, :start] = 0  # A mask does not hide a NaN.
            if past is not None:
                row[:, start : self._held] = past[0]
        return states


def _sizes(chunk: Chunk) -> tuple[int, int]:
    """Its new tokens, and those in its cache."""
    layers = chunk.cache.layers
    counting = next((layer for layer in layers if isinstance(layer, BufferLayer)), layers[0])
    return len(chunk.tokens), int(counting.get_seq_length())


def _go_together(group: Batch) -> bool:
    counts, lengths = zip(*map(_sizes, group), strict=True)
    # A recurrent state would take in the padding, and does not exist before the first chunk.
    if any(group[0].cache.is_linear) and (len(set(counts)) > 1 or 0 in lengths):
        return False
    return all(
        max(sizes) * len(sizes) <= 2 * sum(sizes) + free
        for sizes, free in zip((counts, lengths), FREE_PADDING, strict=True)
    )


def _states(layer: Any) -> list[Tensor]:
    return [state for state in (*layer.conv_states.values(), *layer.recurrent_states.values()) if state is not None]


def _concatenated(tables: list[dict[int, Tensor | None]]) -> dict[int, Tensor | None]:
    columns = {index: [state for table in tables if (state := table[index]) is not None] for index in tables[0]}
    return {index: torch.cat(states) if states else None for index, states in columns.items()}
