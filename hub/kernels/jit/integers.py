"""Activations times a tiled matrix, in whole numbers: four times the arithmetic of float32 in the same time.

Each `BLOCK` of activations is rounded to bytes with a scale of its own, so that an outlier blurs only its neighbours.
A block's products are summed exactly and then added to the output, in order. So a row's result is the same, to the
last bit, however many rows go with it.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import int64, types
from numba.core import cgutils
from numba.extending import intrinsic

from hub.kernels.jit import llvm
from hub.kernels.jit.llvm import AVX512, BYTE_OFFSET, F32, I8, I32, I64, LANES
from hub.kernels.jit.records import Floats, Rows, floats_at, inlined, kernel, row_of
from hub.kernels.jit.vectors import WIDTH
from hub.kernels.jit.weights import BLOCK, INT8, NIBBLES, Matrix

BAND = 96
"""The most rows of activations in one call."""
_WORDS = BLOCK // 4
_ROUNDED = _WORDS + 2
"""The words of a rounded block: its bytes, its scale, and what `BYTE_OFFSET` would add to its products, negated."""
_HEIGHT = 6 if AVX512 else 2  # as many running sums as the registers hold
_BLOCKS_AT_ONCE = 8  # A strip of that many stays in the nearest cache.
_PREFETCH_BYTES = 1024
_NIBBLE_ORDER = [16 * (i // 16) + i // 8 % 2 + 2 * (i // 4 % 2) + 4 * (i % 4) for i in range(BLOCK)]
"""The columns of `NIBBLES`: of each word, the low halves of its bytes and then the high ones."""
_REGISTER = ir.VectorType(I32, LANES)


class _Strip(NamedTuple):
    """Some blocks of four tiles. The strides are in words."""

    values: Floats
    value_stride: int
    scales: Floats
    scale_stride: int
    block_stride: int
    code: Floats
    blocks: int


def _words(b: Any, pointer: Any, offset: Any, kind: Any = _REGISTER) -> Any:
    return b.bitcast(b.gep(pointer, [I64(offset) if isinstance(offset, int) else offset]), kind.as_pointer())


@intrinsic(prefer_literal=True)
def _round_block(_: Any, bits: Any, source: Any, target: Any) -> Any:
    def emit(b: Any, _: Any, source: Any, target: Any) -> None:
        floats, words = ir.VectorType(F32, BLOCK), ir.VectorType(I32, BLOCK)
        values = b.load(_words(b, source, 0, floats), align=4)
        # Compared as integers, a NaN is the largest, and so reaches the output.
        sizes = b.and_(b.bitcast(values, words), words([0x7FFFFFFF] * BLOCK))
        peak = b.bitcast(llvm.call(b, f"llvm.vector.reduce.umax.v{BLOCK}i32", I32, sizes), F32)
        scale = b.fadd(b.fmul(peak, F32(1 / 127)), F32(1e-30))
        rounder = floats([1.5 * 2**23] * BLOCK)  # Adding it leaves the nearest whole number in the low bits.
        shifted = b.fadd(b.fmul(values, llvm.splat(b, b.fdiv(F32(1), scale), BLOCK)), rounder)
        whole = b.sub(b.bitcast(shifted, words), b.bitcast(rounder, words))
        small = b.trunc(whole, ir.VectorType(I8, BLOCK))
        small = llvm.shuffle(b, small, _NIBBLE_ORDER) if bits.literal_value == NIBBLES else small
        total = llvm.call(b, f"llvm.vector.reduce.add.v{BLOCK}i32", I32, whole)
        b.store(small, _words(b, target, 0, small.type), align=4)
        b.store(scale, _words(b, target, _WORDS, F32))
        b.store(b.mul(total, I32(-BYTE_OFFSET)), _words(b, target, _WORDS + 1, I32))

    return types.void(bits, source, target), llvm.emitter(emit)


def _byte_table(b: Any, code: Any) -> Any:
    whole = b.fptosi(llvm.load(b, code, 16, I64(16)), ir.VectorType(I32, 16))
    return b.trunc(b.add(whole, llvm.integers([BYTE_OFFSET] * 16)), ir.VectorType(I8, 16))


def _both_halves(b: Any, table: Any, nibbles: Any) -> list[Any]:
    halves = (nibbles, b.lshr(nibbles, llvm.integers([4] * LANES)))
    return [llvm.look_up_bytes(b, table, b.and_(half, llvm.integers([0x0F0F0F0F] * LANES))) for half in halves]


@intrinsic
def _widen_tile(_: Any, source: Any, registers: Any, code: Any, target: Any) -> Any:
    """Write that many registers of `NIBBLES` as twice as many of `INT8`."""

    def emit(b: Any, source: Any, registers: Any, code: Any, target: Any) -> None:
        table = _byte_table(b, code)
        with cgutils.for_range(b, registers) as loop:
            nibbles = b.load(_words(b, source, b.mul(loop.index, I64(LANES))), align=4)
            for i, half in enumerate(_both_halves(b, table, nibbles)):
                b.store(half, _words(b, target, b.add(b.mul(loop.index, I64(2 * LANES)), I64(i * LANES))), align=4)

    return types.void(source, types.int64, code, target), llvm.emitter(emit)


def _block_sums(b: Any, bits: int, tiles: list[Any], table: Any, blocks: list[Any], ahead: bool) -> list[list[Any]]:
    """For each row's rounded block, its sums of products with a block of each tile."""
    starts = [llvm.splat(b, b.load(_words(b, block, _WORDS + 1, I32)), LANES) for block in blocks]
    sums = [[cgutils.alloca_once_value(b, start) for _ in tiles] for start in starts]
    with cgutils.for_range(b, I64(_WORDS * bits // 8)) as loop:
        places = [_words(b, tile, b.mul(loop.index, I64(LANES))) for tile in tiles]
        for place in places if ahead else ():
            later = b.gep(b.bitcast(place, I8.as_pointer()), [I64(_PREFETCH_BYTES)])
            llvm.call(b, "llvm.prefetch.p0", llvm.VOID, later, I32(0), I32(3), I32(1))
        stored = [b.load(place, align=4) for place in places]
        halves = zip(*(_both_halves(b, table, word) for word in stored), strict=True) if bits == NIBBLES else [stored]
        for half, weights in enumerate(halves):
            for block, row in zip(blocks, sums, strict=True):
                four = b.load(_words(b, block, b.add(b.mul(loop.index, I64(8 // bits)), I64(half)), I32))
                for weight, total in zip(weights, row, strict=True):
                    b.store(llvm.add_byte_products(b, b.load(total), weight, llvm.splat(b, four, LANES)), total)
    return [[b.load(total) for total in row] for row in sums]


@intrinsic(prefer_literal=True)
def _add_strip(_: Any, bits: Any, height: Any, strip: Any, x: Any, out: Any, count: Any) -> Any:
    """`out[:height, :count] += x[:height] @ strip.T`, for rounded `x`."""

    def emit(b: Any, _bits: Any, _height: Any, strip: Any, x: Any, out: Any, count: Any) -> None:
        values, value_stride, scales, scale_stride, block_stride, code, blocks = cgutils.unpack_tuple(b, strip)
        (x_start, x_stride, _), (out_start, out_stride, _) = (cgutils.unpack_tuple(b, side) for side in (x, out))
        form, rows = bits.literal_value, range(height.literal_value)
        table = _byte_table(b, code) if form == NIBBLES else None

        def at(start: Any, stride: Any, index: int, block: Any, step: Any) -> Any:
            return b.gep(start, [b.add(b.mul(stride, I64(index)), b.mul(block, step))])

        with cgutils.for_range(b, blocks) as loop:
            tiles = [at(values, value_stride, i, loop.index, I64(LANES * _WORDS * form // 8)) for i in range(4)]
            rounded = [at(x_start, x_stride, row, loop.index, I64(_ROUNDED)) for row in rows]
            sums = _block_sums(b, form, tiles, table, rounded, ahead=len(rows) < 6)
            factors = [at(scales, scale_stride, i, loop.index, block_stride) for i in range(4)]
            factor = llvm.concatenate(b, [llvm.load(b, place, LANES, I64(LANES)) for place in factors])
            for row in rows:
                own = llvm.splat(b, b.load(_words(b, rounded[row], _WORDS, F32)), WIDTH)
                scaled = b.fmul(b.sitofp(llvm.concatenate(b, sums[row]), factor.type), factor)
                target = b.gep(out_start, [b.mul(out_stride, I64(row))])
                before = llvm.load(b, target, WIDTH, count)
                llvm.store(b, target, llvm.call(b, f"llvm.fma.v{WIDTH}f32", own.type, scaled, own, before), count)

    return types.void(bits, height, strip, x, out, types.int64), llvm.emitter(emit)


@kernel
def _add_rows(bits: int, strip: _Strip, x: Rows, out: Rows, count: int) -> None:
    first = 0
    while first < x.height:
        some, target = Rows(row_of(x, first), x.stride, 0), Rows(row_of(out, first), out.stride, 0)
        left = x.height - first
        if _HEIGHT > 2 and bits == INT8 and left >= 6:
            _add_strip(bits, 6, strip, some, target, count)
            first += 6
        elif _HEIGHT > 2 and left >= 4:
            _add_strip(bits, 4, strip, some, target, count)
            first += 4
        elif left >= 2:
            _add_strip(bits, 2, strip, some, target, count)
            first += 2
        else:
            _add_strip(bits, 1, strip, some, target, count)
            first += 1


@inlined
def _rounded(bits: int, x: Rows, first: int, blocks: int, room: Floats) -> Rows:
    rounded = Rows(room, blocks * _ROUNDED, x.height)
    for row in range(x.height):
        for block in range(blocks):
            source, target = row_of(x, row) + (first + block) * BLOCK, row_of(rounded, row) + block * _ROUNDED
            if bits == NIBBLES:
                _round_block(NIBBLES, source, target)
            else:
                _round_block(INT8, source, target)
    return rounded


@inlined
def _strip_of(m: Matrix, row: int, first: int, blocks: int) -> _Strip:
    stride, lanes, zero = LANES * m.columns * m.bits // 32, int64(LANES), int64(0)
    values = floats_at(m.values) + (row // LANES * stride + first * LANES * _WORDS * m.bits // 8)
    if m.bits == INT8:
        return _Strip(values, stride, m.scales + row, lanes, zero, m.code, blocks)
    across = m.columns // BLOCK
    return _Strip(values, stride, m.scales + (row * across + first * LANES), LANES * across, lanes, m.code, blocks)


@inlined
def _widened(strip: _Strip, room: Floats) -> _Strip:
    stride = strip.blocks * LANES * _WORDS
    for tile in range(4):
        _widen_tile(strip.values + tile * strip.value_stride, stride // LANES // 2, strip.code, room + tile * stride)
    return _Strip(room, stride, strip.scales, strip.scale_stride, strip.block_stride, strip.code, strip.blocks)


@kernel
def by_integers(m: Matrix, x: Rows, out: Rows, room: Floats, many: bool) -> None:
    """`out += x @ m.T`. With `many` rows, it works through a part of the columns at a time, which stays in cache."""
    across, step = m.columns // BLOCK, _BLOCKS_AT_ONCE if many else 32 * _BLOCKS_AT_ONCE
    for first in range(0, across, step):
        blocks = min(step, across - first)
        rounded = _rounded(m.bits, x, first, blocks, room + WIDTH * _WORDS * _BLOCKS_AT_ONCE)
        for row in range(0, m.rows, WIDTH):
            strip, target = _strip_of(m, row, first, blocks), Rows(out.start + row, out.stride, out.height)
            if m.bits == NIBBLES and not many:
                _add_rows(NIBBLES, strip, rounded, target, m.rows - row)
            else:
                _add_rows(INT8, _widened(strip, room) if m.bits == NIBBLES else strip, rounded, target, m.rows - row)
