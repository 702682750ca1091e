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
from fastlogit.inference.sandwich import sums_by_cluster
from fastlogit.inputs.arrays import Array
from fastlogit.solver.checks.collinearity import Basis
from fastlogit.solver.cholesky import Cholesky, times_transposed
from fastlogit.training.training import Training

_SMALL_LEVERAGE = 0.005  # if no unit has more, the usual tests hold
_CORRELATION = 0.1  # assumed between the rows of a cluster, which makes large clusters count for more
_SUMS_AT_ONCE = 1 << 22
_MOST_DF = 1e6
_PROBES, _WIDE, _DEAR = 64, 256, 5e7  # leverage is estimated beyond _WIDE terms and _DEAR rows times terms


class Support(NamedTuple):
    """By term."""

    df: Array  # of the sandwich, taken as a chi-square
    seen: Array  # the share of the true variance that the sandwich is expected to show


def support_of(training: Training, basis: Basis) -> Support | None:
    """None if every term rests on very many units."""
    source, spec = basis.source(training.source), training.spec
    gram = source.gram()
    # X·root has orthonormal columns, and a row's product with a line of `influence` is its pull on a term.
    root = Cholesky(gram, basis.order(spec.fitted), floor=1e-12, drop=True).inverse_root(len(gram)).T
    terms = spec.on_user_scale(basis.to_original(root)).T
    terms /= np.maximum(np.linalg.norm(terms, axis=1, keepdims=True), 1e-300)
    root, influence = np.ascontiguousarray(root), times_transposed(terms, root.T)
    if training.clusters is None:
        sums = _over_rows(source, root, influence)
    else:
        sums = _over_clusters(source, len(training.clusters), root, terms, influence)
    return None if sums is None else _support(sums)


def _cost(source: Source) -> float:
    return source.shape.row_cost(source.shape.size)


def _weights(block: Block) -> Array:
    return np.ones(len(block.y)) if block.weight is None else block.weight.astype(float)


def _row_leverage(root: Array, block: Block) -> Array:
    orthonormal = block.design.times(root)
    return _weights(block) * np.einsum("ij,ij->i", orthonormal, orthonormal)


def _largest_leverage(root: Array, block: Block) -> float:
    return float(_row_leverage(root, block).max(initial=0))


def _over_rows(source: Source, root: Array, influence: Array) -> Array | None:
    if wide := len(root) > _WIDE and source.shape.rows * len(root) > _DEAR:
        # A random projection nearly keeps each row's length.
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(root))) / np.sqrt(_PROBES)
        root = times_transposed(probes, root.T)
    cost = source.shape.row_cost(len(root))
    if source.total(partial(_largest_leverage, root), max, cost) < _SMALL_LEVERAGE:
        return None
    if wide:
        return _bounded_row_sums(source, root, influence)
    return source.total(partial(_row_sums, root, influence), cost=4 * _cost(source))


def _row_sums(root: Array, influence: Array, block: Block) -> Array:
    weight = _weights(block)[:, None]
    share = weight * block.design.times(influence) ** 2
    return _unit_sums(share, weight * share, _row_leverage(root, block)[:, None])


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
    """By what multiplies a row's share in one of the sums of `_unit_sums`."""
    weight, leverage = _weights(block), np.minimum(_row_leverage(root, block), 1)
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


def _over_clusters(source: Source, count: int, root: Array, terms: Array, influence: Array) -> Array | None:
    sums = sums_by_cluster(source, partial(_cluster_means, root), count, _cost(source))
    weight, totals = np.maximum(sums[:, :1], 1e-300), np.ascontiguousarray(sums[:, 2:])
    if sums[:, 1].max() < _SMALL_LEVERAGE:
        return None
    mean_leverage = np.einsum("gj,gj->g", totals, totals)[:, None] / weight
    pieces, step = [], max(1, _SUMS_AT_ONCE // count)
    for some in (slice(start, start + step) for start in range(0, len(terms), step)):
        shares = sums_by_cluster(source, partial(_cluster_shares, influence[some]), count, _cost(source))
        share, variance = np.hsplit(shares[:, 1:], 2)
        pull = times_transposed(totals, terms[some]) ** 2
        # What a cluster's mean row contributes has that row's leverage, and the rest just its own.
        between = np.minimum(pull / weight / np.maximum(share, 1e-300), 1)
        leverage = np.maximum(share, between * mean_leverage + (1 - between) * share)
        pieces.append(_unit_sums(share, variance + _CORRELATION * pull, leverage))
    return np.hstack(pieces)


def _unit_sums(share: Array, variance: Array, leverage: Array) -> Array:
    """From each unit's share of a term's information, its part of the term's variance, and its leverage.

    Its squared residual is expected to be `own`, plus `borrowed` times the term's whole variance.
    """
    leverage = np.minimum(leverage, 1)
    own, borrowed = variance * (1 - leverage) ** 2, share * leverage * (1 - leverage)
    products = [np.einsum("ij,ij->j", a, b) for a, b in ((own, own), (own, borrowed), (borrowed, borrowed))]
    return np.array([variance.sum(axis=0), own.sum(axis=0), borrowed.sum(axis=0), *products])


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
    point = stdtrit(np.clip(support.df, 0.5, _MOST_DF), 0.975) / shrinkage
    return 1 / np.interp(point, *_t_points())


@cache
def _t_points() -> tuple[Array, Array]:
    """Rising 5% points of t distributions, and the reciprocals of their df."""
    from scipy.special import stdtrit

    grid = np.geomspace(_MOST_DF, 0.5, 200)
    return stdtrit(grid, 0.975), 1 / grid
