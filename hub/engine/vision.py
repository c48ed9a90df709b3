"""The vision tower, run a bounded piece at a time and once for each picture or clip."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from transformers import PreTrainedModel

from hub.core.events import Progress
from hub.core.lru import ByteCache
from hub.engine.pausing import PausableCall, layers_within
from hub.models.anatomy import towers
from hub.models.compat import ModelOutput
from hub.models.inputs.base import Inputs, Kind
from hub.models.tensors import placed, storage_bytes
from hub.prompt.media import Processed

GPU_TILES_A_STEP = 16
STEP_SECONDS = 0.25
"""How long the tower works before it lets other sequences take their turn."""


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
        self._calls: WeakValueDictionary[str, PausableCall[Features]] = WeakValueDictionary()
        self._latest: PausableCall[Features] | None = None  # It outlives its sequence, for the next to take over.

    def knows(self, item: Processed) -> bool:
        return item.key in self._features

    def encode(self, items: list[Processed], *, pausing: bool) -> Generator[Progress, None, dict[str, Features]]:
        """Run the tower on what it has not seen, yielding before each piece of work. Returns features by key.

        With `pausing`, it also yields between the tower's layers, since one picture can take many seconds.
        """
        found = {item.key: features for item in items if (features := self._features.get(item.key))}
        missing = {item.key: item for item in items if item.key not in found}
        work = {key: item.processor.pieces(item.inputs, self._tiles_a_step) for key, item in missing.items()}
        done, total = 0, sum(map(len, work.values()))
        for key, pieces in work.items():
            found[key] = yield from self._encode(missing[key], pieces, Progress("media", done, total), pausing)
            done += len(pieces)
        return found

    def abandon(self) -> None:
        """End a half-done run that no sequence waits for. Left to another thread, it would keep the model alive."""
        self._latest = None

    def _encode(
        self, item: Processed, pieces: list[Inputs], start: Progress, pausing: bool
    ) -> Generator[Progress, None, Features]:
        """Work is kept as it comes, so a question takes over where reading ahead, or a twin, has got to."""
        runs: list[Features] = []
        keys = [f"{item.key}/{index}" for index in range(len(pieces))]
        for key, piece in zip(keys, pieces, strict=True):
            run = self._features.get(key)
            while run is None:
                yield replace(start, done=start.done + len(runs))
                if whole := self._features.get(item.key):
                    return whole
                if (run := self._features.get(key)) is None:
                    work = partial(_run_tower, self._model, self._device, item.encoder, piece)
                    call = self._call(key, work) if pausing else None
                    run = call.advance(STEP_SECONDS) if call else work()
            self._features.put(key, run)
            runs.append(run)
        for key in keys:
            self._features.discard(key)
        whole = Features.joined(runs)
        self._features.put(item.key, whole)
        return whole

    def _call(self, key: str, work: Callable[[], Features]) -> PausableCall[Features]:
        if (call := self._calls.get(key)) is None or call.over:
            layers = [layer for tower in towers(self._model).values() for layer in layers_within(tower)]
            call = self._calls[key] = PausableCall(work, layers)
        self._latest = call
        return call


def _run_tower(model: PreTrainedModel, device: torch.device, encoder: Kind, piece: Inputs) -> Features:
    tower = getattr(model.base_model, f"get_{encoder}_features")
    wanted = inspect.signature(tower).parameters
    arguments = {name: placed(value, device, model.dtype) for name, value in piece.items() if name in wanted}
    return Features.of(tower(**arguments, return_dict=True))
