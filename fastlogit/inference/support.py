"""How many independent units each term's sandwich error rests on. A unit is a cluster, or else a row.

A sandwich measures a term's variance by the spread between units. Where a few units carry the term, the
fit absorbs part of that spread, and what is left is noisy. Both effects follow from X and the weights alone,
in the manner of Bell and McCaffrey's degrees of freedom, so the outcome cannot sway them.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design, design_of
from fastlogit.design.source import Source
from fastlogit.inference.distributions import SIZE
from fastlogit.inference.level_support import Cells, from_own_rows, from_shared_parts
from fastlogit.inference.sandwich import sums_by_cluster
from fastlogit.inference.units import addends, cluster_addends, row_leverage, row_weights, summed
from fastlogit.inputs.arrays import Array
from fastlogit.solver.checks.collinearity import Basis
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.elimination import gram_of
from fastlogit.solver.hessian import Factor
from fastlogit.solver.large_category import MANY_LEVELS
from fastlogit.training.training import Training

_SMALL_LEVERAGE = 0.005  # if no unit has more, the usual tests hold
_SUMS_AT_ONCE = 1 << 22
_FEWEST_DF, _MOST_DF = 0.5, 1e6
_PROBES, _WIDE, _DEAR = 64, 256, 5e7  # leverage is estimated beyond _WIDE terms and _DEAR rows times terms


class Support(NamedTuple):
    """By term."""

    df: Array  # of the sandwich, taken as a chi-square
    seen: Array  # the share of the true variance that the sandwich is expected to show


def support_of(training: Training, basis: Basis, levels: range | None) -> Support | None:
    """None if every term rests on very many units. `levels` is the category that the fit eliminated."""
    source = basis.source(training.source)
    if levels is not None and len(levels) >= MANY_LEVELS:
        sums = _sums_with_levels(training, basis, source, levels)
    else:
        sums = _sums(training, basis, source)
    return None if sums is None else _support(sums)


def _sums(training: Training, basis: Basis, source: Source) -> Array | None:
    # X·root has orthonormal columns, and a row's product with a line of `influence` is its pull on a term.
    root = np.ascontiguousarray(_factor(training, basis, source, None).leverage_rows())
    terms = _of_unit_length(training.spec.on_user_scale(basis.to_original(root)).T)
    influence = times_transposed(terms, root.T)
    if training.clusters is None:
        return _over_rows(source, root, influence)
    clusters = _clusters(source, len(training.clusters), root)
    return None if clusters is None else _over_clusters(source, clusters, terms, influence)


def _sums_with_levels(training: Training, basis: Basis, source: Source, levels: range) -> Array | None:
    """The other terms' sums are as in `_sums`; see `level_support` for the levels'."""
    spec, root = training.spec, _factor(training, basis, source, levels).leverage_rows()
    shared, scale = root[:-1], root[-1, levels.start : levels.stop]
    is_level = (spec.fitted >= levels.start) & (spec.fitted < levels.stop)
    others = _of_unit_length(spec.on_user_scale(basis.to_original(shared)).T[~is_level])
    terms = np.vstack([others, np.eye(len(shared))])
    influence = times_transposed(terms, shared.T)
    parts = basis.to_original(shared)[:, levels.start : levels.stop].T ** 2
    variance = np.maximum(scale**2 + parts.sum(axis=1), 1e-300)
    own_share, shares = scale**2 / variance, parts / variance[:, None]
    if training.clusters is None:
        if (sums := _over_rows(source, root, influence, may_bound=False)) is None:
            return None
        by_level = from_own_rows(source, levels, root, own_share)
    else:
        if (clusters := _clusters(source, len(training.clusters), root)) is None:
            return None
        # The last row of the root stands for all the levels' columns, whose totals must be kept apart.
        cells, totals = Cells(source, levels, len(training.clusters), scale), clusters.totals[:, :-1]
        leverage = (np.einsum("gj,gj->g", totals, totals) + cells.squared_totals) / clusters.weight
        sums = _over_clusters(source, _Clusters(clusters.weight, totals, leverage), terms, influence)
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


def _factor(training: Training, basis: Basis, source: Source, levels: range | None) -> Factor:
    return gram_of(source, levels).on(basis.order(training.spec.fitted)).factored(1e-12, drop=True)


def _of_unit_length(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def _largest_leverage(root: Array, block: Block) -> float:
    return float(row_leverage(root, block).max(initial=0))


def _over_rows(source: Source, root: Array, influence: Array, may_bound: bool = True) -> Array | None:
    """`may_bound` allows Gram matrices of all the columns."""
    if wide := may_bound and len(root) > _WIDE and source.shape.rows * len(root) > _DEAR:
        # A random projection nearly keeps each row's length.
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(root))) / np.sqrt(_PROBES)
        root = times_transposed(probes, root.T)
    cost = source.shape.row_cost(len(root))
    if source.total(partial(_largest_leverage, root), max, cost) < _SMALL_LEVERAGE:
        return None
    if wide:
        return _bounded_row_sums(source, root, influence)
    return source.total(partial(_row_sums, root, influence), cost=4 * source.shape.row_cost(len(influence)))


def _row_sums(root: Array, influence: Array, block: Block) -> Array:
    weight = row_weights(block)[:, None]
    share = weight * block.design.times(influence) ** 2
    return summed(addends(share, weight * share, row_leverage(root, block)[:, None]))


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


def _weighted_sums_of(values: Array, block: Block) -> tuple[Design, Array]:
    """The first of the sums will be the weight's own."""
    return design_of(len(values), np.zeros(values.shape[1]), values), block.weight_column()


def _cluster_means(root: Array, block: Block) -> tuple[Design, Array]:
    orthonormal = block.design.times(root)
    return _weighted_sums_of(
        np.column_stack([np.einsum("ij,ij->i", orthonormal, orthonormal), orthonormal]), block
    )


def _cluster_shares(influence: Array, block: Block) -> tuple[Design, Array]:
    squares = block.design.times(influence) ** 2
    return _weighted_sums_of(np.hstack([squares, block.weight_column() * squares]), block)


class _Clusters(NamedTuple):
    weight: Array
    totals: Array  # of each cluster's orthonormal rows
    mean_leverage: Array


def _clusters(source: Source, count: int, root: Array) -> _Clusters | None:
    """None if all have little leverage."""
    sums = sums_by_cluster(source, partial(_cluster_means, root), count, source.shape.row_cost(len(root)))
    if sums[:, 1].max() < _SMALL_LEVERAGE:
        return None
    weight, totals = np.maximum(sums[:, 0], 1e-300), np.ascontiguousarray(sums[:, 2:])
    return _Clusters(weight, totals, np.einsum("gj,gj->g", totals, totals) / weight)


def _over_clusters(source: Source, clusters: _Clusters, terms: Array, influence: Array) -> Array:
    (weight, totals, mean_leverage), count = clusters, len(clusters.weight)
    pieces, step, cost = [], max(1, _SUMS_AT_ONCE // count), source.shape.row_cost(len(terms))
    for some in (slice(start, start + step) for start in range(0, len(terms), step)):
        shares = sums_by_cluster(source, partial(_cluster_shares, influence[some]), count, cost)
        share, variance = np.hsplit(shares[:, 1:], 2)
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
