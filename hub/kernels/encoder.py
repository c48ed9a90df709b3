"""The fused path of SigLIP vision towers, such as SmolVLM's: a layer of a tile in one kernel call."""

from typing import Any

import torch
from torch import Tensor, nn

from hub.kernels.jit.records import Rows
from hub.kernels.jit.transformer import NO_ROTARY, Attention, Layer
from hub.kernels.modules import ComputeContext
from hub.kernels.stack import NO_MATRIX, NO_NORM, Stack
from hub.models.cache_layers import BlockLayer

ENCODERS = ("Idefics3Encoder", "SiglipEncoder", "SmolVLMEncoder")
_NO_ANGLES = (Rows(0, 0, 0), Rows(0, 0, 0))


def is_siglip(module: Any) -> bool:
    return (
        type(module).__name__ in ENCODERS
        and module.config.hidden_act == "gelu_pytorch_tanh"
        and not any(isinstance(inner, nn.Linear) for inner in module.modules())
    )


class FusedEncoder(Stack):
    def __init__(self, encoder: Any, context: ComputeContext) -> None:
        super().__init__(context)
        self.layers = [self._describe(layer) for layer in encoder.layers]
        first = encoder.layers[0].self_attn
        self.attention = Attention(first.num_heads, first.num_heads, first.head_dim, first.scale, NO_ROTARY, False)
        self._keys_and_values = BlockLayer()

    def encode(self, index: int, tiles: Tensor) -> Tensor:
        """One layer's output for `[tiles, patches, hidden]`."""
        hidden = tiles.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        for tile in hidden:
            self.run(range(index, index + 1), tile, _NO_ANGLES, [self._keys_and_values])
        return hidden.to(tiles.dtype)

    def _describe(self, layer: Any) -> Layer:
        attention = layer.self_attn
        return Layer(
            attention_norm=self.norm(layer.layer_norm1),
            query=attention.q_proj.weights.matrix,
            key=attention.k_proj.weights.matrix,
            value=attention.v_proj.weights.matrix,
            query_norm=NO_NORM,
            key_norm=NO_NORM,
            output=attention.out_proj.weights.matrix,
            mlp_norm=self.norm(layer.layer_norm2),
            gate=NO_MATRIX,
            up=layer.mlp.fc1.weights.matrix,
            down=layer.mlp.fc2.weights.matrix,
        )


class TileLayer(nn.Module):
    """Stands in for an encoder layer, and hands it the tiles that have padding to mask."""

    def __init__(self, stock: nn.Module, encoder: FusedEncoder, index: int) -> None:
        super().__init__()
        self.stock = stock
        self._encoder = encoder
        self._index = index

    def forward(self, hidden_states: Tensor, attention_mask: Tensor | None = None, **inputs: Any) -> Tensor:
        if attention_mask is not None or self._encoder.context.prefers_torch(hidden_states):
            return self.stock(hidden_states, attention_mask, **inputs)
        return self._encoder.encode(self._index, hidden_states)
