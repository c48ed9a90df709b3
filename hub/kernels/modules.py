"""Modules that take the place of a model's linear layers, inside transformers' own forward."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from hub.core.options import Quant
from hub.kernels.compiler import Compiler
from hub.kernels.jit.entry import Job
from hub.kernels.jit.linear import Product, Unpacking
from hub.kernels.jit.llvm import AVX512_BF16, BYTE_PRODUCTS, FEATURES
from hub.kernels.jit.records import Rows
from hub.kernels.jit.weights import BLOCK
from hub.kernels.weights import Weights
from hub.models.compat import expert_gate

NATIVE_BF16_ROWS = 64
"""From this many rows, torch multiplies bfloat16 where the CPU does that natively, but not with `PAIRS`."""
PAIRS = AVX512_BF16 and "+amx-bf16" not in FEATURES
"""Whether the kernels have this CPU's fastest instruction for bfloat16. They have neither AMX nor ARM's."""


@dataclass
class ComputeContext:
    """What one model's modules compute with. They use torch alone until the kernels are `trusted`.

    With `rounding`, keys and values are kept in bfloat16, activations meet quantized weights as bytes, and experts
    are put in `quant`, which transformers gave only the linear layers.
    """

    compiler: Compiler
    native_bf16: bool
    dtype: torch.dtype
    rounding: bool = False
    trusted: bool = False
    quant: Quant = "none"

    @property
    def cache_dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.rounding else self.dtype

    def arranged(self, weights: Weights) -> Weights:
        """The weights in the layout that is multiplied fastest here."""
        return weights.in_tiles() if self.rounding and BYTE_PRODUCTS else weights

    @property
    def in_pairs(self) -> bool:
        """Whether the kernels may round both sides of a product to bfloat16."""
        return PAIRS and self.native_bf16 and self.dtype == torch.bfloat16

    def prefers_torch(self, x: Tensor) -> bool:
        many = x.numel() >= NATIVE_BF16_ROWS * x.shape[-1]
        return many and self.native_bf16 and x.dtype == torch.bfloat16 and not self.in_pairs

    def run(self, job: Job) -> None:
        assert self.compiler.kernels is not None
        self.compiler.kernels.run(job, torch.get_num_threads(), self.in_pairs)


def rows_of(tensor: Tensor) -> Rows:
    """A float32 tensor of two axes, the last of them contiguous."""
    return Rows(tensor.data_ptr(), tensor.stride(0), tensor.shape[0])


class Linear(nn.Module):
    def __init__(self, weights: Weights, context: ComputeContext) -> None:
        super().__init__()
        self.weights = weights
        self.out_features, self.in_features = weights.matrix.rows, weights.matrix.columns
        self.context = context
        self.drafts: dict[int, Weights | None] = {}
        """Of an output head: its low-bit copies, by the layers' format, for all the models that share it."""

    @property
    def weight(self) -> Tensor:
        """For the rare model that reads it directly. Unless it is stored in this type, it is a fresh copy."""
        values, dtype = self.weights.values, self.context.dtype
        return values if values.dtype == dtype else self.weights.floats().to(dtype)

    @property
    def bias(self) -> Tensor | None:
        return None if self.weights.bias is None else self.weights.bias.to(self.context.dtype)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1] != self.in_features:  # A kernel would read past its end.
            raise RuntimeError(f"A linear layer of {self.in_features} inputs was given {x.shape[-1]}.")
        if not self.context.trusted or not x.numel():
            return self.by_torch(x, exact=False)
        if self.context.prefers_torch(x) and not self.weights.tiled_rows:
            return self.by_bfloat16(x)
        return self.by_kernel(x)

    def by_torch(self, x: Tensor, *, exact: bool = True) -> Tensor:
        weights = self.weights
        if weights.values.dtype == x.dtype == self.context.dtype:
            return linear(x, weights.values, self.bias)
        if weights.values.dtype == torch.bfloat16 and x.numel() == self.in_features and not exact:
            out = linear(x.bfloat16(), weights.values).float()  # As stock does: widening costs more than one row.
        else:
            out = torch.cat([linear(x.float(), weights.floats(rows)) for rows in weights.strips], dim=-1)
        return (out if weights.bias is None else out + weights.bias).to(x.dtype)

    def by_bfloat16(self, x: Tensor) -> Tensor:
        return linear(x, self._in_bfloat16(), self.bias)

    def by_kernel(self, x: Tensor) -> Tensor:
        flat = x.reshape(-1, self.in_features).float().contiguous()
        out = flat.new_empty(len(flat), self.out_features)
        self.run(Product(self.weights.matrix, rows_of(flat), rows_of(out)))
        return out.view(*x.shape[:-1], -1).to(x.dtype)

    def run(self, product: Product) -> None:
        self.context.run(product)

    def _in_bfloat16(self) -> Tensor:
        if self.weights.scales is None:
            return self.weights.values.bfloat16()
        unpacked = torch.empty(self.out_features, self.in_features, dtype=torch.bfloat16)
        self.context.run(Unpacking(self.weights.matrix, unpacked.data_ptr()))
        return unpacked


class FastExperts(nn.Module):
    """A mixture's experts, which transformers keeps in two stacks of matrices. It takes those over."""

    def __init__(self, stock: Any, context: ComputeContext) -> None:
        super().__init__()
        stacks = [stock.get_parameter(name).data.contiguous() for name in ("gate_up_proj", "down_proj")]
        self.stacks = [Weights(stack.flatten(0, 1)) for stack in stacks]
        if context.rounding and context.quant != "none" and not any(size % BLOCK for size in stacks[1].shape[1:]):
            quantized = Weights.in_8_bits if context.quant == "8bit" else Weights.in_nf4
            self.stacks = [context.arranged(quantized(stack)) for stack in self.stacks]
        self.gate_up, self.down = (
            nn.ModuleList(Linear(stack.part(expert * rows, rows), context) for expert in range(count))
            for stack, (count, rows, _) in zip(self.stacks, (stack.shape for stack in stacks), strict=True)
        )
        del stock.gate_up_proj, stock.down_proj
        self._gate = expert_gate(stock)

    def __deepcopy__(self, memo: dict[int, Any]) -> "FastExperts":
        """It is all weights, which a model's twin shares."""
        return self

    @property
    def gate_up_proj(self) -> Tensor:
        """A fresh copy in float32, as `down_proj` is."""
        return self.stacks[0].floats().unflatten(0, (len(self.gate_up), -1))

    @property
    def down_proj(self) -> Tensor:
        return self.stacks[1].floats().unflatten(0, (len(self.down), -1))

    @staticmethod
    def can_replace(module: nn.Module) -> bool:
        usual = {"has_gate": True, "has_bias": False, "is_transposed": False, "has_post_expert_norm": False}
        stacks = {name: stack.dtype in (torch.float32, torch.bfloat16) for name, stack in module.named_parameters()}
        return all(getattr(module, name, None) is value for name, value in usual.items()) and stacks == {
            "gate_up_proj": True,
            "down_proj": True,
        }

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        out = torch.zeros_like(hidden_states)
        for expert in top_k_index.unique().tolist():
            tokens, ranks = torch.where(top_k_index == expert)
            answer = self.down[expert](self._gate(self.gate_up[expert](hidden_states[tokens])))
            out.index_add_(0, tokens, (answer * top_k_weights[tokens, ranks, None]).to(out.dtype))
        return out
