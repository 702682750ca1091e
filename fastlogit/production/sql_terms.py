"""Each kind of term as its part of a score. A term on its own is a product of one factor."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from sqlglot import exp

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.production.sql_arithmetic import LARGEST, LARGEST_PART, OPERATIONS, product, scaled, within
from fastlogit.production.sql_inputs import Inputs
from fastlogit.production.sql_trees import Sql, among, case, cast, is_null, joined, op, size
from fastlogit.terms.arithmetic import Arithmetic
from fastlogit.terms.bins import Binned
from fastlogit.terms.category import Category
from fastlogit.terms.expression import Expression, column, with_float32
from fastlogit.terms.interaction import Interaction
from fastlogit.terms.number import Number
from fastlogit.terms.spline import Spline
from fastlogit.terms.term import Term
from fastlogit.terms.weights import by_choice, by_factor

# In widths of a spline's pieces: what is as good as zero, and what its coefficients cannot make overflow.
_NEAR, _FAR = 1e-18, 1e280


def part(inputs: Inputs, term: Term, coef: Array, centres: Array) -> tuple[Sql, float]:
    """coef · (the term's columns − centres), as an expression and a constant to add to it."""
    if isinstance(term, Number | Arithmetic):
        value, centre = _number(inputs, term), float(centres[0])
        return scaled(op(value, "-", centre) if centre else value, float(coef[0])), 0.0
    if not term.width:
        return _of_empty(inputs, term), 0.0
    constant = -math.fsum(coef * centres)
    factors, table = (
        (term.factors, by_factor(term, coef)) if isinstance(term, Interaction) else ([term], coef)
    )
    numbers = [_number(inputs, own) for own in factors if isinstance(own, Number | Arithmetic)]
    choices = [own for own in factors if not isinstance(own, Number | Arithmetic)]
    chosen = _chosen(inputs, choices, table.reshape([own.width for own in choices]))
    if len(splines := [own for own in choices if isinstance(own, Spline)]) > 1:
        reach = [exp.Ln(this=op(1, "+", size(_position(inputs, own)[1]))) for own in splines]
        chosen = case([(op(joined("+", reach), "<=", math.log(_FAR)), chosen)])
    if not numbers:
        return chosen, constant
    let = inputs.steps.let
    value = reduce(lambda a, b: let(product(a, b)), numbers)
    if not choices:
        return scaled(value, chosen), constant
    value = let(product(value, let(cast(chosen))))
    return within(value, 0.0, LARGEST_PART, value), constant


def _of_empty(inputs: Inputs, term: Term) -> Sql:
    """Zero. A term without columns reads no number, but its levels must still be known."""
    categories = [own for name in term.inputs if (own := inputs.schema.categories.get(name))]
    return joined("+", [0.0, *(inputs.by_level(own, [0] * own.width, [0.0]) for own in categories)])


def _chosen(inputs: Inputs, factors: Sequence[Term], table: Array) -> Sql:
    """The entry that a row's levels, bins and curves make of `table`, which has an axis for each factor."""
    if not factors:
        return float(table)
    factor, choices = factors[0], by_choice(factors[0], table)

    def rest(own: Array) -> Sql:
        return _chosen(inputs, factors[1:], own)

    if isinstance(factor, Spline):
        return _spline(inputs, factor, choices, rest)
    if isinstance(factor, Category):
        return inputs.by_level(factor, range(factor.width), list(map(rest, choices)))
    if isinstance(factor, Binned):
        return _bins(inputs, factor, list(map(rest, choices)))
    raise InputError(f"There is no SQL for {factor.name}. Fit the model without it.")


def _bins(inputs: Inputs, term: Binned, values: list[Sql]) -> Sql:
    if term.category is not None:
        return inputs.by_level(term.category, term.bin_of_level, values)
    x, last = inputs.number_or_gap(term.column), len(term.cuts)
    codes = zip(term.special, values[last + 1 : -1], strict=True)
    special = [(among(x, with_float32(code)), own) for code, own in codes]
    intervals = [(op(x, "<", cut), own) for cut, own in zip(term.cuts, values[:last], strict=True)]
    return case([(is_null(x), values[-1]), *special, *intervals], values[last])


def _position(inputs: Inputs, term: Spline) -> tuple[list[Sql], Sql]:
    """The condition for each piece, and how far along its piece a row lies."""
    origins, scales = term.pieces.origins.tolist(), term.pieces.scales.tolist()
    x = _value(inputs, term.expression)
    x = inputs.steps.let(within(x, _NEAR / max(scales), min(_FAR / max(scales), LARGEST_PART), x))
    pieces = [*(op(x, "<", knot) for knot in term.knots), op(x, ">=", term.knots[-1])]
    along = [op(op(x, "-", origin), "*", scale) for origin, scale in zip(origins, scales, strict=True)]
    return pieces, inputs.steps.let(case(zip(pieces, along, strict=True)))


def _spline(inputs: Inputs, term: Spline, cubics: Array, rest: Callable[[Array], Sql]) -> Sql:
    pieces, t = _position(inputs, term)

    def horner(powers: Array) -> Sql:
        return reduce(lambda higher, own: op(own, "+", op(t, "*", higher)), map(rest, powers[::-1]))

    # It is straight beyond the ends.
    curves = [horner(cubics[0, :2]), *map(horner, cubics[1:-1]), horner(cubics[-1, :2])]
    return case(zip(pieces, curves, strict=True))


def _number(inputs: Inputs, term: Number | Arithmetic) -> Sql:
    return _value(inputs, term.expression if isinstance(term, Arithmetic) else column(term.name))


def _value(inputs: Inputs, expression: Expression) -> Sql:
    """A named value or a number; NULL where `Expression.evaluate` is not finite."""
    operation, arguments = expression
    if not expression.inputs:
        return float(expression.evaluate({}))
    if operation in OPERATIONS:
        return inputs.steps.let(OPERATIONS[operation](*(_value(inputs, own) for own in arguments)))
    if operation == "column":
        return inputs.finite(arguments[0])
    return inputs.steps.let(cast(_OF_GAPS[operation](inputs.number_or_gap(arguments[0]), *arguments[1:])))


def _filled(x: Sql, mean: float, fills_missing: bool, *special: float) -> Sql:
    codes = [(among(x, with_float32(*special)), mean)] if special else []
    return case(
        [(is_null(x), mean if fills_missing else exp.Null()), *codes, (op(size(x), "<=", LARGEST), x)]
    )


_OF_GAPS: dict[str, Callable[..., Sql]] = {
    "filled": _filled,
    "is_missing": lambda x: case([(is_null(x), 1)], 0),
    "is_special": lambda x, code: case([(among(x, with_float32(code)), 1)], 0),
}
