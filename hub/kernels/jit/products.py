"""Activations times a matrix, on one thread, by the method that suits their number."""

from typing import NamedTuple

import numpy as np

from hub.kernels.jit.dots import dot, dot_in_pairs
from hub.kernels.jit.integers import by_integers
from hub.kernels.jit.llvm import AVX512_BF16, BYTE_PRODUCTS
from hub.kernels.jit.panels import by_panels, mix, mix_in_pairs
from hub.kernels.jit.records import Floats, Rows, address_of, call, inlined, pointer_to, row_of
from hub.kernels.jit.team import PANEL_FLOATS, Member
from hub.kernels.jit.vectors import WIDTH, load, splat, store
from hub.kernels.jit.weights import BFLOAT16, FLOAT32, INT8, NIBBLES, Matrix

# Numba would compile a callee once for each plain int that it is given.
SET, ADD, MIX = np.arange(3, dtype=np.int64)
FEW_ROWS = 12
"""Up to this many, a row's result does not depend on the rows beside it, down to the last bit."""


@inlined
def _start_from_bias(m: Matrix, out: Rows, keep: bool) -> None:
    for index in range(out.height):
        for at in range(0, m.rows, WIDTH):
            target, left = row_of(out, index) + at, m.rows - at
            bias = load(m.bias + at, left) if address_of(m.bias) else splat(0)
            store(target, load(target, left) + bias if keep else bias, left)


class _Call(NamedTuple):
    m: Matrix
    x: Rows
    out: Rows
    mode: int
    panels: Floats
    in_pairs: int


_call_at = pointer_to(_Call)


def compute(address: int) -> None:
    """The body of `multiply`. It is called by address, or numba would optimize it again inside every caller."""
    m, x, out, mode, panels, in_pairs = _call_at(address)[0]
    if mode == MIX:
        if m.bits == FLOAT32:
            mix(FLOAT32, m, x, out)
        elif AVX512_BF16 and in_pairs and x.height > FEW_ROWS:
            mix_in_pairs(m, x, out, panels)
        else:
            mix(BFLOAT16, m, x, out)
        return
    if mode == SET or address_of(m.bias):
        _start_from_bias(m, out, mode == ADD)
    if BYTE_PRODUCTS and m.tiled:
        by_integers(m, x, out, panels, x.height > FEW_ROWS)
    elif x.height > FEW_ROWS:
        by_panels(m, x, out, panels, in_pairs != 0)
    elif AVX512_BF16 and in_pairs and m.bits == NIBBLES and FEW_ROWS * m.columns <= 2 * PANEL_FLOATS:
        dot_in_pairs(m, x, out, panels)
    elif m.bits == NIBBLES:
        dot(NIBBLES, m, x, out)
    elif m.bits == INT8:
        dot(INT8, m, x, out)
    elif m.bits == BFLOAT16:
        dot(BFLOAT16, m, x, out)
    else:
        dot(FLOAT32, m, x, out)


@inlined
def multiply(me: Member, m: Matrix, x: Rows, out: Rows, mode: int) -> None:
    """`SET` makes `out = x @ m.T + m.bias`, and `ADD` adds that to it. `MIX` adds `x @ m`, for a matrix of floats."""
    call(me.compute, _Call(m, x, out, mode, me.panel, me.in_pairs))
