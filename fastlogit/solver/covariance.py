"""Classical, robust and clustered covariance of the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.design import design_of
from fastlogit.data.source import Block, Source
from fastlogit.errors import ConvergenceError
from fastlogit.solver.cholesky import Cholesky, times_transposed
from fastlogit.solver.objective import assemble_hessian, block_gram, weighted_gram
from fastlogit.solver.problem import Solution

_LEAST_PIVOT = 1e-12  # below this, rounding reaches the fourth digit of a standard error


def covariance_root(
    solution: Solution, hessian: Array, free: Array, ridge: Array, meat: Array | None = None
) -> tuple[Array, Array]:
    """A and B with A·Bᵀ the covariance, on the original columns: (scores, columns, rank) each.

    The entries of the solution that are not in `free` count as known.
    """
    outputs = len(solution.coef)
    ridge = np.concatenate([ridge, np.zeros(len(solution.basis.replaced))] * outputs)
    factor = Cholesky(hessian, free, ridge)
    if not ridge.any() and (factor.pivots[hessian.diagonal()[free] > 0] < _LEAST_PIVOT).any():
        raise ConvergenceError(
            "The standard errors are beyond the precision of float64, as when an outlier falls in one of two "
            "nearly collinear columns. Look for extreme values in X, or pass covariance=None."
        )
    left = right = factor.inverse_root(len(hessian))
    if meat is not None:
        right = times_transposed(left, times_transposed(left.T, times_transposed(left.T, meat)))

    def on_original(root: Array) -> Array:
        by_column = root.reshape(outputs, len(root) // outputs, root.shape[1]).transpose(0, 2, 1)
        return solution.basis.to_original(by_column).transpose(0, 2, 1)

    return on_original(left), on_original(right)


def _residuals(coef: Array, block: Block) -> tuple[Array, Array]:
    """Each row's probabilities, and those less its outcome."""
    p = block.design.scores(coef, block.offset, probability=True)
    return p, p - (block.y[:, None] if len(coef) == 1 else block.y[:, None] == np.arange(len(coef)))


def _weighted_residuals(coef: Array, class_weights: Array, block: Block) -> Array:
    p, residuals = _residuals(coef, block)
    if len(coef) > 1:
        residuals *= class_weights[block.y.astype(np.intp), None]
    else:
        residuals = class_weights[0] * (1.0 - block.y[:, None]) * p - class_weights[1] * block.y[:, None] * (
            1 - p
        )
    return residuals if block.weight is None else residuals * block.weight[:, None]


def robust_meat(source: Source, coef: Array, class_weights: Array, counts: bool) -> Array:
    """Σ score · scoreᵀ over the units: a row of weight w is w units if weights are `counts`, else one."""
    shape = source.shape
    grams = source.total(
        partial(_robust_grams, coef, class_weights, counts),
        cost=shape.row_cost() + shape.gram_cost(),
        result_size=coef.size**2 // 2,
    )
    return assemble_hessian(grams, len(coef))


def _robust_grams(coef: Array, class_weights: Array, counts: bool, block: Block) -> Array:
    repeats: Array | float = 1.0
    if counts and block.weight is not None:
        repeats, block = block.weight, block._replace(weight=None)
    if counts and len(coef) == 1:  # a proportion stands for its events and its non-events
        p = _residuals(coef, block)[0][:, 0]
        squares = (1.0 - block.y) * (class_weights[0] * p) ** 2 + block.y * (class_weights[1] * (1 - p)) ** 2
        return block_gram(block, repeats * squares)[None]
    residuals = _weighted_residuals(coef, class_weights, block).T
    products = [residuals[0] ** 2] if len(coef) == 1 else (-a * b for a, b in combinations(residuals, 2))
    return np.array([block_gram(block, repeats * product) for product in products])


@dataclass
class _ClusterSums:
    clusters: int
    present: Array | None  # the clusters that `sums` has rows for; None for all
    sums: Array

    def for_all(self) -> Array:
        if self.present is not None:
            sums = np.zeros((self.clusters, self.sums.shape[1]))
            sums[self.present] = self.sums
            self.present, self.sums = None, sums
        return self.sums

    def __iadd__(self, other: "_ClusterSums") -> "_ClusterSums":
        self.for_all()[slice(None) if other.present is None else other.present] += other.sums
        return self


def sums_by_cluster(source: Source, values: Callable[[Block], Array], clusters: int, cost: float) -> Array:
    """The sum in each cluster of `values`, which has a row for each of a block's."""
    return source.total(partial(_cluster_sums, values, clusters), cost=cost).for_all()


def clustered_meat(source: Source, coef: Array, class_weights: Array, clusters: int) -> Array:
    """Σ score · scoreᵀ over the clusters, times G / (G - 1)."""
    cost = source.shape.row_cost() + 8 * coef.size
    sums = sums_by_cluster(source, partial(_row_scores, coef, class_weights), clusters, cost)
    rows = Block(design_of(clusters, np.zeros(coef.size), sums), np.zeros(clusters))
    gram = weighted_gram(Source.of(rows, 1))
    return gram[1:, 1:] * (clusters / (clusters - 1))


def _row_scores(coef: Array, class_weights: Array, block: Block) -> Array:
    columns, residuals = (
        block.design.scores(np.eye(block.design.size)),
        _weighted_residuals(coef, class_weights, block),
    )
    return (residuals[:, :, None] * columns[:, None]).reshape(len(columns), coef.size)


def _cluster_sums(values: Callable[[Block], Array], clusters: int, block: Block) -> _ClusterSums:
    from scipy.sparse import csc_array

    present, places = np.unique(np.zeros(0, int) if block.group is None else block.group, return_inverse=True)
    rows = len(places)
    membership = csc_array((np.ones(rows), places, np.arange(rows + 1)), shape=(len(present), rows))
    return _ClusterSums(clusters, present, membership @ values(block))
