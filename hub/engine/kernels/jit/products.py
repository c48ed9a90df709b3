"""Activations times a matrix, on one thread.

A few rows of activations are bound by memory, so `_dot` reads each weight once, straight into registers. Many
rows are bound by arithmetic, so `_by_panels` first turns a strip of the matrix into float32 columns, in cache.
"""

from typing import NamedTuple

import numpy as np

from hub.engine.kernels.jit.llvm import AVX512, LANES
from hub.engine.kernels.jit.records import Floats, Rows, address_of, call, ceil_div, inlined, kernel, pointer_to, row_of
from hub.engine.kernels.jit.team import Member
from hub.engine.kernels.jit.vectors import WIDTH, Vector, load, load_repeated, quarter_sums, splat, store
from hub.engine.kernels.jit.weights import (
    BFLOAT16,
    BLOCK,
    FLOAT32,
    INT8,
    NIBBLES,
    Matrix,
    four_rows,
    one_row,
    plain_matrix,
    prefetch,
    rows_of,
    transpose_square,
)

# Numba would compile a callee once for each plain int that it is given.
SET, ADD, MIX = np.arange(3, dtype=np.int64)
FEW_ROWS = 12
"""Up to this many, a row's result does not depend on the rows beside it, down to the last bit."""
# As many running sums as the registers hold.
_DOT_ROWS, MIX_ROWS = (4, 6) if AVX512 else (2, 3)
_PREFETCH_BYTES = 1024
PANEL_DEPTH, PANELS = 768, 2
Four = tuple[int, int, int, int]
Sums = tuple[Vector, Vector, Vector, Vector]


@inlined
def _add_products(bits: int, m: Matrix, rows: Four, x: Rows, column: int, count: int, sums: Sums) -> Sums:
    weights, (a, b, c, d) = four_rows(bits, m, rows, column, count), sums
    a = a + weights * load_repeated(row_of(x, 0) + column, count)
    if x.height > 1:
        b = b + weights * load_repeated(row_of(x, 1) + column, count)
        if _DOT_ROWS > 2 and x.height > 2:
            c = c + weights * load_repeated(row_of(x, 2) + column, count)
            if x.height > 3:
                d = d + weights * load_repeated(row_of(x, 3) + column, count)
    return a, b, c, d


