"""The covariance of the coefficients beside absorbed effects, with fixest's small-sample corrections.

By the Frisch-Waugh-Lovell theorem it is that of the columns less their regression on the effects.
"""

from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import design_of
from fastlogit.design.groups import GroupSums, keys_of, linked, scores_with_effects
from fastlogit.design.source import Source
from fastlogit.errors import ConvergenceError
from fastlogit.inference.covariance import LEAST_PIVOT, ROUNDING
from fastlogit.inference.sandwich import outer_products, residuals_of, robust_weights
from fastlogit.inference.two_way import Cells, without_negative_variance
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.runtime import threads
from fastlogit.model.covariance import DenseCovariance
from fastlogit.solver.absorbed import Absorbed
from fastlogit.solver.absorbed_hessian import AbsorbedHessian
from fastlogit.solver.cholesky import times_transposed
from fastlogit.training.grouping import Grouping
from fastlogit.training.training import Training

_SCRATCH = 1 << 17  # numbers


def absorbed_error_fields(
    training: Training, grouping: Grouping, fit: Absorbed, used: Array, kind: str
) -> dict[str, Any]:
    """`used` is the mask of the groups that have rows."""
    solution, spec, count = fit.solution, training.spec, grouping.effects
    hessian, basis = solution.hessian, solution.basis
    assert isinstance(hessian, AbsorbedHessian)
    if (hessian.factor.pivots < LEAST_PIVOT).any():
        raise ConvergenceError(
            "The standard errors are beyond the precision of float64, as when a column varies within groups "
            "only in rows that are predicted perfectly. Leave it out, or pass covariance=None."
        )
    root = hessian.factor.columns.inverse_root(fit.objective.shape.size)
    to_terms = np.hstack([np.eye(spec.size), basis.combinations[:, count:].T])[spec.fitted]
    left = times_transposed(to_terms, root.T)
    covariance = classical = times_transposed(left, left)
    sizes = [int(own.sum()) for own in grouping.by_column(used)]
    n = training.observations() if training.weight_kind == "counts" else training.survey.used_rows
    parameters = len(hessian.free) + 1 + sum(size - 1 for size in sizes[: grouping.absorbed])
    if kind != "classical":
        source = fit.objective.over(training.blocks, basis)
        rows = _Rows(training, grouping.absorbed, basis.to_working(solution.coef)[0], hessian.regression.coef)
        meat = (
            _robust_meat(source, rows, training.counts) if kind == "robust" else _meat(source, rows, grouping)
        )
        bread = times_transposed(left, root)
        covariance = times_transposed(bread, times_transposed(bread, meat))
        covariance = (covariance + covariance.T) / 2
    correction = float(n if kind == "robust" else n - 1)
    if kind == "clustered":
        clusters = min(sizes[c] for c in grouping.clustered)
        correction *= clusters / (clusters - 1)
        parameters -= sum(sizes[c] - 1 for c in range(grouping.absorbed) if _is_nested(training, grouping, c))
    if n <= parameters:
        return {"covariance_note": "there are no more rows than coefficients and effects"}
    aliased = np.isin(spec.fitted + count, basis.aliased)
    if len(grouping.clustered) == 2:
        covariance[np.ix_(~aliased, ~aliased)] = without_negative_variance(
            covariance[np.ix_(~aliased, ~aliased)]
        )
    covariance = covariance * (correction / (n - parameters))
    np.fill_diagonal(covariance, np.abs(covariance.diagonal()))
    covariance[aliased] = covariance[:, aliased] = np.nan
    unit = min(1.0, training.class_totals.sum() / training.survey.used_rows)
    vanishes = covariance.diagonal() < ROUNDING * unit * classical.diagonal()
    return {
        "errors": DenseCovariance(covariance),
        "covariance_kind": kind,
        "unmeasured_terms": tuple(spec.labels[place] for place in spec.fitted[vanishes]),
    }


