"""Profile-likelihood intervals: how far a coefficient can move, with the others refitted."""

import math
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.options import normal_quantile
from fastlogit.data.training import prepare
from fastlogit.errors import ConvergenceError, InputError
from fastlogit.kernels.passes import HESSIAN
from fastlogit.model.inference import has_likelihood, row_names
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.direct import DirectSteps
from fastlogit.solver.firth import FirthObjective
from fastlogit.solver.newton import Goal, minimise
from fastlogit.solver.objective import NotFinite, Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import MAX_HESSIAN_SIZE
from fastlogit.table import Table


def profile_intervals(model: Record, X: Any, y: Any, level: float, data: dict[str, Any]) -> Table:
    quantile, encoding, scores = normal_quantile(level), model.encoding, model.estimated_scores
    if not has_likelihood(model) or model.n_parameters > MAX_HESSIAN_SIZE:
        raise InputError(
            f"Profile intervals need an unpenalised fit of at most {MAX_HESSIAN_SIZE:,} coefficients, "
            "without bounds, clusters, sampling weights or class weights. "
            "Use the intervals of coefficients()."
        )
    entries = (np.array(scores)[:, None] * encoding.size + encoding.term_places).ravel()
    fitted = np.tile(~np.isin(model.terms, model.aliased), len(scores))
    options: Any = {
        "features": encoding.names,
        "categorical": list(encoding.levels),
        "offset": model.offset_column,
    }
    options |= {"pos_label": model.pos_label, "missing": "drop" if model.n_dropped else "error", **data}
    ends = np.full((len(entries), 2), np.nan)
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        # The intercept is to be held on the user's scale, so its profile runs on uncentred columns.
        for uncentred in {False, encoding.intercept}:
            coef, like = model.centred_coef.copy(), encoding
            if uncentred:
                coef[:, 0], like = model.intercept, replace(encoding, centre=0 * encoding.centre)
            training = prepare(X, y, options, cleanup, like=like)
            objective = Objective(training.source)
            try:
                same = training.classes == list(model.labels) and training.survey.width == encoding.width
                same = same and math.isclose(
                    objective.at(coef.ravel()).loss, -model.log_likelihood, rel_tol=1e-6
                )
            except NotFinite:
                raise training.not_finite_error() from None
            if not same:
                raise InputError(
                    "This is not the data that the model was fitted on. Pass the same X and y, and the same "
                    "sample_weight= and offset=."
                )
            objective = FirthObjective(objective, entries[fitted]) if model.method == "Firth" else objective
            profile = _Profile(objective, entries[fitted], coef.ravel())
            for row in np.flatnonzero(fitted & ((entries % encoding.size == 0) == uncentred)):
                ends[row] = [profile.end(entries[row], side * quantile) for side in (-1, 1)]
    columns = {"coef": model.by_term[scores].ravel(), "ci_low": ends[:, 0], "ci_high": ends[:, 1]}
    return Table(row_names(model, model.terms, scores) | columns)


class _Profile:
    def __init__(self, objective: Objective, free: Array, coef: Array) -> None:
        self._objective, self._free = objective, free
        self._best = objective.at(coef, mode=HESSIAN)
        self._factor = Cholesky(self._best.curvature, free)

    def end(self, entry: int, z: float) -> float:
        """Where the root of the rise in deviance, which is nearly linear, is |z|; on the side of z."""
        path = self._factor.solve(np.eye(1, len(self._best.coef), entry)[0])
        se, point = math.sqrt(path[entry]), self._best
        inside, outside, distance, reached = 0.0, math.inf, abs(z), 0.0
        for _ in range(100):
            point = self._refit(point.coef + math.copysign(1, z) * (distance - reached) * path / se, entry)
            root, reached = math.sqrt(max(2 * (point.loss - self._best.loss), 1e-300)), distance
            inside, outside = (distance, outside) if root < abs(z) else (inside, distance)
            distance += (abs(z) - root) * root / max(abs(point.gradient[entry]) * se, 1e-300)
            if abs(distance - reached) < 1e-6 * distance or outside - inside < 1e-9 * distance:
                return self._best.coef[entry] + math.copysign(distance, z) * se
            if not inside < distance < min(outside, 4 * reached):
                distance = min((inside + outside) / 2, 4 * reached)
        raise ConvergenceError("A profile interval has no end in reach. Use the intervals of coefficients().")

    def _refit(self, start: Array, held: int) -> Point:
        penalty, goal = Penalty(self._free[self._free != held], np.zeros(len(start))), Goal(1e-7, 1.0, 200)
        steps = DirectSteps(self._objective, penalty, goal, self._objective.shape.rows)
        outcome = minimise(
            self._objective, penalty, steps, self._objective.at(start, mode=steps.mode()), goal
        )
        if not outcome.converged:
            raise ConvergenceError(
                "A refit for a profile interval failed. Use the intervals of coefficients()."
            )
        return outcome.point
