"""Which code computes a model: the fused kernels, transformers with our products, or transformers alone."""

import torch

from hub.engine.transformers_runner import TransformersRunner
from hub.models.jit_support import numba_failure
from hub.models.loaded import LoadedModel

PLAIN = "transformers"


class ComputePath:
    """`runner` belongs to the thread that does the torch work; the rest may be read from any."""

    def __init__(self, loaded: LoadedModel, *, fused: bool) -> None:
        self.model = loaded.model
        self._fast, self._failure = None, ""
        if fused and set(loaded.placement) == {"cpu"} and self.model.dtype in (torch.float32, torch.bfloat16):
            self._failure = numba_failure()
            if not self._failure:
                from hub.engine.fast_path import speed_up  # It imports numba.

                self._fast = speed_up(self.model)
        self._plain = TransformersRunner(self.model, loaded.device)

    @property
    def compiling(self) -> bool:
        return self._fast is not None and self._fast.compiling

    @property
    def description(self) -> str:
        return self._fast.description if self._fast else PLAIN

    @property
    def notices(self) -> tuple[str, ...]:
        return self._fast.notices if self._fast else (self._failure,) * bool(self._failure)

    def runner(self) -> TransformersRunner:
        """The fastest there is now. The kernels may have become ready since the last call."""
        if self._fast:
            self._fast.catch_up()
        return (self._fast and self._fast.runner) or self._plain
