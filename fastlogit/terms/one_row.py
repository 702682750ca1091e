"""The log-odds of a single row, in plain Python: for one row, arrays cost far more than the arithmetic."""

import math
import operator
from bisect import bisect_right
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.terms.arithmetic import Arithmetic
from fastlogit.terms.bins import Binned
from fastlogit.terms.category import MISSING, Category
from fastlogit.terms.expression import Expression, with_float32
from fastlogit.terms.interaction import Cells, Interaction
from fastlogit.terms.number import Number
from fastlogit.terms.spec import INTERCEPT, ModelSpec
from fastlogit.terms.spline import Spline
from fastlogit.terms.term import Term
from fastlogit.terms.woe import Woe

Row: TypeAlias = dict[str, Any]  # floats for the numbers, and for a category its level's place
OfRow: TypeAlias = Callable[[Row], Any]

_OPERATIONS: dict[str, Any] = {
    "log": math.log, "log1p": math.log1p, "sqrt": math.sqrt, "exp": math.exp, "abs": abs, "**": math.pow,
    "negative": operator.neg, "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq,
    "!=": operator.ne, "and": lambda a, b: bool(a and b), "or": lambda a, b: bool(a or b),
}  # fmt: skip
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


class RowScorer:
    """Anything unusual is left to the general way of scoring, which also has the messages."""

    def __init__(self, spec: ModelSpec, coef: Array) -> None:
        self._numbers, self._gapped = list(spec.schema.numbers), spec.schema.gapped
        self._categories = list(spec.schema.categories.items())
        self._constant, self._shares = float(coef[INTERCEPT]), []
        for term in spec.terms:
            if columns := spec.coded.get(term.name) or spec.fitted_of[term.name]:
                self._constant -= float(coef[columns] @ spec.centres[columns])
                self._shares.append(_share(term, coef[columns]))

    def log_odds(self, given: dict[Any, Any]) -> float:
        """NaN if the row is not a plain one."""
        row: Row = {}
        try:
            for name in self._numbers:
                value = given[name]
                if type(value) is not float:
                    if value is not None and not isinstance(value, _NUMBERS):
                        return math.nan
                    value = math.nan if value is None else float(value)
                if value - value and not (value != value and name in self._gapped):
                    return math.nan
                row[name] = value
            for name, category in self._categories:
                value = given[name]
                if (value is None or (type(value) is float and value != value)) and name in self._gapped:
                    value = MISSING
                if type(value) not in (str, int, float, bool) or (place := category.place_of(value)) is None:
                    return math.nan
                row[name] = place
            total = self._constant
            for share in self._shares:
                total += share(row)
        except (KeyError, ValueError, ArithmeticError):
            return math.nan
        return total


def _share(term: Term, coef: Array) -> OfRow:
    """The term's columns times their coefficients."""
    if isinstance(term, Spline):
        return _curve(term, coef)
    values = coef.tolist()
    if isinstance(term, Interaction):
        entries = _entries(term)
        return lambda row: sum(values[place] * value for place, value in entries(row))
    if isinstance(term, Binned):
        find = _bin(term)
        by_bin = [values[0] * own.woe if isinstance(term, Woe) else values[own.step] for own in term.bins]
        return lambda row: by_bin[find(row)]
    if isinstance(term, Category):
        name = term.name
        return lambda row: values[row[name]]
    number, slope = _number(term), values[0]
    return lambda row: slope * number(row)


def _curve(term: Spline, coef: Array) -> OfRow:
    origins, scales, cubics = term.pieces
    pieces, knots = np.column_stack([origins, scales, cubics @ coef]).tolist(), term.knots
    number = _function(term.expression)

    def curve(row: Row) -> Any:
        x = number(row)
        origin, scale, a, b, c, d = pieces[bisect_right(knots, x)]
        t = (x - origin) * scale
        return a + t * (b + t * (c + t * d))

    return curve


def _entries(term: Term) -> OfRow:
    """The places and the values of a term's columns, without those that a category leaves at zero."""
    if isinstance(term, Spline):
        curves = [_curve(term, unit) for unit in np.eye(term.width)]
        return lambda row: [(place, curve(row)) for place, curve in enumerate(curves)]
    if isinstance(term, Binned):
        find, as_woe = _bin(term), isinstance(term, Woe)
        by_bin = [[(0, own.woe)][: term.width] if as_woe else [(own.step, 1.0)] for own in term.bins]
        return lambda row: by_bin[find(row)]
    if isinstance(term, Category):
        return lambda row: [(row[term.name], 1.0)]
    if not isinstance(term, Interaction):
        number = _number(term)
        return lambda row: [(0, number(row))]
    factors = list(zip(map(_entries, term.factors), term.contrasts, term.steps, strict=True))

    def products(row: Row) -> list[tuple[int, float]]:
        found = [(int(isinstance(term, Cells)), 1.0)]
        for entries, skip, step in factors:
            own = [((place - skip) * step, value) for place, value in entries(row) if place >= skip]
            found = [(first + place, product * value) for first, product in found for place, value in own]
        return found

    return products


def _bin(term: Binned) -> OfRow:
    column, cuts, by_level = term.column, term.cuts, term.bin_of_level
    if term.category is not None:
        return lambda row: by_level[row[column]]
    places = list(enumerate(term.special, len(term.edges)))
    special = {code: place for place, value in places for code in with_float32(value)}
    special |= {value: place for place, value in places}

    def find(row: Row) -> int:
        if (x := row[column]) == x and x not in special:
            return bisect_right(cuts, x)
        place = len(term.bins) - 1 if x != x else special[x]
        if place in term.new_gaps:
            raise KeyError(x)
        return place

    return find


def _number(term: Term) -> OfRow:
    """Any other kind of term gives NaN, and so is scored with arrays."""
    if isinstance(term, Arithmetic):
        return _function(term.expression)
    return operator.itemgetter(term.name) if isinstance(term, Number) else lambda row: math.nan


def _function(expression: Expression) -> OfRow:
    operation, arguments = expression
    if operation in _OPERATIONS:
        apply, inner = _OPERATIONS[operation], list(map(_function, arguments))

        def applied(row: Row) -> Any:
            if not math.isfinite(result := apply(*[own(row) for own in inner])):
                raise OverflowError
            return result

        return applied
    name = arguments[0]
    if operation == "number":
        return lambda row: arguments[0]
    if operation == "column":
        return operator.itemgetter(name)
    if operation == "is_missing":
        return lambda row: row[name] != row[name]
    codes = set(with_float32(*arguments[1 if operation == "is_special" else 3 :]))
    if operation == "is_special":
        return lambda row: row[name] in codes
    mean = arguments[1]
    return lambda row: mean if (x := row[name]) != x or (codes and x in codes) else x
