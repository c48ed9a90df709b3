"""The parts of a layer's description, read from transformers' modules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hub.kernels.jit.blocks import (
    GELU_TANH,
    MIXERS,
    MOST_TAPS,
    SILU,
    Attention,
    Block,
    Convolution,
    FeedForward,
    Inputs,
    Mixer,
    Norm,
)
from hub.kernels.jit.records import pack
from hub.kernels.jit.weights import Matrix
from hub.kernels.weights import address

ACTIVATIONS = {"silu": SILU, "gelu_pytorch_tanh": GELU_TANH}
NO_NORM = Norm(0, 0, 0.0)
NO_MATRIX = Matrix(0, 0, 0, 0, 0, 0, 0, 0, 0)
_LARGE = 2.0**20  # Beside its square, a norm's epsilon vanishes.


@dataclass(frozen=True)
class Step:
    """One residual block, as `jit.blocks.Block` explains it."""

    mixer: Mixer
    norm: Norm
    inputs: tuple[Matrix, ...]
    output: Matrix
    output_norm: Norm = NO_NORM
    gain: float = 1.0
    total_gain: float = 1.0


Layer = list[Step]
"""Its first step is the one that remembers earlier tokens."""


class Parts:
    """Makes records of modules, and keeps alive the memory that they point to.

    `rank` is the highest of any adapter among them.
    """

    def __init__(self, activation: str, width: int, rank: int) -> None:
        self.activation = ACTIVATIONS[activation]
        self.width = width
        self.rank = rank
        self._kept: list[object] = []

    def floats(self, values: Tensor | None) -> int:
        self._kept.append(kept := None if values is None else values.detach().float().contiguous())
        return address(kept)

    def norm(self, module: Any, size: int = 0) -> Norm:
        """Families store an RMS norm's gain as it is, less one, or not at all. So it is measured."""
        if module is None:
            return NO_NORM
        epsilon = float(module.eps if hasattr(module, "eps") else module.variance_epsilon)
        if isinstance(module, nn.LayerNorm):
            return Norm(self.floats(module.weight), self.floats(module.bias), epsilon)
        return Norm(self.floats(module(torch.full((size or self.width,), _LARGE))), 0, epsilon)

    def attention(self, heads: int, kv_heads: int, head_dim: int, scale: float, **traits: Any) -> Attention:
        plain: dict[str, Any] = {"cap": 0.0, "causal": 1, "window": 0, "gated": 0, "angles": 0}
        for name in ("query_norm", "key_norm", "value_norm"):
            traits[name] = self.norm(traits.get(name), head_dim)
        return Attention(heads, kv_heads, head_dim, float(scale), **plain | traits)

    def convolution(self, module: nn.Conv1d) -> Convolution:
        channels, _, taps = module.weight.shape
        if taps > MOST_TAPS:
            raise ValueError(f"A convolution has {taps} taps.")
        return Convolution(self.floats(module.weight[:, 0].T), self.floats(module.bias), taps, channels)

    def feed_forward(self, norm: Any, *linears: Any) -> Step:
        """From its gate, if any, and its layers up and down."""
        *inputs, output = map(matrix, linears)
        return Step(FeedForward(self.activation, -1), self.norm(norm), tuple(inputs), output)

    def parted(self, linear: Any, *sizes: int) -> list[Matrix]:
        """The matrices that a layer holds one below the other."""
        self._kept.append(parts := [linear.weights.part(sum(sizes[:index]), size) for index, size in enumerate(sizes)])
        return [part.matrix for part in parts]

    def blocks(self, layers: list[Layer]) -> list[bytes]:
        """Each layer as the kernel reads it."""
        return [pack(tuple(self._block(index, step) for step in layer)) for index, layer in enumerate(layers)]

    def _block(self, layer: int, step: Step) -> Block:
        self._kept.append(mixer := np.frombuffer(pack(step.mixer), np.uint8))
        inputs = Inputs(*(*step.inputs, *[NO_MATRIX] * 4)[:4])
        kind, gains = MIXERS.index(type(step.mixer)), (float(step.gain), float(step.total_gain))
        return Block(layer, kind, mixer.ctypes.data, step.norm, inputs, step.output, step.output_norm, *gains)


def matrix(linear: Any) -> Matrix:
    """That of one of our linear layers, of `None`, or of a matrix already."""
    return NO_MATRIX if linear is None else linear if isinstance(linear, Matrix) else linear.weights.matrix