class _Rows:
    """What gives each row's gradient, less the part that the effects explain."""

    def __init__(self, training: Training, absorbed: int, coef: Array, regression: Array) -> None:
        self.family, self.class_weights = training.family, training.class_weights
        self.absorbed, self.coef, self.regression = absorbed, coef, regression

    def scored(self, block: Block) -> tuple[Array, Block]:
        """Coefficients of zero, and the block with its scores as the offset."""
        scores = scores_with_effects(block, self.absorbed, self.coef[len(self.regression) :], self.coef)
        offset = scores if block.offset is None else scores + block.offset
        return np.zeros((1, 1)), block._replace(design=design_of(len(scores), np.zeros(0)), offset=offset)

    def residuals(self, block: Block) -> Array:
        zeros, scored = self.scored(block)
        return residuals_of(self.family, zeros, self.class_weights, scored)

    def left_of(self, block: Block) -> Array:
        """The design's columns, less their regression on the effects."""
        size, codes = block.design.size, keys_of(block).shared_codes()
        columns = block.design.times(np.eye(size))
        for c in range(self.absorbed):
            columns -= self.regression.take(codes[:, c], axis=0)[:, :size]
        return columns


def _robust_meat(source: Source, rows: _Rows, counts: bool) -> Array:
    return source.total(partial(_block_meat, rows, counts), cost=20 * source.shape.row_cost())


def _block_meat(rows: _Rows, counts: bool, block: Block) -> Array:
    def of_span(span: slice) -> Array:
        some = block.cut(span)
        zeros, scored = rows.scored(some)
        weights = robust_weights(rows.family, zeros, rows.class_weights, counts, scored)
        return design_of(len(weights), np.zeros(size), rows.left_of(some)).gram(weights)[0, 1:, 1:]

    size = block.design.size
    return threads.fold(of_span, threads.spans(len(block.y), max(256, _SCRATCH // size)))


def _meat(source: Source, rows: _Rows, grouping: Grouping) -> Array:
    """Two ways, it is that of each, less that of the cells that they share."""
    cost, size = 3 * source.shape.row_cost() + 100, source.shape.size
    meat = np.zeros((size, size))
    for c in grouping.clustered:
        groups = grouping.ranges[c]
        of_block = partial(_cluster_sums, rows, c, groups)
        meat += outer_products(
            source.total(of_block, cost=cost, result_size=8 * len(groups) * size).for_all()
        )
    if len(grouping.clustered) == 1:
        return meat
    cells = Cells.of(source, grouping)
    if cells.are_rows:
        return meat - _robust_meat(source, rows, counts=False)
    return meat - outer_products(source.total(partial(_cell_sums, rows, cells), cost=cost).for_all())


def _cell_sums(rows: _Rows, cells: Cells, block: Block) -> GroupSums:
    present, groups = cells.in_block(block)
    left = design_of(len(groups), np.zeros(block.design.size), rows.left_of(block))
    sums = left.sums_by_group(rows.residuals(block), groups, len(present))[0, :, 1:]
    return GroupSums(len(cells.codes), present, sums)


def _cluster_sums(rows: _Rows, column: int, groups: range, block: Block) -> GroupSums:
    keys, residuals, size = keys_of(block), rows.residuals(block), block.design.size
    own = range(*keys.edges[column : column + 2])
    places = None if keys.places is None else keys.places[own.start : own.stop] - groups.start
    sums = block.design.sums_by_group(residuals, keys.codes[:, column] - own.start, len(own))[0]
    if len(block.y):
        table = np.require(keys.own(rows.regression, rows.absorbed), requirements="W")
        sums -= linked(keys.codes, residuals[:, 0], range(rows.absorbed), table, column, own)[:, :size]
    return GroupSums(len(groups), places, sums)


def _is_nested(training: Training, grouping: Grouping, column: int) -> bool:
    """Whether each of a category's groups lies within one cluster. Its effects then cost no df."""
    if column in grouping.clustered:
        return True
    for by in grouping.clustered:
        cluster_of, parts = np.full(grouping.size, -1, np.int32), training.rows.parts
        if all(_agrees(cluster_of, *pairs) for pairs in parts.gather(partial(_pairs, column, by))):
            return True
    return False


def _pairs(column: int, by: int, block: Block) -> tuple[Array, Array]:
    codes = keys_of(block).shared_codes()
    used = slice(None) if block.weight is None else block.weight > 0
    return codes[:, column][used], codes[:, by][used]


def _agrees(cluster_of: Array, groups: Array, clusters: Array) -> bool:
    """Notes each group's cluster. A few rows usually show that there are several."""
    for span in threads.spans(len(groups), _SCRATCH):
        some, theirs = groups[span], clusters[span]
        new = cluster_of[some] < 0
        cluster_of[some[new]] = theirs[new]
        if (cluster_of[some] != theirs).any():
            return False
    return True