@inlined
def _sum_blocks(bits: int, m: Matrix, rows: Four, x: Rows) -> Sums:
    sums, lanes = (splat(0), splat(0), splat(0), splat(0)), np.int64(LANES)
    for block in range(m.columns // BLOCK):
        for i in range(4):
            here = m.values + rows[i] * m.columns * bits // 8 + block * (BLOCK * bits // 8)
            for line in range(0, BLOCK * bits // 8, 64):
                prefetch(here + line + _PREFETCH_BYTES)
        # Written out, so that the four share the work of scaling a 4-bit block's code.
        for part in range(BLOCK // WIDTH):
            column = block * BLOCK + part * WIDTH
            sums = _add_products(bits, m, rows, x, column, lanes, sums)
            sums = _add_products(bits, m, rows, x, column + lanes, lanes, sums)
            sums = _add_products(bits, m, rows, x, column + 2 * lanes, lanes, sums)
            sums = _add_products(bits, m, rows, x, column + 3 * lanes, lanes, sums)
    return sums


@inlined
def _add_sums(bits: int, m: Matrix, rows: Four, sums: Vector, out: Floats) -> None:
    totals = quarter_sums(sums)
    for i in range(4):
        if rows[i] < m.rows:
            out[rows[i]] += totals[i] * m.scales[rows[i]] if bits == INT8 else totals[i]


@kernel
def _dot(bits: int, m: Matrix, x: Rows, out: Rows) -> None:
    """Reads the four quarters of the matrix side by side: a core draws more from four streams than from one."""
    quarter = ceil_div(m.rows, 4)
    for row in range(quarter):
        rows = (row, row + quarter, row + 2 * quarter, row + 3 * quarter)
        for first in range(0, x.height, _DOT_ROWS):
            some = Rows(row_of(x, first), x.stride, min(x.height - first, _DOT_ROWS))
            if some.height == 1:  # The usual case gets a loop without branches.
                sums = _sum_blocks(bits, m, rows, Rows(some.start, 0, 1))
            else:
                sums = _sum_blocks(bits, m, rows, some)
            for column in range(m.columns - m.columns % BLOCK, m.columns if bits != NIBBLES else 0, LANES):
                sums = _add_products(bits, m, rows, some, column, m.columns - column, sums)
            for i in range(_DOT_ROWS):
                if i < some.height:
                    _add_sums(bits, m, rows, sums[i], row_of(out, first + i))


@inlined
def _mix_rows(bits: int, m: Matrix, column: int, readable: int, x: Rows, out: Rows, count: int) -> None:
    """`out[:, :count] += x @ m[:, column : column + readable]`, for up to `MIX_ROWS` rows and `WIDTH` columns."""
    last = x.height - 1
    x0, x1, x2 = x.start, row_of(x, min(1, last)), row_of(x, min(2, last))
    x3, x4, x5 = row_of(x, min(3, last)), row_of(x, min(4, last)), row_of(x, min(5, last))
    a = b = c = d = e = f = splat(0)
    if MIX_ROWS > 3 and x.height > 3:
        for k in range(m.rows):
            w = one_row(bits, m, k, column, readable)
            a, b, c, d, e, f = a + w * x0[k], b + w * x1[k], c + w * x2[k], d + w * x3[k], e + w * x4[k], f + w * x5[k]
    else:
        for k in range(m.rows):
            w = one_row(bits, m, k, column, readable)
            a, b, c = a + w * x0[k], b + w * x1[k], c + w * x2[k]
    for i, sums in enumerate((a, b, c, d, e, f)):
        if i < out.height:
            store(row_of(out, i), load(row_of(out, i), count) + sums, count)


@kernel
def _mix(bits: int, m: Matrix, x: Rows, out: Rows) -> None:
    for first in range(0, x.height, MIX_ROWS):
        height = min(MIX_ROWS, x.height - first)
        some = Rows(row_of(x, first), x.stride, height)
        for column in range(0, m.columns, WIDTH):
            target, left = Rows(row_of(out, first) + column, out.stride, height), m.columns - column
            if left >= WIDTH:  # As a constant, it leaves the loop without masks.
                _mix_rows(bits, m, column, np.int64(WIDTH), some, target, left)
            else:
                _mix_rows(bits, m, column, left, some, target, left)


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
def _mix_panels(panels: Floats, depth: int, columns: int, x: Rows, out: Rows) -> None:
    for first in range(0, x.height, MIX_ROWS):
        height = min(MIX_ROWS, x.height - first)
        some = Rows(row_of(x, first), x.stride, height)
        for column in range(0, columns, WIDTH):
            panel = plain_matrix(FLOAT32, address_of(panels + column * PANEL_DEPTH), depth, WIDTH)
            target = Rows(row_of(out, first) + column, out.stride, height)
            _mix_rows(FLOAT32, panel, np.int64(0), np.int64(WIDTH), some, target, columns - column)


@kernel
def _by_panels(m: Matrix, x: Rows, out: Rows, panels: Floats) -> None:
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
            _mix_panels(panels, depth, strip.rows, Rows(x.start + start, x.stride, x.height), target)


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


_call_at = pointer_to(_Call)


def compute(address: int) -> None:
    """The body of `multiply`. It is called by address, or numba would optimize it again inside every caller."""
    m, x, out, mode, panels = _call_at(address)[0]
    if mode == MIX:
        if m.bits == FLOAT32:
            _mix(FLOAT32, m, x, out)
        else:
            _mix(BFLOAT16, m, x, out)
        return
    if mode == SET or address_of(m.bias):
        _start_from_bias(m, out, mode == ADD)
    if x.height > FEW_ROWS:
        _by_panels(m, x, out, panels)
    elif m.bits == NIBBLES:
        _dot(NIBBLES, m, x, out)
    elif m.bits == INT8:
        _dot(INT8, m, x, out)
    elif m.bits == BFLOAT16:
        _dot(BFLOAT16, m, x, out)
    else:
        _dot(FLOAT32, m, x, out)


@inlined
def multiply(me: Member, m: Matrix, x: Rows, out: Rows, mode: int) -> None:
    """`SET` makes `out = x @ m.T + m.bias`, and `ADD` adds that to it. `MIX` adds `x @ m`, for a matrix of floats."""
    call(me.compute, _Call(m, x, out, mode, me.panel))
