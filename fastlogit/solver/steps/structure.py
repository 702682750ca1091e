"""What one read of the rows shows of the Hessian at every point, beyond its diagonal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastlogit.design.cost import factor_cost
from fastlogit.inputs.arrays import Array
from fastlogit.solver import tuning
from fastlogit.solver.cholesky import Cholesky, times, times_transposed
from fastlogit.solver.objective import Objective
from fastlogit.solver.penalty import Penalty

_ROUNDING, TINY = 1e-12, 1e-200  # of a sum of squares; what stands for zero in a divisor
_LEAST_PIVOT = 1e-9  # of a probe
_COST_BY_CORRELATION = 30  # cycles for each score, over all of a fit's products
_LEVELLED_ROWS_BY_COLUMN, _LEVELLED_SHARE = 1.5, 0.9  # at most; and of the columns, at least


class Structure(NamedTuple):
    covariance: Array | None = None  # of the columns, where many scores share its cost
    decorrelate: Callable[[Array], Array] | None = None  # solves with the columns' correlations, roughly
    level: bool = False  # the diagonal is better `levelled`
    # Columns whose sum hardly varies between rows, so that the intercept can undo a shift of them all.
    # Each group comes with the variance of that sum.
    groups: tuple[tuple[slice, float], ...] = ()


def find_structure(objective: Objective, penalty: Penalty, categories: list[range]) -> Structure:
    """`penalty` is on one score. Under limits the entries in use keep changing, and it does not pay."""
    (rows, size, _, scattered), scores = objective.shape, objective.family.n_scores
    if penalty.limits is not None or not len(penalty.free):
        return Structure()
    columns, (sums, squares) = penalty.free, objective.moments()
    has_intercept = columns[0] == 0
    means, diagonal = centred_moments(sums, squares, penalty.ridge * scores, has_intercept)
    means[0] = has_intercept
    cost = rows * objective.shape.gram_cost() + factor_cost(size) + _COST_BY_CORRELATION * scores * size**2
    if scores > 1 and cost <= tuning.DEAREST_CORRELATIONS * rows * objective.row_cost:
        objective.counter.add()
        gram = objective.source.gram()
        return Structure((gram - np.outer(means, gram[0])) / sums[0])
    if not scattered:
        few_rows = rows < _LEVELLED_ROWS_BY_COLUMN * size
        level = few_rows and np.mean(levelled(diagonal) == np.median(diagonal)) > _LEVELLED_SHARE
        if size > tuning.WIDEST_PROBED and rows < tuning.ROWS_BY_PROBE * tuning.PROBES:
            return Structure(level=bool(level))
        factors = _common_factors(objective, columns, means, levelled(diagonal) if level else diagonal)
        return Structure(decorrelate=factors, level=bool(level))
    return Structure(groups=_groups(objective, categories, means) if has_intercept else ())


def centred_moments(sums: Array, squares: Array, ridge: Array, has_intercept: bool) -> tuple[Array, Array]:
    """Along the last axis: the means, or zeros without an intercept; and the diagonal about them."""
    means = sums * (has_intercept / np.maximum(sums[..., :1], TINY))
    means[..., 0] = 0
    return means, np.maximum(squares - means * sums, _ROUNDING * squares) + (ridge + TINY)


def levelled(diagonal: Array) -> Array:
    """With the differences between columns of like variance evened out, which suits more columns than rows.

    Unscaled steps stay in the span of the rows. Scaled ones stray into directions that only the ridge bends.
    """
    level = np.clip(np.median(diagonal), diagonal / tuning.ALIKE_VARIANCES, diagonal * tuning.ALIKE_VARIANCES)
    level[..., 0] = diagonal[..., 0]
    return level


def _common_factors(
    objective: Objective, columns: Array, means: Array, diagonal: Array
) -> Callable[[Array], Array]:
    """The correlations as uncorrelated noise plus a few strong factors, which probes reveal (Nyström)."""
    scale = np.zeros(len(diagonal))
    scale[columns] = 1 / np.sqrt(diagonal[columns])
    scale[0] = 0
    probes = np.random.default_rng(0).standard_normal((tuning.PROBES, len(scale)))
    centred = probes * scale
    centred[:, 0] = -np.einsum("kj,j->k", centred, means)
    objective.counter.add()
    images = objective.source.gram_times(centred)
    images = (images - images[:, :1] * means) * scale
    noise = (1 + len(scale) / objective.shape.rows) / 2  # about the level of the other eigenvalues
    inner = times_transposed(images + noise * probes, images)
    factor, across = Cholesky(inner, np.arange(len(inner)), floor=_LEAST_PIVOT, drop=True), images.T.copy()
    return lambda row: row - times(across, factor.solve(times(images, row)))


def _groups(objective: Objective, categories: list[range], means: Array) -> tuple[tuple[slice, float], ...]:
    """The levels of each category beside its baseline, or all the columns of a sparse matrix."""
    if categories:
        groups = [slice(levels.start + 1, levels.stop) for levels in categories]
        return tuple((group, means[group].sum() * means[group.start - 1]) for group in groups)
    return ((slice(1, len(means)), objective.variance_of_row_sums),)
