"""How many independent units each term's sandwich error rests on. A unit is a cluster, or else a row.

A sandwich measures a term's variance by the spread between units. Where a few units carry the term, the
fit absorbs part of that spread, and what is left is noisy. Both effects follow from X and the weights alone,
in the manner of Bell and McCaffrey's degrees of freedom, so the outcome cannot sway them.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design, design_of, intercept_design
from fastlogit.design.source import Source
from fastlogit.inference.distributions import SIZE
from fastlogit.inference.level_support import Cells, from_own_rows, from_shared_parts
from fastlogit.inference.sandwich import sums_by_cluster
from fastlogit.inference.units import (
    LINEAR,
    SQUARED,
    addends,
    cluster_addends,
    row_leverage,
    row_weights,
    summed,
    weight_and_square,
)
from fastlogit.inputs.arrays import Array
from fastlogit.solver.checks.collinearity import Basis
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.elimination import gram_of
from fastlogit.solver.large_category import MANY_LEVELS
from fastlogit.training.training import Training

_SMALL_LEVERAGE = 0.005  # if no unit has more, the usual tests hold
_LEAST_PIVOT = 1e-12
_SUMS_AT_ONCE = 1 << 22
_FEWEST_DF, _MOST_DF = 0.5, 1e6
_FEW_PROBES = 16  # they show a leverage of 0.05 as under 0.005 about once in 60,000 times, at worst
_PROBES, _WIDE, _DEAR = 64, 256, 5e7  # leverage is estimated beyond _WIDE terms and _DEAR rows times terms


class Support(NamedTuple):
    """By term."""

    df: Array  # of the sandwich, taken as a chi-square
    seen: Array  # the share of the true variance that the sandwich is expected to show


def support_of(training: Training, basis: Basis, levels: range | None) -> Support | None:
    """None if every term rests on very many units. `levels` is the category that the fit eliminated."""
    source, clusters = basis.source(training.source), len(training.clusters or ())
    levels = levels if len(levels or ()) >= MANY_LEVELS else None
    gram = gram_of(source, levels).on(basis.order(training.spec.fitted))
    # X·root has orthonormal columns.
    root = np.ascontiguousarray(gram.factored(_LEAST_PIVOT, drop=True).leverage_rows())
    if not _has_leverage(source, root, clusters):
        return None
    if levels is None:
        return _support(_sums(training, basis, source, root))
    return _support(_sums_with_levels(training, basis, source, root, levels))


def _sums(training: Training, basis: Basis, source: Source, root: Array) -> Array:
    terms = _of_unit_length(training.spec.on_user_scale(basis.to_original(root)).T)
    influence = times_transposed(terms, root.T)  # a row's product with a line of it is its pull on a term
    if training.clusters is None:
        return _over_rows(source, root, influence)
    return _over_clusters(training, source, _clusters(source, len(training.clusters), root), terms, influence)


def _sums_with_levels(training: Training, basis: Basis, source: Source, root: Array, levels: range) -> Array:
    """The other terms' sums are as in `_sums`; see `level_support` for the levels'."""
    spec, shared, scale = training.spec, root[:-1], root[-1, levels.start : levels.stop]
    is_level = (spec.fitted >= levels.start) & (spec.fitted < levels.stop)
    others = _of_unit_length(spec.on_user_scale(basis.to_original(shared)).T[~is_level])
    terms = np.vstack([others, np.eye(len(shared))])
    influence = times_transposed(terms, shared.T)
    parts = basis.to_original(shared)[:, levels.start : levels.stop].T ** 2
    variance = np.maximum(scale**2 + parts.sum(axis=1), 1e-300)
    own_share, shares = scale**2 / variance, parts / variance[:, None]
    if training.clusters is None:
        sums = _over_rows(source, root, influence, may_bound=False)
        by_level = from_own_rows(source, levels, root, own_share)
    else:
        clusters = _clusters(source, len(training.clusters), root)
        # The last row of the root stands for all the levels' columns, whose totals must be kept apart.
        cells, totals = Cells(source, levels, len(training.clusters), scale), clusters.totals[:, :-1]
        leverage = (np.einsum("gj,gj->g", totals, totals) + cells.squared_totals) / clusters.weight
        sums = _over_clusters(
            training, source, _Clusters(clusters.weight, totals, leverage), terms, influence
        )
        # What the levels leave of the intercept is the baseline.
        baseline = slice(int(spec.intercept))
        by_level = cells.sums(own_share, shares[:, baseline].sum(axis=1), clusters.weight, leverage)
        shares[:, baseline] = 0
    by_level += from_shared_parts(shares, sums[:, len(others) :])
    out = np.empty((len(sums), len(is_level)))
    out[:, ~is_level], out[:, is_level] = (
        sums[:, : len(others)],
        by_level[:, spec.fitted[is_level] - levels.start],
    )
    return out


def _of_unit_length(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def _projected(root: Array, count: int) -> Array:
    """On so many random directions, if that is far fewer. Each row of X·root nearly keeps its length."""
    if len(root) < 2 * count:
        return root
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (count, len(root))) / np.sqrt(count)
    return times_transposed(probes, root.T)


def _has_leverage(source: Source, root: Array, clusters: int) -> bool:
    """Whether some unit has more than a little. The units' leverages add up to the rank."""
    if len(root) >= _SMALL_LEVERAGE * (clusters or source.shape.rows):
        return True
    root = _projected(root, _FEW_PROBES)
    cost = source.shape.row_cost(len(root))
    if not clusters:
        return source.total(partial(_largest_leverage, root), max, cost) >= _SMALL_LEVERAGE
    return sums_by_cluster(source, partial(_leverages, root), clusters, cost).max() >= _SMALL_LEVERAGE


