"""A vision encoder whose features can pass from a forked worker to its parent, and so to the workers forked later."""

from __future__ import annotations

import pickle
from collections.abc import Generator
from dataclasses import replace

import torch

from hub.core.events import Progress
from hub.engine.vision import Features, VisionEncoder
from hub.prompt.media import Processed


class PortableEncoder(VisionEncoder):
    """Takes the place of `plain`, with a cache of the same size. What it adopts stays in the CPU's memory."""

    def __init__(self, plain: VisionEncoder) -> None:
        super().__init__(plain._model, plain._device, plain._features.limit)
        self._unsent: set[str] = set()

    def encode(self, items: list[Processed], *, pausing: bool) -> Generator[Progress, None, dict[str, Features]]:
        self._unsent = {item.key for item in items if not self.knows(item)}
        return _moved((yield from super().encode(items, pausing=pausing)), self._device)

    def take_new(self) -> bytes | None:
        """What the tower has finished since the last call, for `adopt`.

        These are bytes because a tensor crosses a pipe as a handle to shared memory, which dies with its worker.
        """
        new = {key: features for key in self._unsent if (features := self._features.get(key))}
        self._unsent -= new.keys()
        return pickle.dumps(_moved(new, "cpu")) if new else None

    def adopt(self, taken: bytes) -> None:
        for key, features in pickle.loads(taken).items():
            self._features.put(key, features)


def _moved(by_key: dict[str, Features], device: torch.device | str) -> dict[str, Features]:
    return {key: replace(features, rows=features.rows.to(device)) for key, features in by_key.items()}
