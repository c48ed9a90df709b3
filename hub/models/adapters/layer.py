"""A linear layer with a low-rank change. The change is never merged, so the layer may be shared, or quantized."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import linear


class LoraLinear(nn.Module):
    """`base(x) * gain + offset + x @ down.T @ up.T`, which covers LoRA, DoRA and trained biases.

    `gain` and `offset` are float32: DoRA's gains are too near to 1 for 16 bits.
    """

    base: Any
    down: Tensor
    up: Tensor
    gain: Tensor | None
    offset: Tensor | None

    def __init__(self, base: nn.Module, down: Tensor, up: Tensor, gain: Tensor | None, offset: Tensor | None) -> None:
        super().__init__()
        self.base = base
        self.out_features, self.in_features = len(up), down.shape[1]
        for name, tensor in {"down": down, "up": up, "gain": gain, "offset": offset}.items():
            self.register_buffer(name, tensor)

    @property
    def weight(self) -> Tensor:
        """The base's, as peft gives it to a model that asks for its type or device."""
        return self.base.weight

    @property
    def bias(self) -> Tensor | None:
        return self.base.bias

    def forward(self, x: Tensor) -> Tensor:
        out = self.base(x)
        change = linear(linear(x.to(self.down), self.down), self.up)
        return changed(out.to(change.device), change, self.gain, self.offset).to(out.device)


def changed(out: Tensor, change: Tensor, gain: Tensor | None, offset: Tensor | None) -> Tensor:
    scaled = out if gain is None else out * gain
    return (scaled + (change if offset is None else change + offset)).to(out.dtype)
