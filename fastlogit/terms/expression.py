"""Arithmetic on input columns, as a small tree of data. Nothing in it is ever run as Python."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.terms import gaps as kernels
from fastlogit.terms.term import Columns, Term

FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.absolute,
}
# Comparisons, "and" and "or" give 1 or 0.
OPERATIONS: dict[str, np.ufunc] = FUNCTIONS | {
    "negative": np.negative,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
}
# The others could turn NaN or infinity into a number, and so hide a fault.
_KEEP_FAULTS = {"log", "log1p", "sqrt", "abs", "negative", "+", "-", "*"}


class Expression(NamedTuple):
    """One of `OPERATIONS` on other expressions, or a leaf:

    - "number", (value,)
    - "column", (name,)
    - "filled", (name, mean, fills_missing, *special): the column, with `mean` for those values
    - "is_missing", (name,) and "is_special", (name, value): 1 or 0
    """

    operation: str
    arguments: tuple[Any, ...]

    def leaves(self) -> Iterator["Expression"]:
        if self.operation in OPERATIONS:
            for argument in self.arguments:
                yield from argument.leaves()
        else:
            yield self

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple({leaf.arguments[0]: None for leaf in self.leaves() if leaf.operation != "number"})

    def with_columns(self, replacements: Mapping[str, "Expression"]) -> "Expression":
        if self.operation in OPERATIONS:
            return Expression(self.operation, tuple(a.with_columns(replacements) for a in self.arguments))
        return replacements.get(self.arguments[0], self) if self.operation == "column" else self

    def evaluate(self, columns: Columns) -> Any:
        """NaN or infinite wherever an input or any step is."""
        operation, arguments = self
        if operation == "number":
            return np.float64(arguments[0])
        if operation not in OPERATIONS:
            return _LEAVES[operation](np.asarray(columns[arguments[0]]), *arguments[1:])
        values = [np.asarray(argument.evaluate(columns), np.float64) for argument in arguments]
        with np.errstate(all="ignore"):
            result = OPERATIONS[operation](*values)
            return result if operation in _KEEP_FAULTS else result + sum(0 * value for value in values)

    def to_json(self) -> list[Any]:
        nested = self.operation in OPERATIONS
        return [self.operation, *(argument.to_json() if nested else argument for argument in self.arguments)]

    @classmethod
    def from_json(cls, entry: Any, numbers: Collection[str]) -> "Expression":
        """`numbers` are the input columns that hold numbers."""
        operation, *arguments = entry
        if operation in OPERATIONS and len(arguments) == OPERATIONS[operation].nin:
            return cls(operation, tuple(cls.from_json(argument, numbers) for argument in arguments))
        filled = [str, float, bool] + [float] * (len(arguments) - 3)
        types = {"number": [float], "filled": filled, "is_special": [str, float]}.get(operation, [str])
        sound = list(map(type, arguments)) == types and all(
            argument in numbers if type(argument) is str else math.isfinite(argument)
            for argument in arguments
        )
        if not sound or operation not in ("number", *_LEAVES):
            raise ValueError("wrong arithmetic")
        return cls(operation, tuple(arguments))


class Argument(NamedTuple):
    """The number that a formula's function, such as `spline`, makes a term of."""

    name: str  # for that term
    expression: Expression  # with any gaps filled
    observed: Expression  # the same, but NaN where a value is missing or special
    plain: Term | None  # under `transform=`, the column as it is, which may serve instead


def column(name: str) -> Expression:
    return Expression("column", (name,))


def with_float32(*special: float) -> list[float]:
    """A special value is also itself after rounding to float32, as in the kernels."""
    with np.errstate(over="ignore"):
        rounded = np.array(special, np.float32).tolist()
    return list(dict.fromkeys([*special, *filter(math.isfinite, rounded)]))


def _filled(values: Array, mean: float, fills_missing: bool, *special: float) -> Array:
    out = np.empty(len(values))
    kernels.replace(
        describe(values), mean if fills_missing else math.nan, np.array(special, float), mean, out
    )
    return out


def _is_special(values: Array, special: float) -> Array:
    return np.isnan(_filled(values, math.nan, False, special)) & ~np.isnan(values)


_LEAVES: dict[str, Callable[..., Array]] = {
    "column": np.asarray,
    "filled": _filled,
    "is_missing": np.isnan,
    "is_special": _is_special,
}
