"""Reading the user's arrays where they lie.

A column reaches a kernel as three integers, so one compiled signature serves every dtype, stride,
alignment and write flag. The caller must keep the array alive while the kernel runs.
"""

from collections.abc import Callable
from ctypes import POINTER, c_size_t, cast, sizeof
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastlogit.kernels.runtime import simd
from fastlogit.kernels.runtime.compile import helper, inline
from fastlogit.kernels.runtime.simd import (
    DOUBLE,
    DOUBLES,
    I32,
    I64,
    LANES,
    VECTOR,
    Vector,
    first_lanes,
    store,
    where,
)

Column: TypeAlias = tuple[int, int, int]  # address, stride in bytes, index into DTYPES
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Flag: TypeAlias = bool | np.bool_

DTYPES = [np.dtype(code) for code in ("f8", "f4", "i8", "u1", "i4", "i1", "i2", "u2", "u4")]
KINDS = {dtype: kind for kind, dtype in enumerate(DTYPES)} | {np.dtype(bool): DTYPES.index(np.dtype("u1"))}
_ITEM_SIZES = np.array([dtype.itemsize for dtype in DTYPES])
ABSENT: Column = (0, 0, 0)
CACHE_LINE = 64  # bytes
FLOAT64, _BYTE = KINDS[np.dtype(float)], KINDS[np.dtype(bool)]
_AFTER_HEADER, _WORD = cast(object.__basicsize__, POINTER(c_size_t)), sizeof(c_size_t)


