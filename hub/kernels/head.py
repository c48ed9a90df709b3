"""The output head: a fifth of a small model's weights, read in full for a few likely tokens."""

import torch
from torch import Tensor

from hub.kernels.jit.linear import Shortlist
from hub.kernels.jit.weights import BFLOAT16, BLOCK, INT8, NIBBLES
from hub.kernels.modules import ComputeContext, Linear, rows_of
from hub.kernels.weights import Weights, address

SHORTLISTS = {INT8: 256, NIBBLES: 1024}
"""How many tokens are scored again, by the draft's format."""
SMALLEST_VOCABULARY = 8192


class Head:
    """Scores every token with a low-bit draft of the head, then the likeliest again with the head itself."""

    def __init__(self, exact: Linear, layer_bits: int, context: ComputeContext) -> None:
        self._exact = exact
        self._draft = _draft(exact.weights, layer_bits)
        self._context = context

    def logits(self, hidden: Tensor, exact: list[bool]) -> Tensor:
        if self._draft is None or all(exact):
            return self._exact.by_kernel(hidden)
        out, cutoffs = torch.empty(len(hidden), self._exact.out_features), torch.empty(len(hidden))
        draft, head = self._draft.matrix, self._exact.weights.matrix
        job = Shortlist(draft, head, rows_of(hidden), rows_of(out), SHORTLISTS[draft.bits], address(cutoffs))
        self._context.run(job)
        if any(exact):
            out[exact] = self._exact.by_kernel(hidden[exact])
        return out


def _draft(head: Weights, layer_bits: int) -> Weights | None:
    """A draft whose errors are small beside those of the layers. float32 is chosen to be exact, and gets none."""
    if head.matrix.bits != BFLOAT16 or head.matrix.rows < SMALLEST_VOCABULARY:
        return None
    return head.in_4_bits() if layer_bits == NIBBLES and head.matrix.columns % BLOCK == 0 else head.in_8_bits()
