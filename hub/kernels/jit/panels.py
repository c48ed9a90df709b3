"""Many rows of activations times a matrix. Arithmetic bounds this, so a strip of the matrix is first laid out in cache.

A panel holds `WIDTH` rows of the matrix, a vector for each column. `in_pairs`, both sides are rounded to bfloat16, and
a vector holds two neighbouring columns.
"""

import numpy as np

from hub.kernels.jit.llvm import AVX512, AVX512_BF16, LANES
from hub.kernels.jit.records import Floats, Rows, address_of, ceil_div, inlined, kernel, row_of
from hub.kernels.jit.vectors import WIDTH, Vector, add_product, load, paired, splat, store
from hub.kernels.jit.weights import (
    BFLOAT16,
    FLOAT32,
    INT8,
    NIBBLES,
    Matrix,
    one_row,
    plain_matrix,
    rows_of,
    transpose_square,
    write,
)

MIX_ROWS = 6 if AVX512 else 3  # as many running sums as the registers hold
PANEL_DEPTH, PANELS = 768, 2


@inlined
def _add(in_pairs: bool, sums: Vector, w: Vector, x: float) -> Vector:
    return add_product(in_pairs, sums, w, splat(x))


@inlined
def mix_rows(bits: int, in_pairs: bool, m: Matrix, column: int, readable: int, x: Rows, out: Rows, count: int) -> None:
    """`out[:, :count] += x @ m[:, column : column + readable]`, for up to `MIX_ROWS` rows and `WIDTH` columns."""
    last = x.height - 1
    x0, x1, x2 = x.start, row_of(x, min(1, last)), row_of(x, min(2, last))
    x3, x4, x5 = row_of(x, min(3, last)), row_of(x, min(4, last)), row_of(x, min(5, last))
    a = b = c = d = e = f = splat(0)
    if MIX_ROWS > 3 and x.height > 3:
        for k in range(m.rows):
            w = one_row(bits, m, k, column, readable)
            a, b, c = _add(in_pairs, a, w, x0[k]), _add(in_pairs, b, w, x1[k]), _add(in_pairs, c, w, x2[k])
            d, e, f = _add(in_pairs, d, w, x3[k]), _add(in_pairs, e, w, x4[k]), _add(in_pairs, f, w, x5[k])
    else:
        for k in range(m.rows):
            w = one_row(bits, m, k, column, readable)
            a, b, c = _add(in_pairs, a, w, x0[k]), _add(in_pairs, b, w, x1[k]), _add(in_pairs, c, w, x2[k])
    for i, sums in enumerate((a, b, c, d, e, f)):
        if i < out.height:
            store(row_of(out, i), load(row_of(out, i), count) + sums, count)


@kernel
def mix(bits: int, m: Matrix, x: Rows, out: Rows) -> None:
    """`out += x @ m`. The rows of `m` are as a panel's already."""
    for first in range(0, x.height, MIX_ROWS):
        height = min(MIX_ROWS, x.height - first)
        some = Rows(row_of(x, first), x.stride, height)
        for column in range(0, m.columns, WIDTH):
            target, left = Rows(row_of(out, first) + column, out.stride, height), m.columns - column
            if left >= WIDTH:  # As a constant, it leaves the loop without masks.
                mix_rows(bits, False, m, column, np.int64(WIDTH), some, target, left)
            else:
                mix_rows(bits, False, m, column, left, some, target, left)


@kernel
def _unpack(bits: int, m: Matrix, start: int, depth: int, panel: Floats) -> None:
    """Write `depth` columns of up to `WIDTH` rows to `panel`, a vector for each column."""
    for row in range(0, WIDTH, LANES):
        for k in range(0, depth, LANES):
            transpose_square(bits, m, row, start + k, depth - k, panel + (k * WIDTH + row))
    if bits == INT8:
        scales = load(m.scales, m.rows)
        for k in range(depth):
            store(panel + k * WIDTH, load(panel + k * WIDTH, WIDTH) * scales, WIDTH)