def address_of(values: NDArray[Any]) -> int:
    """`values.ctypes.data` at a tenth of the cost. NumPy's ABI puts it right after the object's header."""
    return _AFTER_HEADER[id(values) // _WORD]


def describe(values: NDArray[Any] | None) -> Column:
    """The column along the first axis of an array whose dtype is in `KINDS`."""
    if values is None:
        return ABSENT
    return address_of(values), values.strides[0], KINDS[values.dtype]


def _by_kind(builder: Any, kind: Any, result: Any, emit: Callable[..., Any]) -> Any:
    """Branch on a dtype at run time. `emit` gets its element type and its way to float64."""
    done = builder.append_basic_block("converted")
    cases = [builder.append_basic_block(dtype.name) for dtype in DTYPES]
    switch = builder.switch(kind, cases[0])
    builder.position_at_end(done)
    converted = builder.phi(result)
    for index, (dtype, case) in enumerate(zip(DTYPES, cases, strict=True)):
        switch.add_case(I64(index), case)
        builder.position_at_end(case)
        element = {"float64": DOUBLE, "float32": ir.FloatType()}.get(
            dtype.name, ir.IntType(8 * dtype.itemsize)
        )
        convert = {"f": builder.fpext, "i": builder.sitofp, "u": builder.uitofp}[dtype.kind]
        converted.add_incoming(emit(element, convert), builder.block)
        builder.branch(done)
    builder.position_at_end(done)
    return converted


def _load_at(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1, typ=kind)


@intrinsic
def number_at(_: Any, address: Any, kind: Any) -> Any:
    """The number at an address, as float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def emit(element: Any, convert: Any) -> Any:
            return convert(_load_at(builder, arguments[0], element), DOUBLE)

        return _by_kind(builder, arguments[1], DOUBLE, emit)

    return types.f8(types.i8, types.i8), generate


@intrinsic
def vector_at(_: Any, address: Any, kind: Any) -> Any:
    """`LANES` adjacent numbers from an address, as float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def emit(element: Any, convert: Any) -> Any:
            return convert(_load_at(builder, arguments[0], ir.VectorType(element, LANES)), DOUBLES)

        return _by_kind(builder, arguments[1], DOUBLES, emit)

    return VECTOR(types.i8, types.i8), generate


@intrinsic
def square_at(_: Any, address: Any, stride: Any, kind: Any) -> Any:
    """`LANES` vectors that lie `stride` bytes apart, as a tuple."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts = [builder.add(arguments[0], builder.mul(arguments[1], I64(row))) for row in range(LANES)]

        def emit(element: Any, convert: Any) -> Any:
            rows = [convert(_load_at(builder, at, ir.VectorType(element, LANES)), DOUBLES) for at in starts]
            return simd.as_tuple(builder, rows)

        return _by_kind(builder, arguments[2], ir.ArrayType(DOUBLES, LANES), emit)

    return types.UniTuple(VECTOR, LANES)(types.i8, types.i8, types.i8), generate


@intrinsic
def word_at(_: Any, address: Any, size: Any) -> Any:
    """The unsigned integer of a constant `size` in bytes at an address."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(_load_at(builder, arguments[0], ir.IntType(8 * size.literal_value)), I64)

    return types.u8(types.i8, size), generate


@intrinsic
def bytes_at(_: Any, address: Any) -> Any:
    """A pointer to index. Unlike `word_at`, it lets LLVM vectorise the loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())

    return types.CPointer(types.u1)(types.i8), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start fetching an address into the second-level cache. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        simd.call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))

    return types.void(types.i8), generate


@intrinsic
def for_reading(_: Any, array: Any) -> Any:
    """The array as a read-only one, so that a helper which is given both kinds is compiled once."""
    return array.copy(readonly=True)(array), lambda context, builder, signature, arguments: arguments[0]


def _whole_number_choice(comparison: str) -> Any:
    @intrinsic
    def choose(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.select(builder.icmp_signed(comparison, *arguments), *arguments)

        return (types.i8(types.i8, types.i8), generate) if {type(a), type(b)} <= _WHOLE else None

    return choose


# `min` and `max` of two whole numbers. Numba compiles its own anew for each constant that they are given.
_WHOLE = {types.Integer, types.IntegerLiteral}
lesser, greater = _whole_number_choice("<"), _whole_number_choice(">")


@intrinsic
def _with_lane(_: Any, vector: Any, lane: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_element(arguments[0], arguments[2], arguments[1])

    return VECTOR(VECTOR, types.i8, types.f8), generate


@inline
def item_size(kind: int) -> int:
    return _ITEM_SIZES[kind]


@helper
def _collect(address: int, stride: int, kind: int, count: int) -> Vector:
    vector = simd.splat(0.0)
    for lane in range(count if count < LANES else LANES):
        vector = _with_lane(vector, lane, number_at(address + lane * stride, kind))
    return vector


@inline
def read(column: Column, row: int, end: int) -> Vector:
    """The `LANES` values from `row` on, with zeros from row `end` on."""
    address, stride, kind = column
    if row + LANES <= end:
        # The two usual kinds come first, as constants, which spares them the jump table.
        if (stride == 8) & (kind == FLOAT64):
            return vector_at(address + row * 8, FLOAT64)
        if (stride == 1) & (kind == _BYTE):
            return vector_at(address + row, _BYTE)
        if stride == item_size(kind):
            return vector_at(address + row * stride, kind)
    return _collect(address + row * stride, stride, kind, end - row)


@helper
def read_into(column: Column, start: int, count: int, out: Floats) -> None:
    """Copy `count` values from row `start` on to `out`, padded with zeros to whole vectors."""
    address, stride, kind = column
    address += start * stride
    done = 0
    if stride == item_size(kind):
        done = count - count % LANES
        for i in range(0, done, LANES):
            store(out, i, vector_at(address + i * stride, kind))
    if count % LANES:
        store(out, count - count % LANES, simd.splat(0.0))
    for i in range(done, count):
        out[i] = number_at(address + i * stride, kind)


@inline
def weights_at(weights: Column, row: int, end: int) -> Vector:
    """The weights from `row` on: ones if there are none, and zeros from `end` on."""
    return read(weights, row, end) if weights[0] else where(first_lanes(end - row), 1.0, 0.0)
