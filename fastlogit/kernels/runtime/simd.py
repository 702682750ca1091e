"""A vector of float64 lanes as a Numba type.

Loops written on `Vector` are vector code by construction, whatever LLVM's cost model prefers, and
add in one fixed order without any fast-math flag. Arithmetic and comparisons take a vector with a
vector or a number. Comparisons give a `Mask`, which has `&`, `|` and `~`.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fastlogit.kernels.runtime import hooks
from fastlogit.kernels.runtime.target import TARGET

Vector: TypeAlias = Any
Mask: TypeAlias = Any

LANES = 8 if "+avx512f" in TARGET.features.split(",") else 4

I32, I64, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
DOUBLES, INTEGERS, BITS = (ir.VectorType(element, LANES) for element in (DOUBLE, I64, ir.IntType(1)))


class VectorType(types.Type):
    pass


class MaskType(types.Type):
    pass


VECTOR, MASK = VectorType("fastlogit.Vector"), MaskType("fastlogit.Mask")
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, DOUBLES))
register_model(MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, BITS))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=signature), arguments)


def as_tuple(builder: Any, values: list[Any]) -> Any:
    """Values of one type, in the form that Numba gives a tuple of them."""
    packed = ir.Constant(ir.ArrayType(values[0].type, len(values)), ir.Undefined)
    for index, value in enumerate(values):
        packed = builder.insert_value(packed, value, index)
    return packed


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, LANES), None), value, I32(0))
    return _shuffle(builder, single, single, [0] * LANES)


def _lanes_below(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", ir.Constant(INTEGERS, list(range(LANES))), _repeat(builder, count))


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """A code generator that spreads number arguments over the lanes, then calls `emit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            value
            if kind in (VECTOR, MASK)
            else _repeat(builder, context.cast(builder, value, kind, types.f8))
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return generate


def _binary(functions: list[Any], operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    for function in functions:
        type_callable(function)(lambda _: lambda a, b: result if operand in (a, b) else None)
        for pair in ((operand, operand), (operand, types.Number), (types.Number, operand)):
            lower_builtin(function, *pair)(_lanewise(emit))


def _unary(function: Any, operand: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a: operand if a == operand else None)
    lower_builtin(function, operand)(_lanewise(emit))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


_binary([operator.add, operator.iadd], VECTOR, VECTOR, ir.IRBuilder.fadd)
_binary([operator.sub, operator.isub], VECTOR, VECTOR, ir.IRBuilder.fsub)
_binary([operator.mul, operator.imul], VECTOR, VECTOR, ir.IRBuilder.fmul)
_binary([operator.truediv], VECTOR, VECTOR, ir.IRBuilder.fdiv)
_binary([operator.lt], VECTOR, MASK, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_binary([operator.le], VECTOR, MASK, lambda builder, a, b: builder.fcmp_ordered("<=", a, b))
_binary([operator.gt], VECTOR, MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_binary([operator.ge], VECTOR, MASK, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
_binary([operator.eq], VECTOR, MASK, lambda builder, a, b: builder.fcmp_ordered("==", a, b))
_binary([operator.ne], VECTOR, MASK, lambda builder, a, b: builder.fcmp_unordered("!=", a, b))
_binary([operator.and_, operator.iand], MASK, MASK, ir.IRBuilder.and_)
_binary([operator.or_, operator.ior], MASK, MASK, ir.IRBuilder.or_)
_unary(operator.neg, VECTOR, ir.IRBuilder.fneg)
_unary(operator.invert, MASK, lambda builder, a: builder.xor(a, ir.Constant(BITS, [1] * LANES)))
_unary(abs, VECTOR, lambda builder, a: call_llvm(builder, f"llvm.fabs.v{LANES}f64", DOUBLES, a))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return VECTOR(number), _lanewise(lambda builder, vector: vector)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the CPU has it."""
    name = f"llvm.fmuladd.v{LANES}f64"
    return VECTOR(a, b, c), _lanewise(lambda builder, *operands: call_llvm(builder, name, DOUBLES, *operands))


@intrinsic
def add_outer(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """`sums[i][j] + a[i] * b[j]`, for tuples. It takes `b` in turn, so only one of those needs a register."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        totals, name = arguments[0], f"llvm.fmuladd.v{LANES}f64"
        for j, i in product(range(len(b)), range(len(a))):
            factors = builder.extract_value(arguments[1], i), builder.extract_value(arguments[2], j)
            total = call_llvm(builder, name, DOUBLES, *factors, builder.extract_value(totals, [i, j]))
            totals = builder.insert_value(totals, total, [i, j])
        return totals

    return sums(sums, a, b), generate


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    return VECTOR(mask, a, b), _lanewise(ir.IRBuilder.select)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` if either is NaN."""
    return VECTOR(a, b), _lanewise(_larger)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` if either is NaN."""
    return VECTOR(a, b), _lanewise(_smaller)


def _across_lanes(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            low, high = (_shuffle(builder, vector, vector, list(range(s, s + half))) for s in (0, half))
            vector = combine(builder, low, high)
        return builder.extract_element(vector, I32(0))

    return _lanewise(emit)


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    return types.f8(vector), _across_lanes(ir.IRBuilder.fadd)


@intrinsic
def lane_max(_: Any, vector: Any) -> Any:
    return types.f8(vector), _across_lanes(_larger)


@intrinsic
def first_lanes(_: Any, count: Any) -> Any:
    """The mask of the first `count` lanes."""
    return MASK(types.i8), lambda context, builder, signature, arguments: _lanes_below(builder, arguments[0])


@intrinsic
def count_true(_: Any, mask: Any) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        word = builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), I64)
        return builder.ctpop(word)

    return types.i8(mask), _lanewise(emit)


