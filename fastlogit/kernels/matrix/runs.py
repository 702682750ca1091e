"""A run of adjacent float32 or float64 numbers, held in registers, as a Numba type.

Unlike a `Vector` it keeps the precision of its array, so one kernel serves both.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from fastlogit.kernels.runtime import hooks
from fastlogit.kernels.runtime.simd import DOUBLES, I32, I64, LANES, VECTOR, as_tuple, call_llvm

Run: TypeAlias = Any
Reals: TypeAlias = NDArray[np.floating[Any]]  # contiguous, and indexed as if flat

SHORT = 8  # numbers in the shortest run
LONG_BYTES = 16 * LANES  # two registers


class RunType(types.Type):
    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"fastlogit.Run({dtype}, {length})")

    def piece(self, length: int) -> Any:
        return ir.VectorType(ir.FloatType() if self.dtype == types.f4 else ir.DoubleType(), length)

    @property
    def llvm(self) -> Any:
        """In pieces, since LLVM takes a vector apart into numbers unless its length is a power of two."""
        length = self.length if self.length.bit_count() == 1 else SHORT
        return ir.ArrayType(self.piece(length), self.length // length)


register_model(RunType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _pointer(context: Any, builder: Any, array: Any, arguments: Any, run: RunType) -> Any:
    fields, index = context.make_array(array)(context, builder, arguments[0]), arguments[1]
    if config.BOUNDSCHECK:
        for position in (index, builder.add(index, I64(run.length - 1))):
            hooks.check_bounds(context, builder, position, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [index]), run.llvm.as_pointer())


@intrinsic
def zeros(_: Any, array: Any, length: Any) -> Any:
    """A run of a constant `length`, in the array's precision."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    run = RunType(array.dtype, length.literal_value)
    return run(array, length), lambda *_: ir.Constant(run.llvm, None)


@intrinsic
def long_zeros(_: Any, array: Any) -> Any:
    """A run of `LONG_BYTES`."""
    run = RunType(array.dtype, 8 * LONG_BYTES // array.dtype.bitwidth)
    return run(array), lambda *_: ir.Constant(run.llvm, None)


@intrinsic
def run_at(_: Any, array: Any, index: Any, like: Any) -> Any:
    """A run as long as `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, arguments, like), align=4, typ=like.llvm)

    return like(array, types.i8, like), generate


@intrinsic
def put(_: Any, array: Any, index: Any, run: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, array, arguments, run), align=4)

    return types.void(array, types.i8, run), generate


@intrinsic
def plus_multiple(_: Any, total: Any, factor: Any, run: Any) -> Any:
    """`total + factor * run`, for a number as factor."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.cast(builder, arguments[1], factor, run.dtype)
        piece = run.llvm.element
        single = builder.insert_element(ir.Constant(piece, None), number, I32(0))
        factors = builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(I32, piece.count), None))
        name, sums = f"llvm.fmuladd.v{piece.count}f{run.dtype.bitwidth}", []
        for index in range(run.llvm.count):
            old, added = (builder.extract_value(arguments[at], index) for at in (0, 2))
            sums.append(call_llvm(builder, name, piece, factors, added, old))
        return as_tuple(builder, sums)

    return run(total, factor, run), generate


@intrinsic
def widened(_: Any, array: Any, index: Any) -> Any:
    """`simd.load` from either precision."""
    run = RunType(array.dtype, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_pointer(context, builder, array, arguments, run), align=4, typ=run.llvm)
        return builder.fpext(builder.extract_value(values, 0), DOUBLES)

    return VECTOR(array, types.i8), generate


@intrinsic
def store_rounded(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`simd.store` to either precision."""
    run = RunType(array.dtype, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = as_tuple(builder, [builder.fptrunc(arguments[2], run.piece(LANES))])
        builder.store(values, _pointer(context, builder, array, arguments, run), align=4)

    return types.void(array, types.i8, VECTOR), generate


@intrinsic
def root(_: Any, vector: Any) -> Any:
    """The square root of each lane of a `Vector`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call_llvm(builder, f"llvm.sqrt.v{LANES}f64", DOUBLES, arguments[0])

    return VECTOR(vector), generate


@intrinsic
def lane_at(_: Any, vector: Any, lane: Any) -> Any:
    """One number of a `Vector`."""
    return types.f8(vector, types.i8), lambda context, builder, _, given: builder.extract_element(*given)
