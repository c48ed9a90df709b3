"""The target processor, and the few LLVM vector instructions that numba has no words for."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import config
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

FEATURES = frozenset((get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))
AVX512 = "+avx512f" in FEATURES
AVX512_BF16 = AVX512 and "+avx512bf16" in FEATURES
LANES = 16 if AVX512 else 8
VNNI = "+avx512vnni" in FEATURES or "+avxvnni" in FEATURES
BYTE_PRODUCTS = VNNI or "+dotprod" in FEATURES
"""Whether one instruction multiplies four bytes by four in each lane."""
BYTE_OFFSET = 128 if VNNI else 0
"""What is added to each weight for that instruction: Intel's takes one side unsigned, and ARM's both signed."""

F32 = ir.FloatType()
I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
VOID = ir.VoidType()


class _BrainFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_BF16 = _BrainFloat()


def emitter(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt `emit(builder, *values)` to what a numba intrinsic returns."""
    return lambda context, b, _, args: emit(b, *args) or context.get_dummy_value()


def call(b: Any, name: str, result: Any, *args: Any) -> Any:
    function = cgutils.get_or_insert_function(b.module, ir.FunctionType(result, [arg.type for arg in args]), name)
    return b.call(function, args)


def integers(values: Iterable[int]) -> Any:
    lanes = list(values)
    return ir.Constant(ir.VectorType(I32, len(lanes)), lanes)


def shuffle(b: Any, vector: Any, lanes: Iterable[int], second: Any = None) -> Any:
    return b.shuffle_vector(vector, second or vector, integers(lanes))


def splat(b: Any, value: Any, lanes: int) -> Any:
    return shuffle(b, b.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, I32(0)), [0] * lanes)


