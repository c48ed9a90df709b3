"""Reading a matrix in any of its formats as float32 vectors.

The readers take the format as a constant, so each loop over weights is compiled once for each format.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import int64, types
from numba.core import cgutils
from numba.extending import intrinsic

from hub.kernels.jit import llvm
from hub.kernels.jit.llvm import F32, I8, I16, I32, I64, LANES
from hub.kernels.jit.records import Floats, address_of, floats_at, inlined
from hub.kernels.jit.vectors import VECTOR, WIDTH, Vector

FLOAT32, BFLOAT16, INT8, NIBBLES = 32, 16, 8, 4
"""The formats, each named by the bits of one value."""
BLOCK = 64
"""The run of 4-bit values that shares a scale."""
_PAIR_ORDER = [16 * (lane // 4 % 2) + 8 * (lane % 2) + 2 * (lane // 8) + lane // 2 % 2 for lane in range(32)]
"""The columns of 32 `NIBBLES`, as one broadcast and one shift leave them in lanes of 16 bits."""


class Matrix(NamedTuple):
    """Row-major values, and the bias to add to a product with them, if any.

    `INT8` has a scale for each row. `NIBBLES` are indices into the 16 floats of `code`, with a scale for each
    `BLOCK`. Sixteen of them fill two 32-bit words, the even columns in the first and the odd ones in the second,
    from the low bits up: one broadcast and one shift then put each in its own lane.

    A `tiled` matrix is for integer products. In each run of `LANES` rows, the 32-bit words of its values, and the
    scales of `NIBBLES`, are stored column by column. Its rows are padded to a multiple of `WIDTH`, `INT8` values
    have `BYTE_OFFSET` added, and `code` holds whole numbers that fit a byte.

    `low_rank` is the address of an adapter's `LowRank`, or 0. Only the products of that module heed it.
    """

    bits: int
    values: int
    rows: int
    columns: int
    scales: Floats
    code: Floats
    bias: Floats
    tiled: int
    low_rank: int


def _read(b: Any, bits: int, matrix: Any, row: Any, column: Any, count: Any, in_pairs: bool = False) -> Any:
    """`LANES` values of a row, without `INT8`'s scale. `in_pairs`, twice as many `NIBBLES`, in `_PAIR_ORDER`."""
    _, values, _, columns, scales, code, *_ = cgutils.unpack_tuple(b, matrix)
    start = b.mul(row, columns)
    floats, words = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)

    def address(element: Any, shift: int = 0) -> Any:
        return b.gep(
            b.gep(b.inttoptr(values, element.as_pointer()), [b.lshr(start, I64(shift))]), [b.lshr(column, I64(shift))]
        )

    if bits == FLOAT32:
        return llvm.load(b, address(F32), LANES, count)
    if bits == BFLOAT16:
        return b.bitcast(
            b.shl(b.zext(llvm.load(b, address(I16), LANES, count), words), llvm.integers([16] * LANES)), floats
        )
    if bits == INT8:
        return b.sitofp(llvm.load(b, address(I8), LANES, count), floats)
    scale = b.load(b.gep(b.gep(scales, [b.udiv(start, I64(BLOCK))]), [b.udiv(column, I64(BLOCK))]))
    table = b.fmul(llvm.load(b, code, 16, I64(16)), llvm.splat(b, scale, 16))
    if in_pairs:
        fours = llvm.shuffle(b, llvm.load(b, address(I16, 2), 8, I64(8)), [lane % 8 for lane in range(32)])
        return llvm.look_up_pairs(b, table, b.lshr(fours, fours.type([lane // 8 * 4 for lane in range(32)])))
    sixteen = b.bitcast(llvm.splat(b, b.load(address(I64, 4)), LANES // 2), words)
    skipped = llvm.splat(b, b.trunc(b.and_(b.shl(column, I64(1)), I64(32 - 2 * LANES)), I32), LANES)
    indices = b.lshr(sixteen, b.add(skipped, llvm.integers(lane // 2 * 4 for lane in range(LANES))))
    return llvm.look_up(b, table, indices)


def _read_rows(b: Any, bits: int, matrix: Any, rows: list[Any], *where: Any) -> list[Any]:
    """Past the last row, that row is read again."""
    last = b.sub(b.extract_value(matrix, Matrix._fields.index("rows")), I64(1))
    return [_read(b, bits, matrix, b.select(b.icmp_signed("<", row, last), row, last), *where) for row in rows]


@intrinsic(prefer_literal=True)
def four_rows(_: Any, bits: Any, matrix: Any, rows: Any, column: Any, count: Any) -> Any:
    """A row in each quarter of the vector."""

    def emit(b: Any, _: Any, matrix: Any, rows: Any, column: Any, count: Any) -> Any:
        quarters = _read_rows(b, bits.literal_value, matrix, cgutils.unpack_tuple(b, rows), column, count)
        return llvm.concatenate(b, quarters)

    return VECTOR(bits, matrix, rows, types.int64, types.int64), llvm.emitter(emit)


@intrinsic
def four_rows_in_pairs(_: Any, matrix: Any, rows: Any, column: Any) -> Any:
    """Of `NIBBLES`, to be multiplied by activations that are `in_pair_order`."""

    def emit(b: Any, matrix: Any, rows: Any, column: Any) -> Any:
        return llvm.concatenate(b, _read_rows(b, NIBBLES, matrix, cgutils.unpack_tuple(b, rows), column, None, True))

    return VECTOR(matrix, rows, types.int64), llvm.emitter(emit)


@intrinsic
def in_pair_order(_: Any, vector: Any) -> Any:
    lanes = [first + column for first in range(0, WIDTH, len(_PAIR_ORDER)) for column in _PAIR_ORDER]
    return VECTOR(VECTOR), llvm.emitter(lambda b, vector: llvm.shuffle(b, vector, lanes))


@intrinsic(prefer_literal=True)
def one_row(_: Any, bits: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
    def emit(b: Any, _: Any, matrix: Any, row: Any, column: Any, count: Any) -> Any:
        steps = map(I64, range(0, WIDTH, LANES))
        return llvm.concatenate(
            b, [_read(b, bits.literal_value, matrix, row, b.add(column, step), b.sub(count, step)) for step in steps]
        )

    return VECTOR(bits, matrix, types.int64, types.int64, types.int64), llvm.emitter(emit)


@intrinsic(prefer_literal=True)
def transpose_square(_: Any, bits: Any, matrix: Any, row: Any, column: Any, count: Any, target: Any) -> Any:
    """Write `LANES` rows by `LANES` columns to `target`, a column every `WIDTH` floats."""

    def emit(b: Any, _: Any, matrix: Any, row: Any, column: Any, count: Any, target: Any) -> None:
        rows = _read_rows(b, bits.literal_value, matrix, [b.add(row, I64(i)) for i in range(LANES)], column, count)
        for i, values in enumerate(llvm.transpose(b, rows)):
            llvm.store(b, b.gep(target, [I64(i * WIDTH)]), values, I64(LANES))

    return types.void(bits, matrix, types.int64, types.int64, types.int64, target), llvm.emitter(emit)


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start fetching a line into the nearest cache. Any address is allowed."""

    def emit(b: Any, address: Any) -> None:
        llvm.call(b, "llvm.prefetch.p0", llvm.VOID, b.inttoptr(address, I8.as_pointer()), I32(0), I32(3), I32(1))

    return types.void(types.int64), llvm.emitter(emit)


@intrinsic
def write(_: Any, bits: Any, address: Any, vector: Any, count: Any) -> Any:
    """Store a vector as `FLOAT32`, or rounded to the nearest `BFLOAT16`."""

    def emit(b: Any, bits: Any, address: Any, vector: Any, count: Any) -> None:
        with b.if_else(b.icmp_signed("==", bits, I64(FLOAT32))) as (whole, halved):
            with whole:
                llvm.store(b, b.inttoptr(address, F32.as_pointer()), vector, count)
            with halved:
                llvm.store(b, b.inttoptr(address, I16.as_pointer()), llvm.to_bfloat16(b, vector), count)

    return types.void(types.int64, types.int64, VECTOR, types.int64), llvm.emitter(emit)


@inlined
def plain_matrix(bits: int, values: int, rows: int, columns: int) -> Matrix:
    none, zero = floats_at(0), int64(0)
    return Matrix(int64(bits), values, int64(rows), int64(columns), none, none, none, zero, zero)


@inlined
def read(bits: int, address: int, count: int) -> Vector:
    """What `write` stored."""
    m, zero = plain_matrix(bits, address, 1, WIDTH), int64(0)
    return one_row(FLOAT32, m, zero, zero, count) if bits == FLOAT32 else one_row(BFLOAT16, m, zero, zero, count)


@inlined
def rows_of(m: Matrix, first: int, count: int) -> Matrix:
    """Up to `count` rows, from `first`."""
    values = m.values + first * m.columns * m.bits // 8
    scales = m.scales + (first * m.columns // BLOCK if m.bits == NIBBLES else first)
    bias = m.bias + (first if address_of(m.bias) else 0)
    return Matrix(m.bits, values, min(count, m.rows - first), m.columns, scales, m.code, bias, m.tiled, int64(0))
