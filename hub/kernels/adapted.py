"""A linear layer with an adapter's change, on the very weights that the base's layer reads."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from hub.kernels.jit.linear import Product
from hub.kernels.jit.low_rank import AdaptedProduct, LowRank
from hub.kernels.jit.records import pack
from hub.kernels.jit.vectors import WIDTH
from hub.kernels.jit.weights import Matrix
from hub.kernels.modules import Linear, rows_of
from hub.kernels.weights import Weights, address
from hub.models.adapters.layer import LoraLinear, changed


@dataclass(frozen=True, kw_only=True)
class AdaptedWeights(Weights):
    """Adds the tensors behind a `LowRank`, which describes them."""

    down: Weights
    panels: Tensor
    gain: Tensor | None
    offset: Tensor | None
    first: int = 0

    @cached_property
    def matrix(self) -> Matrix:
        return super().matrix._replace(low_rank=self._record.ctypes.data)

    @property
    def up(self) -> Tensor:
        """`[rows, rank]` in float32, to go with `down.floats()`."""
        rows, rank = self.matrix.rows, self.down.matrix.rows
        whole = self.panels[:-1].view(-(-rows // WIDTH), rank, WIDTH).mT.flatten(0, 1)
        return whole[:rows].float()

    def part(self, first: int, count: int) -> AdaptedWeights:
        return replace(self, **_fields(super().part(first, count)), first=self.first + first)

    @cached_property
    def _record(self) -> np.ndarray:
        record = LowRank(self.down.matrix, address(self.panels), self.first, address(self.gain), address(self.offset))
        return np.frombuffer(pack(record), np.uint8)


class AdaptedLinear(Linear):
    """Takes the place of a `LoraLinear` whose base is ours."""

    weights: AdaptedWeights

    def __init__(self, stock: LoraLinear, base: Linear) -> None:
        down, up = Weights(stock.down.contiguous()), stock.up.T
        if base.weights.scales is not None and base.context.rounding and len(up):
            down, up = _in_8_bits(down, Weights(up.contiguous()))
        shared, panels = _fields(base.weights), _in_panels(up)
        weights = AdaptedWeights(**shared, down=down, panels=panels, gain=stock.gain, offset=stock.offset)
        super().__init__(weights, base.context)

    def by_torch(self, x: Tensor, *, exact: bool = True) -> Tensor:
        return self._changed(super().by_torch(x, exact=exact), x, torch.float32)

    def by_bfloat16(self, x: Tensor) -> Tensor:
        return self._changed(super().by_bfloat16(x), x, torch.bfloat16)

    def run(self, product: Product) -> None:
        lowered = torch.empty(product.x.height, self.weights.down.matrix.rows)
        self.context.run(AdaptedProduct(product, rows_of(lowered)))

    def _changed(self, out: Tensor, x: Tensor, dtype: torch.dtype) -> Tensor:
        weights = self.weights
        change = linear(linear(x.to(dtype), weights.down.floats().to(dtype)), weights.up.to(dtype))
        return changed(out, change, weights.gain, weights.offset)


def highest_rank(model: nn.Module) -> int:
    return max(
        (len(layer.weights.down.values) for layer in model.modules() if isinstance(layer, AdaptedLinear)), default=0
    )


def _fields(weights: Weights) -> dict[str, Any]:
    return {name: getattr(weights, name) for name in Weights.__dataclass_fields__}


def _in_8_bits(down: Weights, up: Weights) -> tuple[Weights, Tensor]:
    """Beside a quantized matrix, 16 bits would be too large a share of the reading. `down` takes both scales."""
    down, up = down.in_8_bits(), up.in_8_bits()
    assert down.scales is not None and up.scales is not None
    return replace(down, scales=down.scales * up.scales), up.values


def _in_panels(up: Tensor) -> Tensor:
    panels = pad(up, (0, -up.shape[1] % WIDTH)).unflatten(1, (-(-up.shape[1] // WIDTH), WIDTH)).transpose(0, 1)
    return pad(panels.flatten(0, 1), (0, 0, 0, 1)).contiguous()
