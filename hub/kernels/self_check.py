"""Holds the kernels against torch on the loaded weights, before any request depends on them."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache, PreTrainedModel

from hub.kernels.decoder import FusedDecoder, PromptLayer
from hub.kernels.encoder import FusedEncoder, TileLayer
from hub.kernels.jit.products import FEW_ROWS
from hub.kernels.modules import ComputeContext, Linear
from hub.models.cache_layers import new_cache
from hub.models.tensors import agrees

ROWS = FEW_ROWS + 1
"""Enough to go the way of a prompt."""


def products_agree(model: PreTrainedModel, dtype: torch.dtype) -> bool:
    """Tries the smallest layer of each format, on one row and on many."""
    layers = [module for module in model.modules() if isinstance(module, Linear)]
    layers.sort(key=lambda layer: -layer.in_features * layer.out_features)
    return all(
        agrees(layer.by_kernel(x), layer.by_torch(x), dtype)
        for layer in {layer.weights.matrix.bits: layer for layer in layers}.values()
        for x in (_noise(1, layer.in_features), _noise(ROWS, layer.in_features))
    )


def fuse_decoder(model: PreTrainedModel, context: ComputeContext) -> FusedDecoder | None:
    """Fuse the language model if a prompt and a step then give its forward's logits; else leave it as it was."""
    text, decoder = model.get_decoder(), FusedDecoder(model, context)
    stock, tokens, cache = text.layers, list(range(ROWS + 1)), new_cache(model.config)
    expected = _last_logits(model, tokens, new_cache(model.config))
    text.layers = fused = nn.ModuleList(PromptLayer(layer, decoder, i) for i, layer in enumerate(stock))
    try:
        _last_logits(model, tokens[:-1], cache)
    finally:
        text.layers = stock
    if not agrees(decoder.decode(tokens[-1:], [ROWS], [cache], [True])[0], expected, context.dtype):
        return None
    text.layers = fused
    return decoder


def fuse_encoder(tower: Any, context: ComputeContext) -> bool:
    """Fuse a tower's layers if the first then gives its forward's output."""
    encoder = FusedEncoder(tower, context)
    patches = _noise(ROWS, encoder.layers[0].query.columns)[None].to(context.dtype)
    if not agrees(encoder.encode(0, patches), tower.layers[0](patches, None), context.dtype):
        return False
    tower.layers = nn.ModuleList(TileLayer(layer, encoder, i) for i, layer in enumerate(tower.layers))
    return True


def _last_logits(model: PreTrainedModel, tokens: list[int], cache: Cache) -> Tensor:
    ids, positions = torch.tensor([[tokens], [list(range(len(tokens)))]])
    return model(input_ids=ids, position_ids=positions, cache=cache, use_cache=True, logits_to_keep=1).logits[0, -1]


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))
