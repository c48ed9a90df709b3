"""Holds the kernels against torch on the loaded weights, before any request depends on them."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel

from hub.kernels.decoder import FusedDecoder, PromptLayer
from hub.kernels.encoder import FusedEncoder, TileLayer, layers_of
from hub.kernels.jit.products import FEW_ROWS
from hub.kernels.modules import ComputeContext, Linear
from hub.models.cache_layers import new_cache
from hub.models.tensors import TOLERANCE, agrees

ROWS = FEW_ROWS + 1
"""Enough to go the way of a prompt."""


def products_agree(model: PreTrainedModel, dtype: torch.dtype) -> bool:
    """Tries the smallest layer of each format, with and without an adapter, on one row and on many."""
    layers = [module for module in model.modules() if isinstance(module, Linear)]
    layers.sort(key=lambda layer: -layer.in_features * layer.out_features)
    return all(
        agrees(layer.by_kernel(x), layer.by_torch(x), torch.float16 if layer.weights.tiled_rows else dtype)
        for layer in {(type(layer), layer.weights.matrix.bits): layer for layer in layers}.values()
        for x in (_noise(1, layer.in_features), _noise(ROWS, layer.in_features))
    )


def fuse_decoder(model: PreTrainedModel, context: ComputeContext) -> FusedDecoder | None:
    """Fuse the language model if each layer, and then a whole step, gives its forward's result.

    Each layer is judged on the same input as its original: through all of them, rounding can grow to any size.
    """
    text, decoder = model.get_decoder(), FusedDecoder(model, context)
    stock, cache, token = text.layers, new_cache(model.config), model.get_input_embeddings().num_embeddings // 2
    fused = [PromptLayer(layer, decoder, i) for i, layer in enumerate(stock)]
    trials = [_Trial(layer, cache, context.cache_dtype) for layer in fused]
    try:
        text.layers = nn.ModuleList(trials)
        _last_logits(model, range(token, token + ROWS), 0, new_cache(model.config))
        text.layers = nn.ModuleList(fused)
        expected = _last_logits(model, [token], ROWS, copy.deepcopy(cache))
    finally:
        text.layers = stock
    ours = decoder.decode([[token]], [ROWS], [cache], [True])[0]
    if not (all(trial.passed for trial in trials) and agrees(ours, expected, context.cache_dtype)):
        return None
    text.layers = nn.ModuleList(fused)
    return decoder


def fuse_encoder(tower: Any, context: ComputeContext) -> bool:
    """Fuse a tower's layers if the first then gives its forward's output."""
    encoder, layers = FusedEncoder(tower, context), layers_of(tower)
    fused = [TileLayer(layer, encoder, i) for i, layer in enumerate(layers)]
    patches, ends = _noise(ROWS, encoder.width).to(context.dtype), torch.tensor([0, 4, ROWS], dtype=torch.int32)
    if encoder.shape.rotary:
        turns = _noise(ROWS, encoder.shape.head_dim // 2).repeat(1, 2)
        angles = (turns.cos(), turns.sin())
        ours = fused[0].by_kernel(patches, ends, angles)
        expected = layers[0](patches, cu_seqlens=ends, position_embeddings=angles)
    else:
        whole = {"cu_seqlens": ends[::2], "max_seqlen": ROWS}
        ours, expected = fused[0].by_kernel(patches[None], None, None), layers[0](patches[None], None, **whole)
    if not agrees(ours, expected, context.dtype):
        return False
    for index, layer in enumerate(fused):
        layers[index] = layer
    return True


class _Trial(nn.Module):
    """Runs a layer both ways, the fused one on a cache of its own, and passes on the original's output."""

    def __init__(self, fused: PromptLayer, cache: Cache, dtype: torch.dtype) -> None:
        super().__init__()
        self.passed = False
        self._fused = fused
        self._cache = cache
        self._tolerance = TOLERANCE[dtype]

    def forward(self, hidden: Tensor, *own: Any, **inputs: Any) -> Tensor:
        ours = self._fused(hidden, *own, **inputs | {"cache": self._cache})
        expected = self._fused.stock(hidden, *own, **inputs)
        error, change, size = (t.float().norm() for t in (ours - expected, expected - hidden, expected))
        self.passed = bool(error <= self._tolerance * change + 2 * torch.finfo(hidden.dtype).eps * size)
        return expected


def _last_logits(model: PreTrainedModel, tokens: Sequence[int], position: int, cache: Cache) -> Tensor:
    ids, positions = torch.tensor([[tokens], [range(position, position + len(tokens))]])
    return model(input_ids=ids, position_ids=positions, cache=cache, use_cache=True, logits_to_keep=1).logits[0, -1]


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))