def _largest_leverage(root: Array, block: Block) -> float:
    return float(row_leverage(root, block).max(initial=0))


def _leverages(root: Array, block: Block) -> tuple[Design, Array]:
    return intercept_design(len(block.y)), row_leverage(root, block)[:, None]


def _design_of(values: Array) -> Design:
    """Its products start with the intercept's."""
    return design_of(len(values), np.zeros(values.shape[1]), values)


def _squared_pulls(influence: Array, block: Block) -> Array:
    pulls = block.design.times(influence)
    return np.square(pulls, out=pulls)


def _over_rows(source: Source, root: Array, influence: Array, may_bound: bool = True) -> Array:
    """`may_bound` allows Gram matrices of all the columns."""
    if may_bound and len(root) > _WIDE and source.shape.rows * len(root) > _DEAR:
        return _bounded_row_sums(source, _projected(root, _PROBES), influence)
    return source.total(partial(_row_sums, root, influence), cost=4 * source.shape.row_cost(len(influence)))


def _row_sums(root: Array, influence: Array, block: Block) -> Array:
    """Each of the `addends` is a factor for the row, times its squared pull or the square of that."""
    weight, squares = row_weights(block), _squared_pulls(influence, block)
    factors = np.array(addends(weight, weight**2, row_leverage(root, block)))
    linear = _design_of(squares).transposed_times(factors[LINEAR].T)
    squared = _design_of(np.square(squares, out=squares)).transposed_times(factors[SQUARED].T)
    return np.vstack([linear, squared])[:, 1:]


def _bounded_row_sums(source: Source, root: Array, influence: Array) -> Array:
    """`_row_sums` from Gram matrices, which cost far less than a number for each row and term.

    In the sums of squares, one factor of a row's share gives way to its leverage, which is no smaller.
    """
    sums = []
    for which in range(6):
        gram = source.then(partial(_reweighted, root, which)).gram()
        sums.append(np.einsum("ij,ij->i", times_transposed(influence, gram), influence))
    return np.array(sums)


