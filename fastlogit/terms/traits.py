"""What the inference must know of a term, beyond its values."""

import math

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.terms.bins import Binned
from fastlogit.terms.expression import Expression, with_float32
from fastlogit.terms.interaction import factors_of
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.term import NumericTerm, Term


def curves(spec: ModelSpec) -> list[Term]:
    """The terms whose columns are a basis, as a spline's are, and so mean nothing one by one."""
    return [
        term
        for term in spec.chosen or ()
        if any(isinstance(factor, NumericTerm) and factor.width > 1 for factor in factors_of([term]))
    ]


def special_values(spec: ModelSpec, name: str) -> dict[float, bool]:
    """The values of a number that are codes and not amounts, NaN among them, and whether the fit saw each."""
    seen: dict[float, bool] = {}
    for factor in factors_of(term for term in spec.chosen or () if name in term.inputs):
        found: list[tuple[float, bool]] = []
        if isinstance(factor, Binned) and factor.column == name:
            own_bins = factor.bins[len(factor.edges) :]
            found = [
                (v, any(own.counts)) for v, own in zip((*factor.special, math.nan), own_bins, strict=True)
            ]
        elif isinstance(expression := getattr(factor, "expression", None), Expression):
            found = [
                case for leaf in expression.leaves() if leaf.arguments[0] == name for case in _cases(leaf)
            ]
        for value, had_rows in found:
            seen[value] = seen.get(value, False) or had_rows
    return seen


def is_gap(spec: ModelSpec, name: str, values: Array) -> Array:
    """The mask of a number's missing and special values."""
    return np.isnan(values) | np.isin(values, with_float32(*special_values(spec, name)))


def _cases(leaf: Expression) -> list[tuple[float, bool]]:
    if leaf.operation == "filled":
        return [(value, False) for value in leaf.arguments[3:]]
    if leaf.operation == "is_special":
        return [(leaf.arguments[1], True)]
    return [(math.nan, True)] if leaf.operation == "is_missing" else []
