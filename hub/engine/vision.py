"""The vision tower, run a bounded piece at a time and once for each picture or clip."""

from __future__ import annotations

import inspect
from collections.abc import Generator
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedModel

from hub.core.events import Progress
from hub.core.lru import ByteCache
from hub.models.compat import ModelOutput
from hub.models.inputs.base import Inputs, Kind
from hub.models.tensors import placed, storage_bytes
from hub.prompt.media import Processed

GPU_TILES_A_STEP = 16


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


class VisionEncoder:
    """A model's tower, behind a cache of `cache_bytes`."""

    def __init__(self, model: PreTrainedModel, device: torch.device, cache_bytes: int) -> None:
        self._model = model
        self._device = device
        self._tiles_a_step = 1 if device.type == "cpu" else GPU_TILES_A_STEP
        self._features: ByteCache[Features] = ByteCache(cache_bytes)

    def knows(self, item: Processed) -> bool:
        return item.key in self._features

    def encode(self, items: list[Processed]) -> Generator[Progress, None, dict[str, Features]]:
        """Run the tower on what it has not seen, yielding before each piece of work. Returns features by key."""
        found = {item.key: features for item in items if (features := self._features.get(item.key))}
        missing = {item.key: item for item in items if item.key not in found}
        work = {key: item.processor.pieces(item.inputs, self._tiles_a_step) for key, item in missing.items()}
        done, total = 0, sum(map(len, work.values()))
        for key, pieces in work.items():
            found[key] = yield from self._encode(missing[key], pieces, done, total)
            done += len(pieces)
        return found

    def _encode(
        self, item: Processed, pieces: list[Inputs], done: int, total: int
    ) -> Generator[Progress, None, Features]:
        """Pieces are cached as they come, so a question takes over where reading ahead, or a twin, has got to."""
        runs: list[Features] = []
        for index, piece in enumerate(pieces):
            if f"{item.key}/{index}" not in self._features:
                yield Progress("media", done + index, total)
            if whole := self._features.get(item.key):
                return whole
            runs.append(self._features.get(f"{item.key}/{index}") or self._run_tower(item.encoder, piece))
            self._features.put(f"{item.key}/{index}", runs[-1])
        for index in range(len(pieces)):
            self._features.discard(f"{item.key}/{index}")
        whole = Features.joined(runs)
        self._features.put(item.key, whole)
        return whole

    def _run_tower(self, encoder: Kind, piece: Inputs) -> Features:
        tower = getattr(self._model.base_model, f"get_{encoder}_features")
        wanted = inspect.signature(tower).parameters
        arguments = {
            name: placed(value, self._device, self._model.dtype) for name, value in piece.items() if name in wanted
        }
        return Features.of(tower(**arguments, return_dict=True))
