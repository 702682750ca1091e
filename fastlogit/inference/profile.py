"""Profile-likelihood intervals: how far a coefficient can move, with the others refitted."""

import math
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.errors import ConvergenceError, InputError
from fastlogit.inference import distributions
from fastlogit.inference.refitting import training_again
from fastlogit.inference.tables import check_weight_kind, has_likelihood, row_names
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import normal_quantile
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import times_transposed
from fastlogit.solver.firth import FirthObjective
from fastlogit.solver.newton import iterations, last
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import MAX_HESSIAN_SIZE
from fastlogit.solver.steps.direct import DirectSteps
from fastlogit.solver.stopping import Goal
from fastlogit.table import Table
from fastlogit.terms.spec import INTERCEPT

_STARTS, _FARTHEST = 32, 12  # of the search for other peaks; the farthest, in standard errors
_LEAST_LOSS_BY_PARAMETER = 5
_MOST_REFITS = 300  # for one end


def profile_intervals(model: Record, X: Any, y: Any, level: float, data: dict[str, Any]) -> Table:
    quantile, spec, scores = normal_quantile(level), model.spec, model.estimated_scores
    if model.strata is not None:
        raise InputError("Profile intervals do not take a model with strata. Use those of coefficients().")
    if model.ordinal:
        raise InputError("An ordinal model has no profile intervals. Use those of coefficients().")
    check_weight_kind(model, "Profiling")
    if not has_likelihood(model) or model.n_parameters > MAX_HESSIAN_SIZE:
        raise InputError(
            f"Profile intervals need an unpenalised fit of at most {MAX_HESSIAN_SIZE:,} coefficients, "
            "without bounds, clusters, sampling weights or class weights."
            + " Use the intervals of coefficients()."
            * (model.errors is not None)
        )
    entries = np.arange(model.centred_coef.size).reshape(-1, spec.size)[scores][:, spec.fitted].ravel()
    fitted = np.tile(~np.isin(model.terms, model.aliased), len(scores))
    learned = np.tile(distributions.follows_outcome(model), len(scores))
    wanted = fitted & ~learned
    # Where few rows are in doubt, Firth's term can outweigh them and give the likelihood several peaks.
    many_peaks = (
        model.method == "Firth" and -model.log_likelihood < _LEAST_LOSS_BY_PARAMETER * model.n_parameters
    )
    ends = np.full((len(entries), 2), np.nan)
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        training = training_again(model, X, y, data, cleanup)
        # The intercept is to be held on the user's scale, so its profile runs on uncentred columns.
        for uncentred in (False, True)[: 1 + spec.intercept]:
            coef = model.centred_coef.copy()
            if uncentred:
                coef[:, INTERCEPT] = model.intercept
                training = training.with_spec(replace(spec, centre=0 * spec.centre))
            objective = Objective(training.source, training.family)
            objective = FirthObjective(objective, entries[fitted]) if model.method == "Firth" else objective
            profile = _Profile(objective, entries[fitted], coef.ravel(), many_peaks)
            for row in np.flatnonzero(
                wanted & ((np.tile(spec.fitted, len(scores)) == INTERCEPT) == uncentred)
            ):
                ends[row] = [profile.end(entries[row], side * quantile) for side in (-1, 1)]
    columns = {"coef": model.by_term[scores].ravel(), "ci_low": ends[:, 0], "ci_high": ends[:, 1]}
    if learned.any():
        columns["note"] = np.where(learned, distributions.CHOSEN_WITH_OUTCOME, "").astype(object)
    return Table(row_names(model, model.terms, scores) | columns)


class _Profile:
    def __init__(self, objective: Objective, free: Array, coef: Array, many_peaks: bool) -> None:
        self._objective, self._free, self._many_peaks = objective, free, many_peaks
        self._best, self._hessian = objective.at(coef), objective.hessian_at(coef).on(free)

    def end(self, entry: int, z: float) -> float:
        """Where the root of the rise in deviance, which is nearly linear, is |z|; on the side of z."""
        path = self._hessian.solve(np.eye(1, len(self._best.coef), entry)[0])
        se, point = math.sqrt(path[entry]), self._best
        inside, outside, distance, reached = 0.0, math.inf, abs(z), 0.0
        for _ in range(_MOST_REFITS):
            start = point.coef + math.copysign(1, z) * (distance - reached) * path / se
            if (refitted := self._refit(start, entry)) is None:
                if abs(distance - reached) < 1e-3 * distance:
                    break
                distance = (distance + reached) / 2
                continue
            point, reached = refitted, distance
            root = math.sqrt(max(2 * (point.loss - self._best.loss), 1e-300))
            inside, outside = (distance, outside) if root < abs(z) else (inside, distance)
            distance += (abs(z) - root) * root / max(abs(point.gradient[entry]) * se, 1e-300)
            if abs(distance - reached) < 1e-6 * distance or outside - inside < 1e-9 * distance:
                if (rival := self._higher_peak(point, entry)) is None:
                    return self._best.coef[entry] + math.copysign(distance, z) * se
                point, distance, outside = rival, reached, math.inf
            elif not inside < distance < min(outside, 4 * reached):
                distance = min((inside + outside) / 2, 4 * reached)
        raise ConvergenceError("A profile interval has no end in reach. Use the intervals of coefficients().")

    def _higher_peak(self, point: Point, held: int) -> Point | None:
        """From starts that are scattered around `point`."""
        if not self._many_peaks or len(self._free) == 1:
            return None
        root, _ = self._objective.hessian_at(point.coef).on(self._free[self._free != held]).covariance_roots()
        draws = np.random.default_rng(0).standard_normal((_STARTS, root.shape[1]))
        for move in times_transposed(draws * np.geomspace(1, _FARTHEST, _STARTS)[:, None], root):
            rival = self._refit(point.coef + move, held)
            if rival is not None and rival.loss < point.loss - 1e-6:
                return rival
        return None

    def _refit(self, start: Array, held: int) -> Point | None:
        objective, goal = self._objective, Goal(1e-7, 1.0, 200)
        penalty = Penalty(self._free[self._free != held], np.zeros(len(start)))
        steps = DirectSteps(objective, penalty, goal)
        if not math.isfinite((point := objective.at(start, mode=steps.mode())).loss):
            return None
        end = last(iterations(steps, point))
        return end.point if end.converged else None
