"""A term's coefficients, by what a row's value selects rather than by design column."""

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.terms.bins import Bins
from fastlogit.terms.interaction import Cells, Interaction
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.spline import Spline
from fastlogit.terms.term import Term
from fastlogit.terms.woe import Woe


def design_columns(spec: ModelSpec, term: Term) -> range:
    """With its baseline, if it has one."""
    return spec.coded.get(term.name) or spec.fitted_of[term.name]


def by_choice(term: Term, coef: Array) -> Array:
    """`coef` with its first axis, the term's columns, turned into bins, or a spline's pieces and powers."""
    if isinstance(term, Bins):
        return coef[[own.step for own in term.bins]]
    if isinstance(term, Woe):
        return np.multiply.outer(term.by_bin, coef.sum(axis=0))  # it has one column, or none
    if isinstance(term, Spline):
        return np.einsum("pkj,j...->pk...", term.pieces.cubics, coef)
    return coef


def by_factor(term: Interaction, coef: Array) -> Array:
    """With an axis for the columns of each factor, and zeros for the baselines that are left out."""
    widths = [factor.width - skip for factor, skip in zip(term.factors, term.contrasts, strict=True)]
    cells = coef[isinstance(term, Cells) :].reshape(widths, order="F")
    return np.pad(cells, [(int(skip), 0) for skip in term.contrasts])
