"""A vector of float32 that kernels can hold in registers and compute with.

It is four machine registers wide, which gives the processor four independent chains of work. LLVM splits it
into whatever the target has, so nothing here is tied to one instruction set. Where a function takes a `count`,
it touches no more than that many values of memory, and the other lanes read as zero.

A vector `in_pairs` holds two bfloat16 in each lane. `AVX512_BF16` multiplies those in the time of one float32.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hub.kernels.jit import llvm
from hub.kernels.jit.llvm import AVX512_BF16, F32, I32, LANES
from hub.kernels.jit.records import inlined

WIDTH = 4 * LANES
Vector = Any


class VectorType(types.Type):
    pass


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(F32, WIDTH))


VECTOR = VectorType("Vector")


def _define(operation: Any, instruction: str) -> None:
    """Give vectors an arithmetic operator. A number on its right stands for every lane."""

    @type_callable(operation)
    def _type(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, VectorType) else None

    @lower_builtin(operation, VectorType, types.Any)
    def _lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        left, right = args
        if not isinstance(signature.args[1], VectorType):
            right = llvm.splat(b, context.cast(b, right, signature.args[1], types.float32), WIDTH)
        return getattr(b, instruction)(left, right, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return VECTOR(types.float32), llvm.emitter(lambda b, value: llvm.splat(b, value, WIDTH))


@intrinsic
def load(_: Any, source: Any, count: Any) -> Any:
    return VECTOR(source, types.int64), llvm.emitter(lambda b, source, count: llvm.load(b, source, WIDTH, count))


@intrinsic
def load_repeated(_: Any, source: Any, count: Any) -> Any:
    """The same `LANES` values in each quarter."""

    def emit(b: Any, source: Any, count: Any) -> Any:
        return llvm.concatenate(b, [llvm.load(b, source, LANES, count)] * 4)

    return VECTOR(source, types.int64), llvm.emitter(emit)


@intrinsic
def store(_: Any, target: Any, vector: Any, count: Any) -> Any:
    return types.void(target, vector, types.int64), llvm.emitter(llvm.store)


@intrinsic
def padded(_: Any, vector: Any, count: Any, filler: Any) -> Any:
    """The first `count` lanes, then `filler`."""

    def emit(b: Any, vector: Any, count: Any, filler: Any) -> Any:
        return b.select(llvm.first_lanes(b, count, WIDTH), vector, llvm.splat(b, filler, WIDTH))

    return VECTOR(VECTOR, types.int64, types.float32), llvm.emitter(emit)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return VECTOR(VECTOR, VECTOR), llvm.emitter(_larger)


@intrinsic
def at_least(_: Any, vector: Any, bound: Any) -> Any:
    """1 in the lanes that reach `bound`, and 0 in the others."""

    def emit(b: Any, vector: Any, bound: Any) -> Any:
        return b.uitofp(b.fcmp_ordered(">=", vector, llvm.splat(b, bound, WIDTH)), vector.type)

    return VECTOR(VECTOR, types.float32), llvm.emitter(emit)


@intrinsic
def paired(_: Any, first: Any, second: Any) -> Any:
    """Both rounded to bfloat16, side by side in each lane."""

    def emit(b: Any, first: Any, second: Any) -> Any:
        weave = [lane // 2 + lane % 2 * WIDTH for lane in range(2 * WIDTH)]
        return b.bitcast(llvm.shuffle(b, llvm.to_bfloat16(b, first), weave, llvm.to_bfloat16(b, second)), first.type)

    return VECTOR(VECTOR, VECTOR), llvm.emitter(emit)


@intrinsic
def _add_pair_products(_: Any, sums: Any, left: Any, right: Any) -> Any:
    def emit(b: Any, *vectors: Any) -> Any:
        parts = zip(*(llvm.registers(b, vector) for vector in vectors), strict=True)
        return llvm.concatenate(b, [llvm.add_pair_products(b, *part) for part in parts])

    return VECTOR(VECTOR, VECTOR, VECTOR), llvm.emitter(emit)


@inlined
def add_product(in_pairs: bool, sums: Vector, left: Vector, right: Vector) -> Vector:
    if AVX512_BF16 and in_pairs:
        return _add_pair_products(sums, left, right)
    return sums + left * right


@intrinsic
def quarter_sums(_: Any, vector: Any) -> Any:
    def emit(b: Any, vector: Any) -> Any:
        sums = _fold(b, vector, 4, ir.IRBuilder.fadd)
        return cgutils.pack_array(b, [b.extract_element(sums, I32(i)) for i in range(4)])

    return types.UniTuple(types.float32, 4)(VECTOR), llvm.emitter(emit)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    emit = llvm.emitter(lambda b, vector: b.extract_element(_fold(b, vector, 1, ir.IRBuilder.fadd), I32(0)))
    return types.float32(VECTOR), emit


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    emit = llvm.emitter(lambda b, vector: b.extract_element(_fold(b, vector, 1, _larger), I32(0)))
    return types.float32(VECTOR), emit


def _larger(b: Any, left: Any, right: Any) -> Any:
    return b.select(b.fcmp_ordered(">", left, right), left, right)


def _fold(b: Any, vector: Any, groups: int, combine: Any) -> Any:
    """Reduce each of `groups` runs of lanes to one, by halving."""
    while (half := vector.type.count // groups // 2) > 0:
        lower = [lane for lane in range(vector.type.count) if lane // half % 2 == 0]
        vector = combine(b, llvm.shuffle(b, vector, lower), llvm.shuffle(b, vector, [lane + half for lane in lower]))
    return vector


@intrinsic
def _shift_into_exponent(_: Any, vector: Any) -> Any:
    def emit(b: Any, vector: Any) -> Any:
        bits = b.bitcast(vector, ir.VectorType(I32, WIDTH))
        return b.bitcast(b.shl(bits, llvm.integers([23] * WIDTH)), vector.type)

    return VECTOR(VECTOR), llvm.emitter(emit)


# Adding this rounds a float32 to a whole number, and leaves that number plus the exponent's bias in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
_LN2 = math.log(2)


@inlined
def exp(x: Vector) -> Vector:
    """Right to a few parts in ten million, for `x` up to 80. It levels off below -60, clear of slow denormals."""
    bounded = maximum(splat(-60), x)
    rounded = bounded * (1 / _LN2) + _ROUNDER
    r = bounded - (rounded - _ROUNDER) * _LN2
    series = (((((r * (1 / 720) + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 1 / 2) * r + 1) * r + 1
    return series * _shift_into_exponent(rounded)


@inlined
def sigmoid(x: Vector) -> Vector:
    return splat(1) / (exp(maximum(splat(-60), x) * -1) + 1)
