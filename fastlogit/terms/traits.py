"""What the inference must know of a term, beyond its values."""

import math
from collections.abc import Sequence

from fastlogit.terms.bins import Binned
from fastlogit.terms.expression import Expression
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.term import NumericTerm, Term


def _factors(term: Term) -> Sequence[Term]:
    return getattr(term, "factors", [term])


def curves(spec: ModelSpec) -> list[Term]:
    """The terms whose columns are a basis, as a spline's are, and so mean nothing one by one."""
    return [
        term
        for term in spec.chosen or ()
        if any(isinstance(factor, NumericTerm) and factor.width > 1 for factor in _factors(term))
    ]


def special_values(spec: ModelSpec, name: str) -> dict[float, bool]:
    """The values of a number that are codes and not amounts, NaN among them, and whether the fit saw each."""
    seen: dict[float, bool] = {}
    for factor in (own for term in spec.chosen or () if name in term.inputs for own in _factors(term)):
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


def _cases(leaf: Expression) -> list[tuple[float, bool]]:
    if leaf.operation == "filled":
        return [(value, False) for value in leaf.arguments[3:]]
    if leaf.operation == "is_special":
        return [(leaf.arguments[1], True)]
    return [(math.nan, True)] if leaf.operation == "is_missing" else []
