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
from fastlogit.kernels.runtime.simd import DOUBLES, I32, I64, LANES, VECTOR, call_llvm

Run: TypeAlias = Any
Reals: TypeAlias = NDArray[np.floating[Any]]  # contiguous, and indexed as if flat

SHORT = 8  # numbers in the shortest run
LONG_BYTES = 16 * LANES  # two registers


class RunType(types.Type):
    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"fastlogit.Run({dtype}, {length})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.FloatType() if self.dtype == types.f4 else ir.DoubleType(), self.length)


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
        single = builder.insert_element(ir.Constant(run.llvm, None), number, I32(0))
        factors = builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(I32, run.length), None))
        name = f"llvm.fmuladd.v{run.length}f{run.dtype.bitwidth}"
        return call_llvm(builder, name, run.llvm, factors, arguments[2], arguments[0])

    return run(total, factor, run), generate


@intrinsic
def widened(_: Any, array: Any, index: Any) -> Any:
    """`simd.load` from either precision."""
    run = RunType(array.dtype, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_pointer(context, builder, array, arguments, run), align=4, typ=run.llvm)
        return builder.fpext(values, DOUBLES)

    return VECTOR(array, types.i8), generate


@intrinsic
def store_rounded(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """`simd.store` to either precision."""
    run = RunType(array.dtype, LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = builder.fptrunc(arguments[2], run.llvm)
        builder.store(values, _pointer(context, builder, array, arguments, run), align=4)

    return types.void(array, types.i8, VECTOR), generate


@intrinsic
def root(_: Any, vector: Any) -> Any:
    """The square root of each lane of a `Vector`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call_llvm(builder, f"llvm.sqrt.v{LANES}f64", DOUBLES, arguments[0])

    return VECTOR(vector), generate