def _reweighted(root: Array, which: int, block: Block) -> Block:
    """By what multiplies a row's share in one of its `addends`."""
    weight, leverage = row_weights(block), np.minimum(row_leverage(root, block), 1)
    own, borrowed = weight * (1 - leverage) ** 2, leverage * (1 - leverage)
    factors = weight, own, borrowed, leverage * own**2, leverage * own * borrowed, leverage * borrowed**2
    return block.reweighted(factors[which])


def _weighted_rows(root: Array | None, block: Block) -> tuple[Design, Array]:
    return block.design if root is None else _design_of(block.design.times(root)), block.weight_column()


def _cluster_shares(influence: Array, powers: int, block: Block) -> tuple[Design, Array]:
    return _design_of(_squared_pulls(influence, block)), weight_and_square(block)[:, :powers]


class _Clusters(NamedTuple):
    weight: Array
    totals: Array  # of each cluster's orthonormal rows
    mean_leverage: Array


def _clusters(source: Source, count: int, root: Array) -> _Clusters:
    if source.shape.size > 2 * len(root):  # a large category leaves too many columns to sum by cluster
        sums = sums_by_cluster(source, partial(_weighted_rows, root), count, source.shape.row_cost(len(root)))
        totals = np.ascontiguousarray(sums[:, 1:])
    else:
        sums = sums_by_cluster(source, partial(_weighted_rows, None), count, 3 * source.shape.row_cost())
        totals = times_transposed(sums, root)
    weight = np.maximum(sums[:, 0], 1e-300)
    return _Clusters(weight, totals, np.einsum("gj,gj->g", totals, totals) / weight)


def _over_clusters(
    training: Training, source: Source, clusters: _Clusters, terms: Array, influence: Array
) -> Array:
    (weight, totals, mean_leverage), count = clusters, len(clusters.weight)
    powers = 1 if training.weight_kind is None and training.class_weights is None else 2  # 1² is 1
    pieces, step, cost = [], max(1, _SUMS_AT_ONCE // count), source.shape.row_cost(len(terms))
    for some in (slice(start, start + step) for start in range(0, len(terms), step)):
        shares = sums_by_cluster(source, partial(_cluster_shares, influence[some], powers), count, cost)
        by_power = shares.reshape(count, powers, -1)
        share, variance = by_power[:, 0, 1:], by_power[:, -1, 1:]
        pull = times_transposed(totals, terms[some]) ** 2
        pieces.append(summed(cluster_addends(share, variance, pull, weight[:, None], mean_leverage[:, None])))
    return np.hstack(pieces)


def _support(sums: Array) -> Support:
    variance, own, borrowed, own_own, own_borrowed, borrowed_borrowed = sums
    variance = np.maximum(variance, 1e-150)
    seen = np.minimum(own / variance + borrowed, 1)
    squares = own_own / variance**2 + 2 * own_borrowed / variance + borrowed_borrowed
    # Satterthwaite's count of the units, less the share of them that the fit uses up.
    return Support(seen**3 / np.maximum(squares, 1e-300), seen)


def matching_df(support: Support, correction: float) -> Array:
    """The df of the t distribution that has the 5% point of estimate / error.

    `correction` multiplies the sandwich.
    """
    from scipy.special import stdtrit

    shrinkage = np.sqrt(np.maximum(support.seen * correction, 1e-12))
    point = stdtrit(np.clip(support.df, _FEWEST_DF, _MOST_DF), 1 - SIZE / 2) / shrinkage
    return 1 / np.interp(point, *_t_points())


@cache
def _t_points() -> tuple[Array, Array]:
    """Rising 5% points of t distributions, and the reciprocals of their df."""
    from scipy.special import stdtrit

    grid = np.geomspace(_MOST_DF, _FEWEST_DF, 200)
    return stdtrit(grid, 1 - SIZE / 2), 1 / grid
