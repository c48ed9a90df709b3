"""The fused path of vision towers: a layer of a tile or picture in one kernel call."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor, nn

from hub.kernels.adapted import highest_rank
from hub.kernels.jit.blocks import NO_ROTARY, ROTATE_HALVES, Attention, Past
from hub.kernels.layers import ACTIVATIONS, Layer, Parts, Step, matrix
from hub.kernels.modules import ComputeContext
from hub.kernels.stack import Stack
from hub.kernels.weights import BITS, address


def _siglip(parts: Parts, layer: Any, rotary: int = NO_ROTARY) -> Layer:
    module = layer.self_attn
    shape = parts.attention(
        module.num_heads, module.num_heads, module.head_dim, module.head_dim**-0.5, causal=0, rotary=rotary
    )
    inputs = tuple(map(matrix, (module.q_proj, module.k_proj, module.v_proj)))
    attention = Step(shape, parts.norm(layer.layer_norm1), inputs, matrix(module.out_proj))
    return [attention, parts.feed_forward(layer.layer_norm2, layer.mlp.fc1, layer.mlp.fc2)]


def _qwen(parts: Parts, layer: Any) -> Layer:
    module = layer.attn
    shape = parts.attention(
        module.num_heads, module.num_heads, module.head_dim, module.scaling, causal=0, rotary=ROTATE_HALVES
    )
    attention = Step(
        shape, parts.norm(layer.norm1), tuple(parts.parted(module.qkv, *[parts.width] * 3)), matrix(module.proj)
    )
    return [attention, parts.feed_forward(layer.norm2, *(m for m in layer.mlp.children() if hasattr(m, "weights")))]


READERS: MappingProxyType[str, Callable[[Parts, Any], Layer]] = MappingProxyType(
    {
        **dict.fromkeys(("Idefics3Encoder", "MiniCPMV4_6VisionEncoder", "SiglipEncoder", "SmolVLMEncoder"), _siglip),
        **dict.fromkeys(
            ("Qwen2_5_VisionTransformerPretrainedModel", "Qwen3VLVisionModel", "Qwen3VLMoeVisionModel"), _qwen
        ),
        **dict.fromkeys(("Qwen3_5VisionModel", "Qwen3_5MoeVisionModel"), _qwen),
        "PaddleOCRVisionEncoder": partial(_siglip, rotary=ROTATE_HALVES),
    }
)
"""By the class of the module that holds the layers."""
_READ_SIGLIPS_END = ("gemma3", "paligemma")
"""Others take the output of an inner layer, which transformers records only from a layer of its own."""


def layers_of(tower: Any) -> nn.ModuleList:
    return tower.blocks if hasattr(tower, "blocks") else tower.layers


def can_fuse_tower(module: Any, family: str) -> bool:
    if type(module).__name__ == "SiglipEncoder" and family not in _READ_SIGLIPS_END:
        return False
    if type(module).__name__ not in READERS or any(isinstance(inner, nn.Linear) for inner in module.modules()):
        return False
    return _config(module).hidden_act in ACTIVATIONS


def _config(tower: Any) -> Any:
    return next(module.config for module in tower.modules() if hasattr(module, "config"))


class FusedEncoder:
    def __init__(self, tower: Any, context: ComputeContext) -> None:
        config, read = _config(tower), READERS[type(tower).__name__]
        parts = Parts(config.hidden_act, config.hidden_size, highest_rank(tower))
        self.stack = Stack(parts, [read(parts, layer) for layer in layers_of(tower)], context)
        shape = self.stack.layers[0][0].mixer
        assert isinstance(shape, Attention)
        self.shape, self.width = shape, parts.width
        self._keys_and_values = torch.empty(2, 0)

    def encode(self, index: int, patches: Tensor, lengths: list[int], angles: Tensor) -> None:
        """Take `[patches, hidden]` through one layer, in place. Each run of `lengths` attends to itself alone."""
        if self._keys_and_values.shape[1] < patches.numel():
            self._keys_and_values = torch.empty(2, patches.numel(), dtype=self.stack.context.dtype)
        keys, values = self._keys_and_values
        offsets = [first * self.width * keys.itemsize for first in accumulate(lengths, initial=0)]
        pasts = [
            Past(BITS[keys.dtype], address(keys) + offset, address(values) + offset, length, 0, 0, 0)
            for offset, length in zip(offsets, lengths, strict=False)
        ]
        self.stack.run(range(index, index + 1), patches, lengths, pasts, [angles])


class TileLayer(nn.Module):
    """Stands in for an encoder layer, and hands it the tiles that have padding to mask."""

    def __init__(self, stock: nn.Module, encoder: FusedEncoder, index: int) -> None:
        super().__init__()
        self.stock = stock
        self._encoder = encoder
        self._index = index

    def __deepcopy__(self, memo: dict[int, Any]) -> nn.Module:
        """The kernel would go on computing the original, whatever became of the copy's modules."""
        return copy.deepcopy(self.stock, memo)

    def forward(self, hidden_states: Tensor, *masks: Tensor | None, **inputs: Any) -> Tensor:
        masked = any(mask is not None for mask in (*masks, inputs.get("attention_mask")))
        if masked or self._encoder.stack.prefers_torch(hidden_states):
            return self.stock(hidden_states, *masks, **inputs)
        return self.by_kernel(hidden_states, inputs.get("cu_seqlens"), inputs.get("position_embeddings"))

    def by_kernel(self, hidden_states: Tensor, ends: Tensor | None, angles: tuple[Tensor, Tensor] | None) -> Tensor:
        hidden = hidden_states.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        table = torch.empty(2, 0, 0) if angles is None else torch.stack(angles).flatten(1, -2).float()
        for tile in hidden.view(-1, *hidden.shape[-2:]):
            self._encoder.encode(self._index, tile, [len(tile)] if ends is None else ends.diff().tolist(), table)
        return hidden.to(hidden_states.dtype)
