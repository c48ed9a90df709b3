"""How Python hands work to a kernel: as named tuples of numbers and raw addresses, laid out like C structs.

Nothing here owns memory. Whoever builds a record keeps the tensors behind its addresses alive.
"""

import operator
import struct
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
kernel = njit(**_OPTIONS)
inlined = njit(forceinline=True, **_OPTIONS)

Floats = Annotated[Any, types.float32]
"""The address of float32 values. In a kernel it can be indexed and advanced, as in C."""
Integers = Annotated[Any, types.int64]


class Rows(NamedTuple):
    """`height` rows of float32, `stride` values apart."""

    start: Floats
    stride: int
    height: int


def pack(record: tuple[Any, ...]) -> bytes:
    """The bytes of a record, or of a tuple of records."""
    fields = list(_flatten(record))
    return struct.pack("".join("d" if isinstance(field, float) else "q" for field in fields), *fields)


def _flatten(record: tuple[Any, ...]) -> Iterator[float]:
    for field in record:
        if isinstance(field, tuple):
            yield from _flatten(field)
        else:
            yield field


def _numba_type(annotation: Any) -> types.Type:
    if isinstance(annotation, types.Type):
        return annotation
    if get_origin(annotation) is Annotated:
        return types.CPointer(_numba_type(get_args(annotation)[1]))
    if issubclass(annotation, tuple):
        return types.BaseTuple.from_types([_numba_type(a) for a in annotation.__annotations__.values()], annotation)
    return types.float64 if annotation is float else types.int64


def pointer_to(annotation: Any) -> Any:
    """A kernel function that turns an address into a pointer to values or records of this type."""
    pointer = types.CPointer(_numba_type(annotation))

    @intrinsic
    def cast(_: Any, address: Any) -> Any:
        return pointer(types.int64), lambda context, b, _, args: b.inttoptr(args[0], context.get_value_type(pointer))

    return cast


floats_at = pointer_to(types.float32)
integers_at = pointer_to(types.int64)


@intrinsic
def address_of(_: Any, pointer: Any) -> Any:
    """0 for something that a record leaves out."""
    return types.int64(pointer), lambda context, b, _, args: b.ptrtoint(args[0], context.get_value_type(types.int64))


@intrinsic
def call(_: Any, function: Any, record: Any) -> Any:
    """Call the compiled function at an address, with the address of a copy of the record."""

    def emit(context: Any, b: Any, _: Any, args: Any) -> Any:
        word = ir.IntType(64)
        callee = b.inttoptr(args[0], ir.FunctionType(ir.VoidType(), [word]).as_pointer())
        b.call(callee, [b.ptrtoint(cgutils.alloca_once_value(b, args[1]), word)])
        return context.get_dummy_value()

    return types.void(types.int64, record), emit


@type_callable(operator.add)
def _type_pointer_sum(_: Any) -> Any:
    return lambda pointer, count: pointer if isinstance(pointer, types.CPointer) and count == types.int64 else None


@lower_builtin(operator.add, types.CPointer, types.int64)
def _advance_pointer(_context: Any, b: Any, _signature: Any, args: Any) -> Any:
    return b.gep(args[0], [args[1]])


@inlined
def row_of(rows: Rows, index: int) -> Floats:
    return rows.start + index * rows.stride


@inlined
def ceil_div(total: int, size: int) -> int:
    return (total + size - 1) // size
