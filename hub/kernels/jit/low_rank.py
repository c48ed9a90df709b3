"""Products with a matrix that an adapter has changed. The matrix itself stays as it is, for its other users.

The activations are first `lowered` to the adapter's rank, in a phase of their own, so that no task repeats that.
Each task of the product then adds its part of the change, while its output is still in cache.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from hub.kernels.jit.blocks import Inputs, Projected
from hub.kernels.jit.dots import dot_of_pairs
from hub.kernels.jit.linear import Product, multiply_part, split
from hub.kernels.jit.llvm import AVX512_BF16
from hub.kernels.jit.panels import MIX_ROWS, PANEL_DEPTH, mix_panels, mix_rows, pair_up
from hub.kernels.jit.products import FEW_ROWS, SET
from hub.kernels.jit.records import Floats, Rows, address_of, ceil_div, inlined, kernel, pointer_to, row_of
from hub.kernels.jit.team import SCORE_FLOATS, Member, share
from hub.kernels.jit.vectors import WIDTH, load, splat, store
from hub.kernels.jit.weights import BFLOAT16, FLOAT32, INT8, Matrix, one_row, plain_matrix, write

_BAND_IN_PAIRS = 4 * FEW_ROWS


class LowRank(NamedTuple):
    """Makes a product `out * gain + offset + (x @ down.T) @ up`. `gain` and `offset` may be left out.

    Attributes:
        up: In the format of `down`, without scales. Each `WIDTH` of its columns are a panel of `[rank, WIDTH]`, and
            a row of padding follows the last.
        first: Where the matrix's first row is in `up`, `gain` and `offset`.
    """

    down: Matrix
    up: int
    first: int
    gain: Floats
    offset: Floats


class AdaptedProduct(NamedTuple):
    """`lowered` is scratch, as wide as the rank."""

    product: Product
    lowered: Rows


_low_rank_at = pointer_to(LowRank)


@inlined
def has_gain(m: Matrix) -> bool:
    """Its product cannot be added to the output in place: the gain would scale what was there."""
    return m.low_rank != 0 and address_of(_low_rank_at(m.low_rank)[0].gain) != 0


@inlined
def _in_pairs(me: Member, down: Matrix, height: int) -> bool:
    """Arithmetic bounds a prompt, and beside integer products that of float32 would be too large a share."""
    fits = down.rows <= PANEL_DEPTH and max(down.rows, FEW_ROWS) * (down.columns + WIDTH) <= 2 * SCORE_FLOATS
    return AVX512_BF16 and me.in_pairs != 0 and height > FEW_ROWS and down.bits != FLOAT32 and fits


@kernel
def _split_lowering(me: Member, m: Matrix, height: int) -> tuple[int, int, int]:
    """Never by panels, which would be mostly padding."""
    if not m.low_rank or not _low_rank_at(m.low_rank)[0].down.rows:
        return 0, 1, 1
    down = _low_rank_at(m.low_rank)[0].down
    if height <= FEW_ROWS:
        return split(down, height, me.threads)
    band = _BAND_IN_PAIRS if _in_pairs(me, down, height) else FEW_ROWS
    return ceil_div(height, band), down.rows, band


@kernel
def _lower_in_pairs(me: Member, down: Matrix, x: Rows, lowered: Rows) -> None:
    """Both sides are copied to bfloat16, and padded with zeros to whole vectors."""
    stride = ceil_div(down.columns, WIDTH) * WIDTH // 2
    for row in range(down.rows):
        for at in range(0, down.columns, WIDTH):
            if down.bits == INT8:
                values = one_row(INT8, down, row, at, down.columns - at) * down.scales[row]
            else:
                values = one_row(BFLOAT16, down, row, at, down.columns - at)
            write(BFLOAT16, address_of(me.scores + row * stride) + 2 * at, values, WIDTH)
    for top in range(0, x.height, FEW_ROWS):
        pairs = Rows(me.panel, stride, min(FEW_ROWS, x.height - top))
        for row in range(pairs.height):
            for at in range(0, down.columns, WIDTH):
                values = load(row_of(x, top + row) + at, down.columns - at)
                write(BFLOAT16, address_of(row_of(pairs, row)) + 2 * at, values, WIDTH)
            for at in range(0, down.rows, WIDTH):
                store(row_of(lowered, top + row) + at, splat(0), down.rows - at)
        target = Rows(row_of(lowered, top), lowered.stride, pairs.height)
        dot_of_pairs(plain_matrix(FLOAT32, address_of(me.scores), down.rows, stride), pairs, target)


@kernel
def _lower_part(me: Member, m: Matrix, x: Rows, lowered: Rows, cut: tuple[int, int, int], task: int) -> None:
    down = _low_rank_at(m.low_rank)[0].down
    if AVX512_BF16 and _in_pairs(me, down, x.height):
        top = task * cut[2]
        some = Rows(row_of(x, top), x.stride, min(cut[2], x.height - top))
        _lower_in_pairs(me, down, some, Rows(row_of(lowered, top), lowered.stride, some.height))
    else:
        multiply_part(me, Product(down, x, lowered), cut, task, SET)


@kernel
def lower_inputs(me: Member, inputs: Inputs, x: Rows, lowered: Projected) -> None:
    tasks = int64(0)
    for which in range(len(inputs)):
        tasks += _split_lowering(me, inputs[which], x.height)[0]
    for task in share(me, tasks):
        for which in range(len(inputs)):
            cut = _split_lowering(me, inputs[which], x.height)
            if 0 <= task < cut[0]:
                _lower_part(me, inputs[which], x, lowered[which], cut, task)
            task -= cut[0]


@inlined
def _rescale(change: LowRank, first: int, width: int, out: Rows) -> None:
    for row in range(out.height):
        for at in range(0, width, WIDTH):
            target, left = row_of(out, row) + at, width - at
            values = load(target, left)
            if address_of(change.gain):
                values = values * load(change.gain + (first + at), left)
            if address_of(change.offset):
                values = values + load(change.offset + (first + at), left)
            store(target, values, left)


@kernel
def _add_raised(me: Member, bits: int, change: LowRank, first: int, width: int, lowered: Rows, out: Rows) -> None:
    """A part may begin inside a panel. The lanes that are read past that panel's edge are not stored."""
    rank, at = change.down.rows, int64(0)
    while at < width:
        lane = (first + at) % WIDTH
        panel = plain_matrix(bits, change.up + (first + at - lane) * rank * bits // 8, rank, WIDTH)
        count = min(WIDTH - lane, width - at)
        target = Rows(out.start + at, out.stride, out.height)
        if AVX512_BF16 and _in_pairs(me, change.down, out.height):
            pair_up(bits, panel, lane, me.panel)
            mix_panels(me.panel, np.bool_(True), rank, count, lowered, target)
        else:
            for top in range(0, out.height, MIX_ROWS):
                some = Rows(row_of(lowered, top), lowered.stride, min(MIX_ROWS, out.height - top))
                part = Rows(row_of(target, top), out.stride, some.height)
                mix_rows(bits, False, panel, lane, int64(WIDTH), some, part, count)
        at += count


@kernel
def adapted_part(
    me: Member, product: Product, lowered: Rows, cut: tuple[int, int, int], task: int, mode: int
) -> tuple[Rows, int]:
    """`multiply_part`, with the adapter's change if the matrix has one."""
    target, width = multiply_part(me, product, cut, task, mode)
    if product.matrix.low_rank:
        change, bands = _low_rank_at(product.matrix.low_rank)[0], ceil_div(product.x.height, cut[2])
        first = change.first + task // bands * cut[1]
        some = Rows(row_of(lowered, task % bands * cut[2]), lowered.stride, target.height)
        if address_of(change.gain) or address_of(change.offset):
            _rescale(change, first, width, target)
        if change.down.bits == INT8:
            _add_raised(me, INT8, change, first, width, some, target)
        elif change.down.bits == BFLOAT16:
            _add_raised(me, BFLOAT16, change, first, width, some, target)
        else:
            _add_raised(me, FLOAT32, change, first, width, some, target)
    return target, width


@kernel
def project_adapted(me: Member, product: Product, lowered: Rows, mode: int) -> None:
    """`project`, with the adapter's change if the matrix has one."""
    m, x, _ = product
    cut = _split_lowering(me, m, x.height)
    for task in share(me, cut[0]):
        _lower_part(me, m, x, lowered, cut, task)
    cut = split(m, x.height, me.threads)
    for task in share(me, cut[0]):
        adapted_part(me, product, lowered, cut, task, mode)
