"""A batch through transformers' own forward, with every position passed in."""

import inspect
from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor
from transformers import PreTrainedModel

from hub.engine.batch import Batch
from hub.engine.model_runner import ModelRunner
from hub.engine.padded_cache import PaddedCache, can_pad, padded_groups
from hub.engine.self_check import batches_alike
from hub.models.architectures import UNBATCHED
from hub.models.cache_layers import cache_argument, new_cache
from hub.models.module_state import module_state

GPU_ROW_COST = 0.05
EXPERTS_ROW_COST = 0.5
"""Each row brings experts of its own to read."""


class TransformersRunner(ModelRunner):
    dense_row_cost = 0.3

    def __init__(self, model: PreTrainedModel, device: torch.device) -> None:
        self.model = model
        self._device = device
        self._cache_argument = cache_argument(type(model))
        self._spares_head = "logits_to_keep" in inspect.signature(model.forward).parameters
        # LLM.int8() picks its outliers over all rows, which so sway each other.
        swayed = any(type(module).__name__ == "Linear8bitLt" for module in model.modules())
        self.checks_drafts = can_pad(new_cache(model.config)) and not swayed
        sparse = any(name.endswith(".experts") for name, _ in model.named_modules())
        self.row_cost = GPU_ROW_COST if device.type != "cpu" else EXPERTS_ROW_COST if sparse else self.dense_row_cost

    def groups(self, batch: Batch) -> Iterator[Batch]:
        plain = [chunk for chunk in batch if not chunk.inputs]
        shared = plain if len(plain) > 1 and self._can_batch else []
        yield from padded_groups(shared)
        yield from ([chunk] for chunk in batch if chunk not in shared)

    def compute(self, group: Batch) -> list[Tensor]:
        """Shorter chunks are padded at their ends, where no real token looks."""
        width = max(len(chunk.tokens) for chunk in group)
        padded = PaddedCache(group) if len(group) > 1 else None
        inputs = {
            "input_ids": self._rows([chunk.tokens for chunk in group], width),
            "position_ids": self._rows([list(chunk.positions) for chunk in group], width),
            self._cache_argument: group[0].cache if padded is None else padded,
            "use_cache": True,
            **(group[0].inputs if padded is None else {"attention_mask": padded.mask(width, self._device)}),
        }
        kept = max((width - len(chunk.tokens) + chunk.logits for chunk in group if chunk.logits), default=0)
        with module_state(self.model, group[0].cache):
            if self._spares_head:
                logits = self.model(**inputs | {"logits_to_keep": max(kept, 1)}).logits
            elif kept:
                logits = self.model(**inputs).logits
            else:
                self.model.base_model(**inputs)
                logits = torch.empty(len(group), 0, 0)
        if padded is not None:
            padded.write_back()
        ends = [logits.shape[1] - width + len(chunk.tokens) for chunk in group]
        return [rows[end - chunk.logits : end] for chunk, rows, end in zip(group, logits, ends, strict=True)]

    @cached_property
    def _can_batch(self) -> bool:
        """Asked when two requests first meet."""
        upset = self.model.config.get_text_config().model_type in UNBATCHED
        return self.checks_drafts and not upset and batches_alike(self, self.model)

    def _rows(self, rows: list[list[int]], width: int) -> Tensor:
        return torch.tensor([row + row[-1:] * (width - len(row)) for row in rows], device=self._device)
