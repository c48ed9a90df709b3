"""Puts our modules in a loaded model, in place. No weight changes its value, and none is held twice."""

from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from hub.kernels.modules import ComputeContext, Experts, Linear
from hub.kernels.weights import weights_of

WIDENING_SHARE, WIDENING_BYTES = 0.05, 32 << 20
"""Computing in float32 may cost this share of the weights' memory, or this much, whichever is more."""


def convert(model: PreTrainedModel, context: ComputeContext) -> None:
    """Replace the linear layers and experts. Where bfloat16 is emulated, also make the activations float32."""
    allowance = max(WIDENING_SHARE * sum(weight.nbytes for weight in model.parameters()), WIDENING_BYTES)
    _replace_children(model, context)
    if context.native_bf16 or context.dtype != torch.bfloat16:
        return
    embedding = model.get_input_embeddings()
    if not isinstance(embedding, nn.Embedding) or not isinstance(model.get_output_embeddings(), Linear):
        return
    others = [tensor for tensor in chain(model.parameters(), model.buffers()) if tensor is not embedding.weight]
    if sum(tensor.nbytes for tensor in others if tensor.dtype != torch.float32) <= allowance:
        _widen(embedding, others)
        context.dtype = torch.float32


def _replace_children(parent: nn.Module, context: ComputeContext) -> None:
    # By name, so that each old layer is freed before the next is repacked.
    for name in [name for name, _ in parent.named_children()]:
        child = parent.get_submodule(name)
        if weights := weights_of(child):
            parent.register_module(name, Linear(weights, context))
        elif Experts.can_replace(child):
            parent.register_module(name, Experts(child, context))
        else:
            _replace_children(child, context)


def _widen(embedding: nn.Embedding, others: list[Tensor]) -> None:
    for tensor in others:
        if tensor.dtype == torch.bfloat16:
            tensor.data = tensor.data.float()
    # The table is too large to widen. As a buffer, it no longer sets the type that transformers gives the model.
    table = embedding.weight.data
    del embedding.weight
    embedding.register_buffer("weight", table)
    embedding.register_forward_hook(_as_float32)


def _as_float32(_module: nn.Module, _inputs: Any, rows: Tensor) -> Tensor:
    return rows.float()
