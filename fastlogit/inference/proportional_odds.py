"""Rao's score test of an ordinal model against one in which terms have a slope at each cutpoint."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.errors import InputError
from fastlogit.families import Ordinal
from fastlogit.inference import distributions, tables
from fastlogit.inference.refitting import training_again
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.problem import MAX_HESSIAN_SIZE
from fastlogit.table import Table
from fastlogit.terms.spec import INTERCEPT

_LEAST_PIVOT = 1e-10


def proportional_odds_test(model: Record, X: Any, y: Any, data: dict[str, Any]) -> Table:
    if not isinstance(family := model.family, Ordinal):
        raise InputError(
            "The test of proportional odds needs a fit of three classes or more with ordinal=True."
        )
    tables.check_weight_kind(model, "The test of proportional odds")
    spec, cutpoints = model.spec, len(model.labels) - 1
    if not tables.has_likelihood(model) or cutpoints * spec.size > MAX_HESSIAN_SIZE:
        raise InputError(
            "The test of proportional odds needs a fit with no penalty, bounds, clusters, sampling weights "
            f"or class weights, and at most {MAX_HESSIAN_SIZE:,} coefficients over all the cutpoints."
        )
    gradient, hessian = _derivatives(model, family, X, y, data)
    # The first cutpoint's coefficients become those that all share, and the others' their differences.
    gradient[0], hessian[0] = gradient.sum(axis=0), hessian.sum(axis=0)
    hessian[:, :, 0] = hessian.sum(axis=2)
    numbers, matrix = np.arange(gradient.size).reshape(gradient.shape), hessian.reshape(gradient.size, -1)
    aliased = {column for column in spec.fitted.tolist() if spec.labels[column] in model.aliased_terms}
    terms = {name: [j for j in own if j not in aliased] for name, own in spec.fitted_of.items()}
    slopes = [column for own in terms.values() for column in own]

    def score(varying: list[int]) -> tuple[float, int]:
        free = np.concatenate([numbers[:, INTERCEPT], numbers[0, slopes], numbers[1:, varying].ravel()])
        factor = Cholesky(matrix, free, floor=_LEAST_PIVOT, drop=True)
        rank = int(np.count_nonzero(factor.pivots > _LEAST_PIVOT))
        return dot(factor.solve(gradient.ravel()), gradient.ravel()), rank

    null, rank = score([])
    found = [score(varying) for varying in (slopes, *terms.values())]
    tests = [tables.chi_square(max(value - null, 0.0), count - rank) for value, count in found]
    columns = dict(zip(tables.ChiSquareTest._fields, map(np.array, zip(*tests, strict=True)), strict=True))
    chosen = {term.name for term in distributions.terms_chosen_with_outcome(model)}
    untested = np.array([bool(chosen), *(name in chosen for name in terms)])
    columns["statistic"][untested] = columns["p_value"][untested] = np.nan
    notes = np.where(untested, distributions.CHOSEN_WITH_OUTCOME, "").astype(object)
    names = {"term": np.array(["(all)", *terms], object)}
    return Table(names | columns | ({"note": notes} if chosen else {}))


def _derivatives(model: Record, family: Ordinal, X: Any, y: Any, data: dict[str, Any]) -> tuple[Array, Array]:
    """Of the loss, by cutpoint and design column."""
    spec, coef, cutpoints = model.spec, model.centred_coef, len(model.labels) - 1
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        training = training_again(model, X, model.target if y is None else y, data, cleanup)
        cost = 2 * cutpoints * (training.source.shape.gram_cost() + training.source.shape.row_cost())
        sums = training.source.total(
            partial(_sums, family, coef), cost=cost, result_size=2 * cutpoints * coef.size**2
        )
    hessian, each = np.zeros((cutpoints, spec.size, cutpoints, spec.size)), np.arange(cutpoints)
    hessian[each, :, each] = sums[:cutpoints, 1:]
    hessian[each[1:], :, each[:-1]] = hessian[each[:-1], :, each[1:]] = -sums[cutpoints:, 1:]
    return sums[:cutpoints, 0], hessian


def _sums(family: Ordinal, coef: Array, block: Block) -> Array:
    """A gradient on top of a Gram matrix: for each cutpoint, and then for each two that are neighbours."""
    slopes, curvature, barrier = family.slopes_at_cutpoints(coef, block)
    shares = family.class_shares(block.y) * block.weight_column()

    def by_cutpoint(values: Array) -> Array:
        return shares[:, 1:] * values[:, :1] + shares[:, :-1] * values[:, 1:]

    between = shares[:, 1:-1] * barrier[:, None]
    grams = block.design.gram(np.hstack([by_cutpoint(curvature + barrier[:, None]), between]))
    gradients = np.pad(block.design.transposed_times(by_cutpoint(slopes)), [(0, between.shape[1]), (0, 0)])
    return np.concatenate([gradients[:, None], grams], axis=1)
