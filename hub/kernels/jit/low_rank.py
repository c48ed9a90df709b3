"""Products with a matrix that an adapter has changed. The matrix itself stays as it is, for its other users.

The activations are first `lowered` to the adapter's rank, in a phase of their own, so that no task repeats that.
Each task of the product then adds its part of the change, while its output is still in cache.
"""

from typing import NamedTuple

from numba import int64

from hub.kernels.jit.blocks import Inputs, Projected
from hub.kernels.jit.linear import Product, multiply_part, split
from hub.kernels.jit.panels import MIX_ROWS, mix_rows
from hub.kernels.jit.products import FEW_ROWS, SET
from hub.kernels.jit.records import Floats, Rows, address_of, ceil_div, inlined, kernel, pointer_to, row_of
from hub.kernels.jit.team import Member, share
from hub.kernels.jit.vectors import WIDTH, load, store
from hub.kernels.jit.weights import BFLOAT16, FLOAT32, INT8, Matrix, plain_matrix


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


@kernel
def _split_lowering(m: Matrix, height: int, threads: int) -> tuple[int, int, int]:
    """Always a few rows at a time: a panel would be mostly padding."""
    rank = _low_rank_at(m.low_rank)[0].down.rows if m.low_rank else 0
    if not rank:
        return 0, 1, 1
    if height <= FEW_ROWS:
        return split(_low_rank_at(m.low_rank)[0].down, height, threads)
    return ceil_div(height, FEW_ROWS), rank, FEW_ROWS


@kernel
def lower_inputs(me: Member, inputs: Inputs, x: Rows, lowered: Projected) -> None:
    tasks = int64(0)
    for which in range(len(inputs)):
        tasks += _split_lowering(inputs[which], x.height, me.threads)[0]
    for task in share(me, tasks):
        for which in range(len(inputs)):
            cut = _split_lowering(inputs[which], x.height, me.threads)
            if 0 <= task < cut[0]:
                multiply_part(
                    me, Product(_low_rank_at(inputs[which].low_rank)[0].down, x, lowered[which]), cut, task, SET
                )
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
def _add_raised(bits: int, change: LowRank, first: int, width: int, lowered: Rows, out: Rows) -> None:
    """A part may begin inside a panel. The lanes that are read past that panel's edge are not stored."""
    rank, at = change.down.rows, int64(0)
    while at < width:
        lane = (first + at) % WIDTH
        panel = plain_matrix(bits, change.up + (first + at - lane) * rank * bits // 8, rank, WIDTH)
        count = min(WIDTH - lane, width - at)
        for top in range(0, out.height, MIX_ROWS):
            height = min(MIX_ROWS, out.height - top)
            some = Rows(row_of(lowered, top), lowered.stride, height)
            mix_rows(
                bits, False, panel, lane, int64(WIDTH), some, Rows(row_of(out, top) + at, out.stride, height), count
            )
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
            _add_raised(INT8, change, first, width, some, target)
        elif change.down.bits == BFLOAT16:
            _add_raised(BFLOAT16, change, first, width, some, target)
        else:
            _add_raised(FLOAT32, change, first, width, some, target)
    return target, width


@kernel
def project_adapted(me: Member, product: Product, lowered: Rows, mode: int) -> None:
    """`project`, with the adapter's change if the matrix has one."""
    m, x, _ = product
    cut = _split_lowering(m, x.height, me.threads)
    for task in share(me, cut[0]):
        multiply_part(me, Product(_low_rank_at(m.low_rank)[0].down, x, lowered), cut, task, SET)
    cut = split(m, x.height, me.threads)
    for task in share(me, cut[0]):
        adapted_part(me, product, lowered, cut, task, mode)
