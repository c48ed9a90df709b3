"""Prefill and decode through transformers' own forward, with every position passed in."""

import inspect
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import Cache, PreTrainedModel

from hub.engine.prompt import Prompt
from hub.engine.vision import Features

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
    """

    positions: Tensor
    offset: int
    token_types: dict[str, Tensor]


class Forward:
    """The plain path. It is also the `Decoder` of every model that has no fused one."""

    def __init__(self, model: PreTrainedModel, device: torch.device) -> None:
        self._model = model
        self._device = device
        # No prompt chunk's logits are used, so the output head is skipped as far as the model allows.
        spares_head = "logits_to_keep" in inspect.signature(model.forward).parameters
        self._reader, self._reader_options = (model, {"logits_to_keep": 1}) if spares_head else (model.base_model, {})

    def lay_out(self, prompt: Prompt) -> Layout:
        ids, items = torch.tensor([prompt.ids]), [placed.item for placed in prompt.media]
        tables: dict[str, dict[int, int]] = {}
        for item in items:
            for name, table in item.token_types.items():
                tables.setdefault(name, {}).update(table)
        token_types = {name: torch.tensor([[table.get(i, 0) for i in prompt.ids]]) for name, table in tables.items()}
        if not items or not hasattr(self._model.base_model, "get_rope_index"):
            return Layout(torch.arange(len(prompt.ids))[None], 0, token_types)
        grids = {name: [item.inputs[name] for item in items if name in item.inputs] for name in POSITION_INPUTS}
        positions, offset = self._model.base_model.get_rope_index(
            ids, **token_types, **{name: torch.cat(rows) for name, rows in grids.items() if rows}
        )
        return Layout(positions, int(offset), token_types)

    def read(self, prompt: Prompt, layout: Layout, features: dict[str, Features], cache: Cache, chunk: range) -> None:
        """Append a chunk of the prompt to the cache, which holds all that comes before it."""
        inputs = self._model.prepare_inputs_for_generation(
            torch.tensor([prompt.ids[chunk.start : chunk.stop]], device=self._device),
            cache=cache,
            use_cache=True,
            is_first_iteration=True,
            position_ids=layout.positions[..., chunk.start : chunk.stop].to(self._device),
            **{name: types[:, : chunk.stop].to(self._device) for name, types in layout.token_types.items()},
        )
        if outputs := _encoder_outputs(prompt, features, chunk):
            inputs["mm_encoder_outputs"] = outputs
        self._reader(**{**_given(inputs), **self._reader_options})

    def decode(self, tokens: list[int], positions: list[int], caches: list[Cache], exact: list[bool]) -> Tensor:
        return torch.stack([self._decode(*row) for row in zip(tokens, positions, caches, strict=True)])

    def _decode(self, token: int, position: int, cache: Cache) -> Tensor:
        ids, positions = torch.tensor([[[token]], [[position]]], device=self._device)
        return self._model(input_ids=ids, position_ids=positions, cache=cache, use_cache=True).logits[0, -1]


def _given(inputs: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in inputs.items() if value is not None}


def _encoder_outputs(prompt: Prompt, features: dict[str, Features], chunk: range) -> dict[str, Any]:
    """The features of the slots in the chunk, by encoder."""
    runs: dict[str, list[Features]] = {}
    for placed in prompt.media:
        start, stop = bisect_left(placed.slots, chunk.start), bisect_left(placed.slots, chunk.stop)
        if start < stop:
            runs.setdefault(placed.item.encoder, []).append(features[placed.item.key].cut(start, stop))
    return {encoder: Features.joined(parts).as_output() for encoder, parts in runs.items()}
