"""What a model's forward needs, besides token ids, for a prompt that holds pictures or clips."""

from bisect import bisect_left
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, PreTrainedModel

from hub.engine.transformers_runner import cache_argument
from hub.engine.vision import Features
from hub.models.tensors import placed
from hub.prompt.builder import Prompt

POSITION_INPUTS = ("image_grid_thw", "video_grid_thw", "second_per_grid_ts")


class MediaInputs:
    """Those of one prompt.

    Attributes:
        position_offset: What to add to the index of a token after the last picture, for its position.
        step_inputs: In a model with cross-attention, each new token looks at the pictures that the last one did.
    """

    def __init__(self, model: PreTrainedModel, device: torch.device, prompt: Prompt) -> None:
        self._model = model
        self._device = device
        self._prompt = prompt
        self._raw = {name: placed(value, device, model.dtype) for name, value in prompt.raw_inputs.items()}
        self._by_token = _token_types(prompt)
        self._positions, self.position_offset = self._lay_out()
        self._by_token |= {name: value for name, value in self._raw.items() if value.shape[:2] == (1, len(prompt.ids))}
        self.step_inputs = {name: value[:, -1:] for name, value in self._raw.items() if name == "cross_attention_mask"}

    def of_span(self, span: range, features: dict[str, Features], cache: Cache) -> dict[str, Any]:
        """The inputs for these tokens of the prompt. Text after the last picture needs none."""
        if not self._raw and all(media.stop <= span.start for media in self._prompt.spans):
            return {}
        inputs = {"position_ids": self._positions[..., span.start : span.stop].to(self._device)}
        if self._by_token or self._raw:
            # Some models want these for the span and some for all tokens so far; each cuts them for itself.
            so_far = {name: value[:, : span.stop].to(self._device) for name, value in self._by_token.items()}
            ids = torch.tensor([self._prompt.ids[span.start : span.stop]], device=self._device)
            given = {**inputs, **self._raw, **so_far, cache_argument(self._model): cache}
            inputs = self._model.prepare_inputs_for_generation(
                input_ids=ids, use_cache=True, is_first_iteration=True, **given
            )
        outputs = self._encoder_outputs(features, span)
        return {**inputs, "mm_encoder_outputs": outputs} if outputs else inputs

    def _lay_out(self) -> tuple[Tensor, int]:
        """Each token's position, as `[1, length]` or M-RoPE's `[axes, 1, length]`, and the offset after them."""
        ids, items = self._prompt.ids, [media.item for media in self._prompt.media]
        if not items or not hasattr(self._model.base_model, "get_rope_index"):
            return torch.arange(len(ids))[None], 0
        grids = {name: [item.inputs[name] for item in items if name in item.inputs] for name in POSITION_INPUTS}
        positions, offset = self._model.base_model.get_rope_index(
            torch.tensor([ids]), **self._by_token, **{name: torch.cat(rows) for name, rows in grids.items() if rows}
        )
        return positions, int(offset)

    def _encoder_outputs(self, features: dict[str, Features], span: range) -> dict[str, Any]:
        """The features of the slots in the span, by encoder."""
        runs: dict[str, list[Features]] = {}
        for media in self._prompt.media:
            start, stop = bisect_left(media.slots, span.start), bisect_left(media.slots, span.stop)
            if start < stop:
                runs.setdefault(media.item.encoder, []).append(features[media.item.key].cut(start, stop))
        return {encoder: Features.joined(parts).as_output() for encoder, parts in runs.items()}


def _token_types(prompt: Prompt) -> dict[str, Tensor]:
    tables: dict[str, dict[int, int]] = {}
    for media in prompt.media:
        for name, table in media.item.token_types.items():
            tables.setdefault(name, {}).update(table)
    return {name: torch.tensor([[table.get(id_, 0) for id_ in prompt.ids]]) for name, table in tables.items()}
