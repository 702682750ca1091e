"""Fits along a sequence of penalties, each starting from the one before."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.fitting.failures import solved
from fastlogit.fitting.fitter import Fitter, open_fitter, split_options
from fastlogit.fitting.penalties import variation_of
from fastlogit.inputs.arrays import Array, as_numbers
from fastlogit.inputs.options import as_count
from fastlogit.model.fitted import Model
from fastlogit.progress import progress_bar
from fastlogit.solver.problem import Solution
from fastlogit.solver.solve import solve

_RIDGE_ABOVE, _RIDGE_BELOW = 10, 1e-2  # the ends of a grid, over the curvatures that they are set by
_DEPTH, _DEPTH_IF_WIDE, _MOST_DEPTH = 1e-4, 1e-2, 1e-12  # a lasso's last alpha over its first
_LEAST_SLOPE, _SMALL_SLOPE = 1e-6, 0.1  # in standard errors
_JUST_ABOVE = 1 + 1e-6


@dataclass(frozen=True, eq=False)
class Path:
    alphas: Array
    models: list[Model]

    @property
    def coefs(self) -> Array:
        """Each model's `coef`, stacked."""
        return np.array([model.coef for model in self.models])

    def __repr__(self) -> str:
        first, last = self.alphas[[0, -1]]
        return f"<fastlogit path: {len(self.alphas)} models, alpha {first:.4g} to {last:.4g}>"


def fit_path(
    X: Any,
    y: Any = None,
    *,
    alphas: Any = None,
    l1_ratio: float = 1.0,
    standardize: bool | None = None,
    n_alphas: int = 50,
    progress: bool = False,
    **options: Any,
) -> Path:
    """A model for each of `alphas`, in their order. `options` are those of `fit`.

    By default there are `n_alphas`, from the smallest that keeps every coefficient at zero downwards,
    and `standardize` is then true.
    """
    data, options = split_options(options, takes_ordinal=True)
    options["standardize"] = alphas is None if standardize is None else standardize
    with open_fitter(X, y, data, penalised=True, l1_ratio=l1_ratio, **options) as fitter:
        alphas, models = choose_alphas(fitter, alphas, n_alphas), {}
        with progress_bar(progress, "Path", "fits", len(alphas)) as advance:
            for index, solution in follow_path(fitter, alphas):
                models[index] = fitter.model(alphas[index], solution)
                advance(1)
    return Path(alphas, [models[index] for index in range(len(alphas))])


def follow_path(fitter: Fitter, alphas: Array) -> Iterator[tuple[int, Solution]]:
    """Each alpha's place and solution, from the largest alpha down."""
    solution = None
    for index in np.argsort(-alphas, kind="stable").tolist():
        solution = fitter.solve(alphas[index], solution)
        yield index, solution


def choose_alphas(fitter: Fitter, alphas: Any, count: int) -> Array:
    if alphas is None:
        return np.geomspace(*_useful_range(fitter), as_count(count, "n_alphas"))
    alphas = np.atleast_1d(as_numbers(alphas, "alphas")).astype(float)
    if alphas.ndim != 1 or not len(alphas) or not (np.isfinite(alphas) & (alphas >= 0)).all():
        raise InputError("alphas must be a list of finite numbers, each 0 or more.")
    return alphas


def _useful_range(fitter: Fitter) -> tuple[float, float]:
    """From where the penalty leaves nothing of the coefficients to where it hardly matters."""
    problem, factors, l1_ratio = fitter.problem(1.0), fitter.penalties.factors, fitter.penalties.l1_ratio
    free = problem.penalty.free
    penalised = free[factors[free] > 0]
    if not len(penalised):
        raise InputError("No column is penalised, so there is no alpha to choose. Use fit.")
    sums, squares = problem.objective.moments()
    scales = np.broadcast_to(fitter.penalties.scales, len(sums))[penalised]
    variation = variation_of(sums, squares, centred=0 in free)[penalised]
    varies = variation > 0
    variation /= scales**2
    curvature = (problem.rarest_share * (1 - problem.rarest_share) * variation / factors[penalised])[varies]
    if not len(curvature):
        return 1.0, _DEPTH
    width = len(penalised) / problem.objective.shape.rows
    if not l1_ratio:
        # The best ridge is near the curvature times the columns for each row.
        return _RIDGE_ABOVE * curvature.max(), _RIDGE_BELOW * min(
            width * np.median(curvature), curvature.min()
        )
    null = replace(problem, penalty=problem.penalty._replace(free=free[factors[free] == 0]))
    gradient = problem.objective.at(solved(solve(null)).coef.ravel()).gradient.reshape(problem.start.shape)
    slopes = (np.abs(gradient).max(axis=0)[penalised] / factors[penalised] / scales / l1_ratio)[varies]
    top = max(slopes.max(), _LEAST_SLOPE * np.sqrt(curvature.max())) * _JUST_ABOVE
    if width >= 1:
        return top, top * _DEPTH_IF_WIDE
    # On raw columns, those in small units come in only far below the first.
    return top, min(top * _DEPTH, max(_SMALL_SLOPE * np.sqrt(curvature.min()), top * _MOST_DEPTH))