@intrinsic
def shift_bits(_: Any, vector: Any, places: Any) -> Any:
    """Shift each lane's bit pattern left by a constant, or right if it is negative."""
    if not isinstance(places, types.IntegerLiteral):
        return None
    move = ir.IRBuilder.shl if places.literal_value > 0 else ir.IRBuilder.lshr
    distance = ir.Constant(INTEGERS, [abs(places.literal_value)] * LANES)

    def emit(builder: Any, lanes: Any, _: Any) -> Any:
        return builder.bitcast(move(builder, builder.bitcast(lanes, INTEGERS), distance), DOUBLES)

    return VECTOR(vector, places), _lanewise(emit)


@intrinsic
def splice_bits(_: Any, head: Any, tail: Any) -> Any:
    """The sign and exponent of `head` with the mantissa of `tail`."""
    mantissa = ir.Constant(INTEGERS, [2**52 - 1] * LANES)
    rest = ir.Constant(INTEGERS, [-(2**52)] * LANES)

    def emit(builder: Any, a: Any, b: Any) -> Any:
        high = builder.and_(builder.bitcast(a, INTEGERS), rest)
        return builder.bitcast(
            builder.or_(high, builder.and_(builder.bitcast(b, INTEGERS), mantissa)), DOUBLES
        )

    return VECTOR(head, tail), _lanewise(emit)


def _element_pointer(context: Any, builder: Any, kind: Any, arguments: Any, count: Any) -> Any:
    array, index = arguments[:2]
    fields = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        last = builder.add(index, builder.sub(_at_most_lanes(builder, count), I64(1)))
        for position in (index, last):
            hooks.check_bounds(context, builder, position, fields.nitems)
    lanes = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(builder.gep(fields.data, [index]), lanes.as_pointer()), lanes


def _at_most_lanes(builder: Any, count: Any) -> Any:
    return builder.select(builder.icmp_signed("<", count, I64(LANES)), count, I64(LANES))


def _masked_load(builder: Any, pointer: Any, lanes: Any, count: Any) -> Any:
    """Load the first `count` lanes and zeros; memory past them is not touched."""
    name = f"llvm.masked.load.v{LANES}{lanes.element.intrinsic_name}.p0"
    return call_llvm(
        builder, name, lanes, pointer, I32(1), _lanes_below(builder, count), ir.Constant(lanes, None)
    )


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`LANES` elements of a contiguous float64 array, from a flat index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, lanes = _element_pointer(context, builder, array, arguments, I64(LANES))
        return builder.load(pointer, align=8, typ=lanes)

    return VECTOR(array, types.i8), generate


@intrinsic
def load_first(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Like `load`, with zeros in the lanes from `count` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, lanes = _element_pointer(context, builder, array, arguments, arguments[2])
        return _masked_load(builder, pointer, lanes, arguments[2])

    return VECTOR(array, types.i8, types.i8), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `LANES` elements of a contiguous float64 array, at a flat index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, _ = _element_pointer(context, builder, array, arguments, I64(LANES))
        builder.store(arguments[2], pointer, align=8)

    return types.void(array, types.i8, VECTOR), generate


@intrinsic
def store_first(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Any:
    """Write at most the first `count` lanes to a contiguous float64 or float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, lanes = _element_pointer(context, builder, array, arguments, arguments[2])
        values = arguments[3] if lanes == DOUBLES else builder.fptrunc(arguments[3], lanes)
        name = f"llvm.masked.store.v{LANES}{lanes.element.intrinsic_name}.p0"
        fits = builder.icmp_signed(">=", arguments[2], I64(LANES))
        with builder.if_else(fits, likely=True) as (whole, part):
            with whole:
                builder.store(values, pointer, align=1)
            with part:
                call_llvm(
                    builder, name, ir.VoidType(), values, pointer, I32(1), _lanes_below(builder, arguments[2])
                )

    return types.void(array, types.i8, types.i8, VECTOR), generate


def _interleave(builder: Any, a: Any, b: Any, width: int) -> tuple[Any, Any]:
    """Swap the odd groups of `width` lanes in `a` with the even groups in `b`."""
    low = [i + (LANES - width if i & width else 0) for i in range(LANES)]
    return _shuffle(builder, a, b, low), _shuffle(builder, a, b, [i + width for i in low])


@intrinsic
def transposed(_: Any, square: Any) -> Any:
    """Transpose a tuple of `LANES` vectors in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [builder.extract_value(arguments[0], i) for i in range(LANES)]
        for width in (1, 2, 4)[: LANES.bit_length() - 1]:
            for i in (i for i in range(LANES) if not i & width):
                vectors[i], vectors[i + width] = _interleave(builder, vectors[i], vectors[i + width], width)
        return as_tuple(builder, vectors)

    return square(square), generate


@intrinsic
def four_sums(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The lane sums of four vectors, in the first four lanes: a third of the work of four `lane_sum`s."""

    def emit(builder: Any, *four: Any) -> Any:
        pairs = [builder.fadd(*_interleave(builder, four[i], four[i + 1], 1)) for i in (0, 2)]
        sums = builder.fadd(*_interleave(builder, pairs[0], pairs[1], 2))
        return sums if LANES == 4 else builder.fadd(*_interleave(builder, sums, sums, 4))

    return VECTOR(a, b, c, d), _lanewise(emit)
