"""Vision features in a form that can be cached, cut at any token, and handed back to the model."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from hub.engine.kv_cache import storage_bytes
from hub.models.compat import ModelOutput


@dataclass(frozen=True)
class Features:
    """What the tower made of some media: `[layers, slots, hidden]`, where layers after the first are DeepStack's."""

    rows: Tensor
    output_type: type[ModelOutput]
    listed: bool

    @classmethod
    def of(cls, output: ModelOutput) -> Features:
        layers = [output.pooler_output, *(output.get("deepstack_features") or ())]
        rows = [torch.cat([item.reshape(-1, item.shape[-1]) for item in layer]) for layer in layers]
        stacked = torch.stack([row.to(rows[0].device) for row in rows])
        return cls(stacked, type(output), listed=not isinstance(output.pooler_output, Tensor))

    @classmethod
    def joined(cls, runs: list[Features]) -> Features:
        return cls(torch.cat([run.rows for run in runs], dim=1), runs[0].output_type, runs[0].listed)

    @property
    def nbytes(self) -> int:
        return storage_bytes(self.rows)

    def cut(self, start: int, stop: int) -> Features:
        return Features(self.rows[:, start:stop], self.output_type, self.listed)

    def as_output(self) -> ModelOutput:
        """The form that the model's forward takes in `mm_encoder_outputs`."""
        first, *deep = ([rows] if self.listed else rows[None] for rows in self.rows)
        return self.output_type(pooler_output=first, **({"deepstack_features": deep} if deep else {}))
