"""Prefill and decode through transformers' own forward, with every position passed in."""

import copy
import inspect
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import Cache, PreTrainedModel

from hub.core.errors import ModelError
from hub.engine.features import Features
from hub.models.compat import takes_dynamic_cache
from hub.prompt.builder import Prompt

POSITION_INPUTS = ("image_grid_thw", "video_grid_thw", "second_per_grid_ts")


class Decoder(Protocol):
    def decode(self, tokens: list[int], positions: list[int], caches: list[Cache], exact: list[bool]) -> Tensor:
        """Append one token to each cache, and return the logits of the next: `[batch, vocabulary]`.

        Where `exact` is false, only the likeliest tokens' logits need be exact.
        """


@dataclass(frozen=True)
class Layout:
    """What the model needs to know of each token of a prompt, besides its id.

    Attributes:
        positions: `[1, length]`, or `[axes, 1, length]` for M-RoPE.
        offset: What to add to a later token's index for its position; pictures take fewer positions than tokens.
        token_inputs: The processor's other inputs that have a value for each token.
    """

    positions: Tensor
    offset: int
    token_inputs: dict[str, Tensor]


class Forward:
    """The plain path. It is also the `Decoder` of every model that has no fused one."""

    def __init__(self, model: PreTrainedModel, device: torch.device) -> None:
        self._model = model
        self._device = device
        self._carried: dict[str, Tensor] = {}
        parameters = inspect.signature(model.forward).parameters
        # Remote code still has the argument's earlier name.
        self._cache_name = "cache" if "cache" in parameters else "past_key_values"
        if self._cache_name not in parameters or not takes_dynamic_cache(model):
            raise ModelError(f"{type(model).__name__} keeps its state in a form of its own, which is not supported.")
        # No prompt chunk's logits are used, so the output head is skipped as far as the model allows.
        spares_head = "logits_to_keep" in parameters
        self._reader, self._reader_options = (model, {"logits_to_keep": 1}) if spares_head else (model.base_model, {})

    def continuing(self, prompt: Prompt) -> "Forward":
        """The decoder for a prompt with raw inputs: each new token looks at the pictures that the last one did."""
        decoder = copy.copy(self)
        if "cross_attention_mask" in prompt.raw_inputs:
            decoder._carried = {"cross_attention_mask": prompt.raw_inputs["cross_attention_mask"][:, -1:]}
        return decoder

    def lay_out(self, prompt: Prompt) -> Layout:
        ids, items = torch.tensor([prompt.ids]), [placed.item for placed in prompt.media]
        tables: dict[str, dict[int, int]] = {}
        for item in items:
            for name, table in item.token_types.items():
                tables.setdefault(name, {}).update(table)
        token_types = {name: torch.tensor([[table.get(i, 0) for i in prompt.ids]]) for name, table in tables.items()}
        if not items or not hasattr(self._model.base_model, "get_rope_index"):
            raw = {name: value for name, value in prompt.raw_inputs.items() if value.shape[:2] == ids.shape}
            return Layout(torch.arange(len(prompt.ids))[None], 0, token_types | raw)
        grids = {name: [item.inputs[name] for item in items if name in item.inputs] for name in POSITION_INPUTS}
        positions, offset = self._model.base_model.get_rope_index(
            ids, **token_types, **{name: torch.cat(rows) for name, rows in grids.items() if rows}
        )
        return Layout(positions, int(offset), token_types)

    def read(self, prompt: Prompt, layout: Layout, features: dict[str, Features], cache: Cache, chunk: range) -> None:
        """Append a chunk of the prompt to the cache, which holds all that comes before it."""
        ids = torch.tensor([prompt.ids[chunk.start : chunk.stop]])
        inputs = self._inputs(ids, layout.positions[..., chunk.start : chunk.stop], cache)
        if layout.token_inputs or prompt.raw_inputs:
            # Some models want these for the chunk and some for all tokens so far; each cuts them for itself.
            so_far = {name: value[:, : chunk.stop].to(self._device) for name, value in layout.token_inputs.items()}
            given = {**inputs, **prompt.raw_inputs, **so_far}
            inputs = self._model.prepare_inputs_for_generation(**given, is_first_iteration=True)
        if outputs := _encoder_outputs(prompt, features, chunk):
            inputs["mm_encoder_outputs"] = outputs
        self._reader(**{**inputs, **self._reader_options})

    def decode(self, tokens: list[int], positions: list[int], caches: list[Cache], exact: list[bool]) -> Tensor:
        return torch.stack([self._decode(*row) for row in zip(tokens, positions, caches, strict=True)])

    def _decode(self, token: int, position: int, cache: Cache) -> Tensor:
        inputs = self._inputs(torch.tensor([[token]]), torch.tensor([[position]]), cache)
        return self._model(**inputs, **self._carried).logits[0, -1]

    def _inputs(self, ids: Tensor, positions: Tensor, cache: Cache) -> dict[str, Any]:
        placed = {"input_ids": ids.to(self._device), "position_ids": positions.to(self._device)}
        return {**placed, self._cache_name: cache, "use_cache": True}


def _encoder_outputs(prompt: Prompt, features: dict[str, Features], chunk: range) -> dict[str, Any]:
    """The features of the slots in the chunk, by encoder."""
    runs: dict[str, list[Features]] = {}
    for placed in prompt.media:
        start, stop = bisect_left(placed.slots, chunk.start), bisect_left(placed.slots, chunk.stop)
        if start < stop:
            runs.setdefault(placed.item.encoder, []).append(features[placed.item.key].cut(start, stop))
    return {encoder: Features.joined(parts).as_output() for encoder, parts in runs.items()}
