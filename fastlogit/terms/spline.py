"""A natural cubic spline, in the basis of R's `ns`: straight beyond the first and the last knot."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, aligned
from fastlogit.inputs.options import as_count, as_number
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.simd import LANES
from fastlogit.kernels.terms import splines as kernels
from fastlogit.terms.expression import Argument, Expression
from fastlogit.terms.natural_basis import Pieces, natural_basis
from fastlogit.terms.quantiles import quantiles
from fastlogit.terms.schema import Schema
from fastlogit.terms.term import Columns, Learning, NotLearnable, NumericTerm, Question, Term

_USUAL_DF, MAX_DF = 5, 200
_FENCE = 6  # times the range of the inner knots


@dataclass(frozen=True)
class Spline(NumericTerm):
    kind = "spline"
    name: str
    expression: Expression
    knots: tuple[float, ...]  # rising, with both ends

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.expression.inputs

    @cached_property
    def labels(self) -> list[str]:
        return [f"{self.name}[{j}]" for j in range(1, len(self.knots))]

    @cached_property
    def pieces(self) -> Pieces:
        return natural_basis(np.array(self.knots))

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the kernel's tables, which suit the vectors of one machine."""
        return Spline, (self.name, self.expression, self.knots)

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        origins, scales, cubics = self.pieces
        cubics = np.pad(cubics, [(0, 0), (0, 0), (0, -self.width % LANES)])
        by_group = cubics.reshape(len(cubics), 4, -1, LANES).transpose(2, 0, 1, 3)
        frames = np.column_stack([[-np.inf, *self.knots], origins, scales])
        (table := aligned(*by_group.shape))[:] = by_group
        return frames, table.reshape(len(table), -1)

    def fill(self, columns: Columns, out: Array) -> None:
        operation, arguments = self.expression
        if operation == "filled" and arguments[2:] == (True,):  # the kernel does that as it reads
            values, if_missing = columns[arguments[0]], arguments[1]
        else:
            values, if_missing = self.expression.evaluate(columns), math.nan
        kernels.fill(describe(values), if_missing, *self._tables, np.empty(kernels.WORK), out)

    def outliers(self, columns: Columns) -> Array | None:
        """Those far into a long tail, which decide how the curve ends."""
        first, *inner, last = self.knots
        spread = _FENCE * (inner[-1] - inner[0]) if len(inner) > 1 else math.inf
        if not (inner and (first < inner[0] - spread or last > inner[-1] + spread)):
            return None
        values = self.expression.evaluate(columns)
        return (values < inner[0] - spread) | (values > inner[-1] + spread)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"of": self.expression.to_json(), "knots": list(self.knots)}

    @classmethod
    def from_json(cls, entry: dict[str, Any], schema: Schema) -> "Spline":
        knots, expression = entry["knots"], Expression.from_json(entry["of"], schema.numbers)
        sound = set(map(type, knots)) == {float} and 2 <= len(knots) <= MAX_DF + 1 and expression.inputs
        if not (sound and np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
            raise ValueError("wrong knots")
        return cls(entry["name"], expression, tuple(knots))


@dataclass(frozen=True)
class SplineRequest:
    name: str
    expression: Expression
    observed: Expression
    df: int
    knots: tuple[float, ...] | None  # between the ends
    if_straight: Term | None  # what to use if no knot lies between the ends
    uses_outcome = False

    def learn(self) -> Learning:
        values = partial(_values, self.observed)
        shares = np.linspace(0, 1, self.df + 1 if self.knots is None else 2)
        knots = np.unique((yield from quantiles(values, shares)))
        if not np.isfinite(knots).all():
            raise NotLearnable
        if self.knots is not None:
            knots = self._with_ends(self.knots, knots[0], knots[-1])
        elif 2 < len(knots) < len(shares):
            knots = yield from _no_more_than_values(values, knots)
        if len(knots) <= 2 and self.if_straight is not None:
            return self.if_straight
        if len(knots) < 2:
            raise InputError(f"{self.name} has no curve to fit: every value is {knots[0]:g}. Leave it out.")
        return Spline(self.name, self.expression, tuple(knots.tolist()))

    def _with_ends(self, knots: tuple[float, ...], low: float, high: float) -> Array:
        if outside := [knot for knot in knots if not low <= knot <= high]:
            raise InputError(
                f"{self.name} has a knot at {outside[0]:g}, but its values run from {low:g} to {high:g}. "
                "Give knots within that range."
            )
        return np.unique([low, *knots, high])


def request_spline(argument: Argument, df: Any = None, knots: Any = None) -> SplineRequest:
    if knots is not None:
        knots = tuple(as_number(knot, "A knot") for knot in (knots if isinstance(knots, tuple) else [knots]))
        if df not in (None, len(knots) + 1):
            raise InputError(f"These knots make df={len(knots) + 1}. Give either df or knots.")
        df = len(knots) + 1
    if (df := as_count(_USUAL_DF if df is None else df, "df")) > MAX_DF:
        raise InputError(f"df must be at most {MAX_DF}, not {df}.")
    return SplineRequest(argument.name, argument.expression, argument.observed, df, knots, argument.plain)


def _values(expression: Expression, block: Block) -> Array:
    return expression.evaluate({name: block.column(name) for name in expression.inputs})


def _no_more_than_values(values: Any, knots: Array) -> Generator[Question, Any, Array]:
    """A quantile may fall between two tied values, and more knots than values cannot be told apart."""
    distinct = yield Question(partial(_lowest_values, values, len(knots)), np.union1d)
    return distinct if len(distinct) < len(knots) else knots


def _lowest_values(values: Any, count: int, block: Block) -> Array:
    if not len(block.y):
        return np.zeros(0)
    distinct = np.unique(values(block)[block.weight_column()[:, 0] > 0]).astype(float)
    return distinct[~np.isnan(distinct)][:count]
