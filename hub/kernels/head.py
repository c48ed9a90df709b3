"""The output head: a fifth of a small model's weights, read in full for a few likely tokens."""

from itertools import groupby

import torch
from torch import Tensor

from hub.kernels.jit.linear import Product, Shortlist
from hub.kernels.jit.products import FEW_ROWS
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
        if layer_bits not in exact.drafts:
            draft = _draft(exact.weights, layer_bits)
            exact.drafts[layer_bits] = draft and context.arranged(draft)
        self._draft = exact.drafts[layer_bits]
        self._context = context
        self._cutoffs = torch.empty(FEW_ROWS)
        self.vocabulary = exact.out_features

    def score(self, hidden: Tensor, exact: list[bool], out: Tensor) -> None:
        """Write each row's logits to `out`. It asks for no memory, so that it cannot fail halfway through a step."""
        head, row = self._exact.weights.matrix, 0
        for whole, run in groupby(exact):
            rows = slice(row, row := row + len(list(run)))
            x, target = rows_of(hidden[rows]), rows_of(out[rows])
            if whole or self._draft is None:
                self._context.run(Product(head, x, target))
            else:
                draft = self._draft.matrix
                self._context.run(Shortlist(draft, head, x, target, SHORTLISTS[draft.bits], address(self._cutoffs)))


def _draft(head: Weights, layer_bits: int) -> Weights | None:
    """A draft whose errors are small beside those of the layers. float32 is chosen to be exact, and gets none."""
    if head.matrix.bits != BFLOAT16 or head.matrix.rows < SMALLEST_VOCABULARY:
        return None
    return head.in_4_bits() if layer_bits == NIBBLES and head.matrix.columns % BLOCK == 0 else head.in_8_bits()