@kernel
def pair_up(bits: int, m: Matrix, column: int, panel: Floats) -> None:
    """Write `WIDTH` columns of `m` to `panel`, a vector for every two rows. `m` may lie in the panel."""
    left = m.columns - column
    for k in range(0, m.rows, 2):
        second = one_row(bits, m, k + 1, column, left) if k + 1 < m.rows else splat(0)
        store(panel + k // 2 * WIDTH, paired(one_row(bits, m, k, column, left), second), WIDTH)


@inlined
def _rounded(x: Rows, depth: int, room: Floats) -> Rows:
    """A copy in bfloat16, padded with zeros."""
    copy = Rows(room, PANEL_DEPTH // 2, x.height)
    for row in range(x.height):
        for at in range(0, depth, WIDTH):
            write(BFLOAT16, address_of(row_of(copy, row)) + 2 * at, load(row_of(x, row) + at, depth - at), WIDTH)
    return copy


@kernel
def mix_panels(panels: Floats, in_pairs: bool, depth: int, columns: int, x: Rows, out: Rows) -> None:
    zero, width, steps = np.int64(0), np.int64(WIDTH), ceil_div(depth, 2) if in_pairs else depth
    for first in range(0, x.height, MIX_ROWS):
        height = min(MIX_ROWS, x.height - first)
        some = Rows(row_of(x, first), x.stride, height)
        if AVX512_BF16 and in_pairs:
            some = _rounded(some, depth, panels + PANELS * WIDTH * PANEL_DEPTH)
        for column in range(0, columns, WIDTH):
            panel = plain_matrix(FLOAT32, address_of(panels + column * PANEL_DEPTH), steps, WIDTH)
            target = Rows(row_of(out, first) + column, out.stride, height)
            if AVX512_BF16 and in_pairs:  # As a constant, it leaves the loop without branches.
                mix_rows(FLOAT32, True, panel, zero, width, some, target, columns - column)
            else:
                mix_rows(FLOAT32, False, panel, zero, width, some, target, columns - column)


@kernel
def mix_in_pairs(m: Matrix, x: Rows, out: Rows, panels: Floats) -> None:
    """`out += x @ m`, for a `BFLOAT16` matrix of up to `PANEL_DEPTH` rows."""
    for column in range(0, m.columns, WIDTH):
        pair_up(BFLOAT16, m, column, panels)
        target = Rows(out.start + column, out.stride, out.height)
        mix_panels(panels, np.bool_(True), m.rows, min(WIDTH, m.columns - column), x, target)


@kernel
def by_panels(m: Matrix, x: Rows, out: Rows, panels: Floats, in_pairs: bool) -> None:
    """`out += x @ m.T`."""
    for first in range(0, m.rows, PANELS * WIDTH):
        strip, target = rows_of(m, first, PANELS * WIDTH), Rows(out.start + first, out.stride, out.height)
        for start in range(0, m.columns, PANEL_DEPTH):
            depth = min(PANEL_DEPTH, m.columns - start)
            for row in range(0, strip.rows, WIDTH):
                part, panel = rows_of(strip, row, WIDTH), panels + row * PANEL_DEPTH
                if m.bits == NIBBLES:
                    _unpack(NIBBLES, part, start, depth, panel)
                elif m.bits == INT8:
                    _unpack(INT8, part, start, depth, panel)
                elif m.bits == BFLOAT16:
                    _unpack(BFLOAT16, part, start, depth, panel)
                else:
                    _unpack(FLOAT32, part, start, depth, panel)
                if AVX512_BF16 and in_pairs:
                    pair_up(FLOAT32, plain_matrix(FLOAT32, address_of(panel), depth, WIDTH), np.int64(0), panel)
            mix_panels(panels, in_pairs, depth, strip.rows, Rows(x.start + start, x.stride, x.height), target)
