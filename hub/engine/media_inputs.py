"""What a model's forward needs, besides token ids, for a prompt that holds pictures or clips."""

import inspect
from bisect import bisect_left
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, PreTrainedModel

from hub.engine.vision import Features
from hub.models.cache_layers import cache_argument
from hub.models.tensors import placed
from hub.prompt.builder import Prompt

_RENAMED = {"second_per_grids": "video_second_per_grid"}
"""From the name of a model's argument to that of its processor's output."""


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
        self._by_token |= {name: value for name, value in self._raw.items() if value.shape[:2] == (1, len(prompt.ids))}
        self._positions, self.position_offset = self._lay_out()
        self.step_inputs = {name: value[:, -1:] for name, value in self._raw.items() if name == "cross_attention_mask"}

    def of_span(self, span: range, features: dict[str, Features], cache: Cache) -> dict[str, Any]:
        """The inputs for these tokens of the prompt. Text after the last picture needs none."""
        positions = self._positions[..., span.start : span.stop]
        follow_on = bool((positions == torch.arange(span.start, span.stop) + self.position_offset).all())
        if follow_on and not self._raw and all(media.stop <= span.start for media in self._prompt.spans):
            return {}
        inputs = {"position_ids": positions.to(self._device)}
        if self._by_token or self._raw:
            # Some models want these for the span and some for all tokens so far; each cuts them for itself.
            so_far = {name: value[:, : span.stop].to(self._device) for name, value in self._by_token.items()}
            ids = torch.tensor([self._prompt.ids[span.start : span.stop]], device=self._device)
            given = {**inputs, **self._raw, **so_far, cache_argument(type(self._model)): cache}
            prepare = self._model.prepare_inputs_for_generation
            # PaliGemma would shift these positions, and not those of the answer.
            inputs = {**prepare(input_ids=ids, use_cache=True, is_first_iteration=True, **given), **inputs}
        outputs = self._encoder_outputs(features, span)
        return {**inputs, "mm_encoder_outputs": outputs} if outputs else inputs

    def _lay_out(self) -> tuple[Tensor, int]:
        """Each token's position, as `[1, length]` or M-RoPE's `[axes, 1, length]`, and the offset after them."""
        prompt, ids = self._prompt, torch.tensor([self._prompt.ids])
        sources = [prompt.raw_inputs] if prompt.raw_inputs else [media.item.inputs for media in prompt.media]
        if not sources or not hasattr(self._model.base_model, "get_rope_index"):
            return torch.arange(len(prompt.ids))[None], 0
        lay_out = self._model.base_model.get_rope_index
        given: dict[str, Any] = {"attention_mask": torch.ones_like(ids), **_token_types(prompt)}
        wanted = inspect.signature(lay_out).parameters
        for name in wanted:
            if values := [inputs[key] for inputs in sources if (key := _RENAMED.get(name, name)) in inputs]:
                given[name] = torch.cat(values) if isinstance(values[0], Tensor) else values[0]
        positions, offset = lay_out(ids, **{name: value for name, value in given.items() if name in wanted})
        return positions, int(offset)

    def _encoder_outputs(self, features: dict[str, Features], span: range) -> dict[str, Any]:
        """The features of the slots in the span, by the kind of their tokens."""
        runs: dict[str, list[Features]] = {}
        for media in self._prompt.media:
            start, stop = bisect_left(media.slots, span.start), bisect_left(media.slots, span.stop)
            if start < stop:
                runs.setdefault(media.item.fills, []).append(features[media.item.key].cut(start, stop))
        return {kind: Features.joined(parts).as_output() for kind, parts in runs.items()}


def _token_types(prompt: Prompt) -> dict[str, Tensor]:
    tables: dict[str, dict[int, int]] = {}
    for media in prompt.media:
        for name, table in media.item.token_types.items():
            tables.setdefault(name, {}).update(table)
    types = {name: torch.tensor([[table.get(id_, 0) for id_ in prompt.ids]]) for name, table in tables.items()}
    # GLM-4V has one token for the slots of pictures and of clips, and tells them apart by type.
    for media in prompt.media:
        for name, table in media.item.token_types.items():
            types[name][0, media.slots] = table.get(prompt.ids[media.slots[0]], 0)
    return types