def concatenate(b: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        lanes = range(2 * vectors[0].type.count)
        vectors = [shuffle(b, left, lanes, right) for left, right in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


def registers(b: Any, vector: Any) -> list[Any]:
    return [shuffle(b, vector, range(first, first + LANES)) for first in range(0, vector.type.count, LANES)]


def transpose(b: Any, rows: list[Any]) -> list[Any]:
    """The columns of a square. Interleaving its two halves log2(size) times transposes it."""
    size, half = len(rows), len(rows) // 2
    weaves = [[start + lane // 2 + lane % 2 * size for lane in range(size)] for start in (0, half)]
    for _ in range(half.bit_length()):
        rows = [shuffle(b, rows[i], weave, rows[i + half]) for i in range(half) for weave in weaves]
    return rows


def first_lanes(b: Any, count: Any, lanes: int) -> Any:
    return b.icmp_signed("<", integers(range(lanes)), splat(b, b.trunc(count, I32), lanes))


def load(b: Any, source: Any, lanes: int, count: Any) -> Any:
    """A vector of the first `count` values at `source`, then zeros. A constant count leaves no branch."""
    vector = ir.VectorType(source.type.pointee, lanes)
    source, result = b.bitcast(source, vector.as_pointer()), cgutils.alloca_once(b, vector)
    with b.if_else(b.icmp_signed(">=", count, I64(lanes)), likely=True) as (whole, part):
        with whole:
            b.store(b.load(source, align=1), result)
        with part:
            name = f"llvm.masked.load.v{lanes}{vector.element.intrinsic_name}.p0"
            b.store(call(b, name, vector, source, I32(1), first_lanes(b, count, lanes), vector(None)), result)
    return b.load(result)


def store(b: Any, target: Any, vector: Any, count: Any) -> None:
    lanes, target = vector.type.count, b.bitcast(target, vector.type.as_pointer())
    with b.if_else(b.icmp_signed(">=", count, I64(lanes)), likely=True) as (whole, part):
        with whole:
            b.store(vector, target, align=1)
        with part:
            name = f"llvm.masked.store.v{lanes}{vector.type.element.intrinsic_name}.p0"
            call(b, name, VOID, vector, target, I32(1), first_lanes(b, count, lanes))


def to_bfloat16(b: Any, vector: Any) -> Any:
    """The bits of the nearest bfloat16 values, for a whole number of registers."""
    lanes = vector.type.count
    if AVX512_BF16:
        name, halves = "llvm.x86.avx512bf16.cvtneps2bf16.512", ir.VectorType(_BF16, LANES)
        parts = [b.bitcast(call(b, name, halves, part), ir.VectorType(I16, LANES)) for part in registers(b, vector)]
        return concatenate(b, parts)
    words, sixteen = b.bitcast(vector, ir.VectorType(I32, lanes)), integers([16] * lanes)
    to_even = b.add(b.and_(b.lshr(words, sixteen), integers([1] * lanes)), integers([0x7FFF] * lanes))
    return b.trunc(b.lshr(b.add(words, to_even), sixteen), ir.VectorType(I16, lanes))


def add_pair_products(b: Any, sums: Any, left: Any, right: Any) -> Any:
    """Needs `AVX512_BF16`. Each lane of `left` and `right` holds two bfloat16, whose two products join its sum."""
    pairs = [b.bitcast(side, ir.VectorType(_BF16, 2 * LANES)) for side in (left, right)]
    return call(b, "llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, *pairs)


def look_up_pairs(b: Any, table: Any, indices: Any) -> Any:
    """Needs `AVX512_BF16`. As `look_up`, for twice as many indices, with the entries rounded to bfloat16."""
    # The instruction for rounding takes longer than these two.
    nudged = b.add(b.bitcast(table, ir.VectorType(I32, 16)), integers([0x8000] * 16))
    twice = shuffle(b, b.bitcast(nudged, indices.type), [*range(1, 32, 2)] * 2)
    entries = call(b, "llvm.x86.avx512.permvar.hi.512", indices.type, twice, indices)
    return b.bitcast(entries, table.type)


def look_up(b: Any, table: Any, indices: Any) -> Any:
    """The entries of a table of 16 floats that the low four bits of each index name."""
    floats = ir.VectorType(F32, LANES)
    if AVX512:
        return call(b, "llvm.x86.avx512.permvar.sf.512", floats, table, indices)
    if "+avx2" in FEATURES:
        low, high = (
            call(b, "llvm.x86.avx2.permps", floats, shuffle(b, table, range(i, i + 8)), indices) for i in (0, 8)
        )
        return b.select(b.icmp_signed("<", b.shl(indices, integers([28] * LANES)), integers([0] * LANES)), high, low)
    result = floats(None)
    for lane in map(I32, range(LANES)):
        result = b.insert_element(
            result, b.extract_element(table, b.and_(b.extract_element(indices, lane), I32(15))), lane
        )
    return result


def add_byte_products(b: Any, sums: Any, weights: Any, values: Any) -> Any:
    """Needs `BYTE_PRODUCTS`. The four products of the bytes in each lane of `weights` and `values` join its sum."""
    if VNNI:
        return call(b, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", sums.type, sums, weights, values)
    parts = zip(_neon(b, sums, I32), _neon(b, weights, I8), _neon(b, values, I8), strict=True)
    return concatenate(b, [call(b, "llvm.aarch64.neon.sdot.v4i32.v16i8", part[0].type, *part) for part in parts])


def look_up_bytes(b: Any, table: Any, indices: Any) -> Any:
    """Needs `BYTE_PRODUCTS`. For each byte of `indices`, that entry of a table of 16 bytes."""
    if VNNI:
        name = "llvm.x86.avx512.pshuf.b.512" if AVX512 else "llvm.x86.avx2.pshuf.b"
        tables = shuffle(b, table, [lane % 16 for lane in range(4 * LANES)])
        entries = call(b, name, tables.type, tables, b.bitcast(indices, tables.type))
    else:
        parts = [call(b, "llvm.aarch64.neon.tbl1.v16i8", table.type, table, part) for part in _neon(b, indices, I8)]
        entries = concatenate(b, parts)
    return b.bitcast(entries, indices.type)


def _neon(b: Any, words: Any, element: Any) -> list[Any]:
    """A vector of 32-bit words as ARM's registers, of four each."""
    register = ir.VectorType(element, 128 // element.width)
    return [b.bitcast(shuffle(b, words, range(first, first + 4)), register) for first in range(0, LANES, 4)]
