"""What one read of the rows shows of the Hessian at every point, beyond its diagonal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.design import gram_cost
from fastlogit.kernels.algebra import dot
from fastlogit.solver.cholesky import Cholesky, times, times_transposed
from fastlogit.solver.objective import Objective, gram_times, weighted_gram
from fastlogit.solver.penalty import Penalty

_DEAREST_GRAM = 10  # passes
# Each class weighs the rows differently, so its flat directions are only near those of the correlations.
_LEAST_EIGENVALUE = 0.02
_PROBES, _WIDEST_PROBED = 18, 30_000
_ALIKE = 10  # the ratio up to which two columns' variances count as equal


class Structure(NamedTuple):
    symmetric: bool = False  # the classes may all shift together, which only the ridge resists
    decorrelate: Callable[[Array], Array] | None = None  # solves with the columns' correlations, roughly
    level: bool = False  # the diagonal is better `levelled`
    # Columns whose sum hardly varies between rows, so that the intercept can undo a shift of them all.
    # Each group comes with the variance of that sum.
    groups: tuple[tuple[slice, float], ...] = ()


def find_structure(objective: Objective, penalty: Penalty, categories: list[range]) -> Structure:
    """Under limits the entries in use keep changing, and it does not pay."""
    rows, size, numeric, scattered, outputs = shape = objective.shape
    if penalty.limits is not None or not len(penalty.free):
        return Structure()
    columns = penalty.free[penalty.free // size == penalty.free[0] // size] % size
    symmetric = outputs > 1 and len(penalty.free) == outputs * len(columns)
    sums, squares = objective.moments()
    means, ridge = sums / sums[0] * (columns[0] == 0), penalty.ridge[:size] * outputs
    diagonal = np.maximum(squares - means * sums, 1e-12 * squares) + ridge + 1e-200
    cost = rows * gram_cost(numeric, scattered, 1) + size**3 / 15 + 30 * outputs * size**2
    if outputs > 1 and cost <= _DEAREST_GRAM * rows * shape.row_cost():
        return Structure(symmetric, _correlations(objective, columns, means, diagonal))
    if not scattered:
        level = rows < 1.5 * size and np.mean(levelled(diagonal) == np.median(diagonal)) > 0.9
        if size > _WIDEST_PROBED and rows < 150 * _PROBES:  # the probes would take too much memory
            return Structure(symmetric, None, bool(level))
        factors = _common_factors(objective, columns, means, levelled(diagonal) if level else diagonal)
        return Structure(symmetric, factors, bool(level))
    return Structure(symmetric, groups=_groups(objective, categories, means) if columns[0] == 0 else ())


def levelled(diagonal: Array) -> Array:
    """With the differences between columns of like variance evened out, which suits more columns than rows.

    Unscaled steps stay in the span of the rows. Scaled ones stray into directions that only the ridge bends.
    """
    level = np.clip(np.median(diagonal), diagonal / _ALIKE, diagonal * _ALIKE)
    level[..., 0] = diagonal[..., 0]
    return level


def _correlations(
    objective: Objective, columns: Array, means: Array, diagonal: Array
) -> Callable[[Array], Array]:
    gram, spread = weighted_gram(objective.source, objective.counter), np.sqrt(diagonal)
    correlations = np.clip((gram - np.outer(means, gram[0])) / spread / spread[:, None], -1, 1)
    correlations[0] = correlations[:, 0] = 0
    np.fill_diagonal(correlations, 1 + _LEAST_EIGENVALUE)
    return Cholesky(correlations, columns, floor=_LEAST_EIGENVALUE).solve


def _common_factors(
    objective: Objective, columns: Array, means: Array, diagonal: Array
) -> Callable[[Array], Array]:
    """The correlations as uncorrelated noise plus a few strong factors, which probes reveal (Nyström)."""
    scale = np.zeros(len(diagonal))
    scale[columns] = 1 / np.sqrt(diagonal[columns])
    scale[0] = 0
    probes = np.random.default_rng(0).standard_normal((_PROBES, len(scale)))
    probes -= probes.mean(axis=0)
    centred = probes * scale
    centred[:, 0] = -np.einsum("kj,j->k", centred, means)
    images = gram_times(objective, centred)[1:]  # the probes sum to zero, so one adds nothing
    images = (images - images[:, :1] * means) * scale
    noise = (1 + len(scale) / objective.shape.rows) / 2  # about the level of the other eigenvalues
    inner = times_transposed(images + noise * probes[1:], images)
    factor, across = Cholesky(inner, np.arange(len(inner)), floor=1e-9, drop=True), images.T.copy()
    return lambda row: row - times(across, factor.solve(times(images, row)))


def _groups(objective: Objective, categories: list[range], means: Array) -> tuple[tuple[slice, float], ...]:
    """The levels of each category beside its baseline, or all the columns of a sparse matrix."""
    if categories:
        groups = [slice(levels.start + 1, levels.stop) for levels in categories]
        return tuple((group, means[group].sum() * means[group.start - 1]) for group in groups)
    centred_sum = np.append(-means[1:].sum(), np.ones(len(means) - 1))
    variance = dot(centred_sum, gram_times(objective, centred_sum[None])[0]) / objective.moments()[0, 0]
    return ((slice(1, len(means)), variance),)
