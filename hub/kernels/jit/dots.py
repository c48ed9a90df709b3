"""A few rows of activations times a matrix. Each weight is read once, straight into registers.

Memory bounds this, except for `NIBBLES`, whose look-ups take longer than their reading. So only those go `in_pairs`.
"""

import numpy as np

from hub.kernels.jit.llvm import AVX512, AVX512_BF16, LANES
from hub.kernels.jit.records import Floats, Rows, address_of, ceil_div, inlined, kernel, row_of
from hub.kernels.jit.vectors import WIDTH, Vector, add_product, load, load_repeated, quarter_sums, splat
from hub.kernels.jit.weights import (
    BFLOAT16,
    BLOCK,
    FLOAT32,
    INT8,
    NIBBLES,
    Matrix,
    four_rows,
    four_rows_in_pairs,
    in_pair_order,
    prefetch,
    write,
)

_DOT_ROWS = 4 if AVX512 else 2  # as many running sums as the registers hold
_PREFETCH_BYTES = 1024
Four = tuple[int, int, int, int]
Sums = tuple[Vector, Vector, Vector, Vector]


@inlined
def _add_products(in_pairs: bool, weights: Vector, x: Rows, at: int, count: int, sums: Sums) -> Sums:
    a, b, c, d = sums
    a = add_product(in_pairs, a, weights, load_repeated(row_of(x, 0) + at, count))
    if x.height > 1:
        b = add_product(in_pairs, b, weights, load_repeated(row_of(x, 1) + at, count))
        if _DOT_ROWS > 2 and x.height > 2:
            c = add_product(in_pairs, c, weights, load_repeated(row_of(x, 2) + at, count))
            if x.height > 3:
                d = add_product(in_pairs, d, weights, load_repeated(row_of(x, 3) + at, count))
    return a, b, c, d


@inlined
def _add_columns(
    bits: int, in_pairs: bool, m: Matrix, rows: Four, x: Rows, column: int, count: int, sums: Sums
) -> Sums:
    return _add_products(in_pairs, four_rows(bits, m, rows, column, count), x, column, count, sums)


@inlined
def _sum_blocks(bits: int, in_pairs: bool, m: Matrix, rows: Four, x: Rows) -> Sums:
    sums, lanes = (splat(0), splat(0), splat(0), splat(0)), np.int64(LANES)
    for block in range(m.columns // BLOCK):
        for i in range(4):
            here = m.values + rows[i] * m.columns * bits // 8 + block * (BLOCK * bits // 8)
            for line in range(0, BLOCK * bits // 8, 64):
                prefetch(here + line + _PREFETCH_BYTES)
        # Written out, so that the parts share the work of scaling a 4-bit block's code.
        if AVX512_BF16 and in_pairs and bits == NIBBLES:
            first, second = block * BLOCK // 2, block * BLOCK // 2 + lanes
            sums = _add_products(True, four_rows_in_pairs(m, rows, block * BLOCK), x, first, lanes, sums)
            sums = _add_products(True, four_rows_in_pairs(m, rows, block * BLOCK + 2 * lanes), x, second, lanes, sums)
            continue
        for part in range(BLOCK // WIDTH):
            column = block * BLOCK + part * WIDTH
            sums = _add_columns(bits, in_pairs, m, rows, x, column, lanes, sums)
            sums = _add_columns(bits, in_pairs, m, rows, x, column + lanes, lanes, sums)
            sums = _add_columns(bits, in_pairs, m, rows, x, column + 2 * lanes, lanes, sums)
            sums = _add_columns(bits, in_pairs, m, rows, x, column + 3 * lanes, lanes, sums)
    return sums


@inlined
def _add_sums(bits: int, m: Matrix, rows: Four, sums: Vector, out: Floats) -> None:
    totals = quarter_sums(sums)
    for i in range(4):
        if rows[i] < m.rows:
            out[rows[i]] += totals[i] * m.scales[rows[i]] if bits == INT8 else totals[i]


@inlined
def _dot(bits: int, in_pairs: bool, m: Matrix, x: Rows, out: Rows) -> None:
    """Reads the four quarters of the matrix side by side: a core draws more from four streams than from one."""
    quarter = ceil_div(m.rows, 4)
    for row in range(quarter):
        rows = (row, row + quarter, row + 2 * quarter, row + 3 * quarter)
        for first in range(0, x.height, _DOT_ROWS):
            some = Rows(row_of(x, first), x.stride, min(x.height - first, _DOT_ROWS))
            if some.height == 1:  # The usual case gets a loop without branches.
                sums = _sum_blocks(bits, in_pairs, m, rows, Rows(some.start, 0, 1))
            else:
                sums = _sum_blocks(bits, in_pairs, m, rows, some)
            for column in range(m.columns - m.columns % BLOCK, m.columns if bits != NIBBLES else 0, LANES):
                sums = _add_columns(bits, in_pairs, m, rows, some, column, m.columns - column, sums)
            for i in range(_DOT_ROWS):
                if i < some.height:
                    _add_sums(bits, m, rows, sums[i], row_of(out, first + i))


@kernel
def dot(bits: int, m: Matrix, x: Rows, out: Rows) -> None:
    """`out += x @ m.T`."""
    _dot(bits, False, m, x, out)


@kernel
def dot_of_pairs(m: Matrix, x: Rows, out: Rows) -> None:
    """`out += x @ m.T`, where both hold a pair of bfloat16 in the place of each float32."""
    _dot(FLOAT32, True, m, x, out)


@kernel
def dot_in_pairs(m: Matrix, x: Rows, out: Rows, room: Floats) -> None:
    """`out += x @ m.T` for `NIBBLES`. `room` must hold `x` in bfloat16."""
    pairs = Rows(room, m.columns // 2, x.height)
    for row in range(x.height):
        for at in range(0, m.columns, WIDTH):
            values = in_pair_order(load(row_of(x, row) + at, WIDTH))
            write(BFLOAT16, address_of(row_of(pairs, row)) + 2 * at, values, WIDTH)
    _dot(NIBBLES, True, m, pairs, out)
