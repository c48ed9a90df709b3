"""Puts our modules in a loaded model, in place. No weight is held twice."""

from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from hub.kernels.adapted import AdaptedLinear
from hub.kernels.modules import ComputeContext, FastExperts, Linear
from hub.kernels.weights import weights_of
from hub.models.adapters.layer import LoraLinear

WIDENING_SHARE, WIDENING_BYTES = 0.05, 32 << 20
"""Computing in float32 may cost this share of the weights' memory, or this much, whichever is more."""


def convert(model: PreTrainedModel, context: ComputeContext, *, in_8_bits: bool = False) -> None:
    """Replace the linear layers and experts. Where bfloat16 is emulated, also make the activations float32.

    Of a converted model's twin, it converts what is new.
    """
    allowance = max(WIDENING_SHARE * sum(weight.nbytes for weight in model.parameters()), WIDENING_BYTES)
    widened = context.rounding and context.dtype == torch.float32
    _replace_children(model, context, in_8_bits)
    if context.native_bf16 or (context.dtype != torch.bfloat16 and not widened):
        return
    embedding = model.get_input_embeddings()
    if not isinstance(embedding, nn.Embedding) or not isinstance(model.get_output_embeddings(), Linear):
        return
    # Gemma 4 has a second table of tokens, larger than all its layers.
    tables = {embedding, *(m for m in model.get_decoder().children() if _is_token_table(m, embedding))}
    others = [t for t in chain(model.parameters(), model.buffers()) if all(t is not table.weight for table in tables)]
    if widened or sum(tensor.nbytes for tensor in others if tensor.dtype != torch.float32) <= allowance:
        _widen(tables, others)
        context.dtype = torch.float32


def _replace_children(parent: nn.Module, context: ComputeContext, in_8_bits: bool) -> None:
    # By name, so that each old layer is freed before the next is repacked.
    for name in [name for name, _ in parent.named_children()]:
        child = parent.get_submodule(name)
        if weights := weights_of(child):
            parent.register_module(
                name, Linear(context.arranged(weights.in_8_bits() if in_8_bits else weights), context)
            )
        elif FastExperts.can_replace(child):
            parent.register_module(name, FastExperts(child, context))
        else:
            _replace_children(child, context, in_8_bits)
            if isinstance(child, LoraLinear) and isinstance(child.base, Linear):
                parent.register_module(name, AdaptedLinear(child, child.base))


def _is_token_table(module: nn.Module, embedding: nn.Embedding) -> bool:
    return type(module) is type(embedding) and module.num_embeddings == embedding.num_embeddings


def _widen(tables: set[Any], others: list[Tensor]) -> None:
    for tensor in others:
        if tensor.dtype == torch.bfloat16:
            tensor.data = tensor.data.float()
    # A table is too large to widen. As a buffer, it no longer sets the type that transformers gives the model.
    for table in [table for table in tables if isinstance(table.weight, nn.Parameter)]:
        rows = table.weight.data
        del table.weight
        table.register_buffer("weight", rows)
        table.register_forward_hook(_as_float32)


def _as_float32(_module: nn.Module, _inputs: Any, rows: Tensor) -> Tensor:
    return rows.float()
