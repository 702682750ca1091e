"""Missing and special values in a column of numbers: each stands at the mean, and has a term of its own."""

import math
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.terms import gaps as kernels
from fastlogit.terms.arithmetic import Arithmetic
from fastlogit.terms.category import MISSING
from fastlogit.terms.expression import Expression
from fastlogit.terms.schema import Schema
from fastlogit.terms.term import NotLearnable, Question, Term

_LEAST_POWER = 1075  # a double is its digits times 2 ** (exponent - 1075)


class Gaps(NamedTuple):
    filled: Expression
    indicators: list[Arithmetic]  # of the gaps that the fit saw


@dataclass(frozen=True)
class GapsRequest:
    name: str
    fills_missing: bool
    special: tuple[float, ...]
    uses_outcome = False

    def learn(self) -> Generator[Question, Any, Gaps]:
        name = self.name
        counts, sums = yield Question(partial(_tally, name, np.array(self.special, float)), _merge)
        *special_counts, missing, regular = counts.tolist()
        if sums[:, -1].any():
            raise NotLearnable
        if not regular:
            raise InputError(
                f"Column {name!r} has only missing{' or special' * any(special_counts)} values. "
                f"Leave it out, with exclude={[name]!r} or from the formula."
            )
        mean = float(_exact(sums[0]) / (_exact(sums[1]) or regular))
        indicators = [
            Arithmetic(f"{name}[{value:.15g}]", Expression("is_special", (name, value)))
            for value, count in zip(self.special, special_counts, strict=True)
            if count
        ]
        if missing and self.fills_missing:
            indicators.append(Arithmetic(f"{name}[{MISSING}]", Expression("is_missing", (name,))))
        return Gaps(Expression("filled", (name, mean, self.fills_missing, *self.special)), indicators)


def gap_labels(schema: Schema, terms: Iterable[Term]) -> set[str]:
    """Of the design columns that may mark a missing or special value."""
    special = {t.name for t in terms if isinstance(t, Arithmetic) and t.expression.operation == "is_special"}
    return special | {f"{name}[{MISSING}]" for name in schema.gapped}


def without_gaps(name: str, special: tuple[float, ...]) -> Expression:
    """The column with NaN for its special values."""
    return Expression("filled", (name, math.nan, False, *special))


def _tally(name: str, special: Array, block: Block) -> tuple[Array, Array]:
    counts, sums = np.zeros(len(special) + 2, np.int64), np.zeros((2, kernels.EXPONENTS, 2), np.int64)
    if len(block.y):  # an empty part's columns may be of any type
        values = block.column(name)
        kernels.tally(describe(values), describe(block.weight), len(values), special, counts, sums)
    return counts, sums


def _merge(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    return first[0] + second[0], first[1] + second[1]


def _exact(sums: Array) -> Fraction:
    total = sum(
        (int(sums[exponent, 0]) + (int(sums[exponent, 1]) << kernels.LOW_BITS)) << max(exponent, 1)
        for exponent in np.flatnonzero(sums.any(axis=1)).tolist()
    )
    return Fraction(total, 1 << _LEAST_POWER)
