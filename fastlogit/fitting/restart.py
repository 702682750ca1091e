"""Beginning from an earlier model. It only saves time: anything but a plain optimum is found afresh."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.fitting.fitter import Fitter
from fastlogit.inputs.arrays import Array
from fastlogit.model.fitted import Model
from fastlogit.solver.problem import Problem, Solution, Status
from fastlogit.solver.solve import solve
from fastlogit.terms.carrying import carried_over
from fastlogit.terms.spec import INTERCEPT
from fastlogit.training.training import Training

_MOST_STEPS = 50  # a start that needs more was not near
_FARTHEST = 100  # in log-odds, from the usual start


def check_start(start: Any) -> None:
    if start is not None and not isinstance(start, Model):
        raise InputError(
            f"start must be a model from fit or load, not {type(start).__name__}. "
            "For a scikit-learn estimator of fastlogit's, pass its model_."
        )


def solve_from(fitter: Fitter, alpha: float, start: Model | None) -> Solution:
    """Firth's objective may have several optima, so it always begins in the same place."""
    if start is None or fitter.firth:
        return fitter.solve(alpha)
    return _restart(start, fitter.training, fitter.problem(alpha)) or fitter.solve(alpha)


def _restart(model: Model, training: Training, problem: Problem) -> Solution | None:
    """None if the start is of no use, or if the fit meets collinearity, separation or any other trouble."""
    coef = _by_score(model, training, problem)
    if coef is None:
        return None
    start, free = problem.start.copy(), problem.penalty.free
    start[:, free] = problem.penalty.within_bounds(coef)[:, free]
    if problem.baseline is not None:
        start[problem.baseline] = problem.start[problem.baseline]
    if not _is_usable(training, problem, start):
        return None
    resumed = replace(problem, start=start, resumed=True)
    solution = solve(resumed.with_goal(max_steps=min(problem.goal.max_steps, _MOST_STEPS)))
    return solution if solution.status is Status.OK and not solution.basis.aliased else None


def _by_score(model: Model, training: Training, problem: Problem) -> Array | None:
    """The model's coefficients on the new columns and classes. None unless two classes are shared."""
    old = carried_over(model.centred_coef, model.spec, training.spec)
    if model.pos_label is not None:
        old = np.array([old[0] * (label == model.pos_label) for label in model.labels])
    shared = [k for k, label in enumerate(training.classes) if label in model.labels]
    if len(shared) < 2 or len(old) != len(model.labels):
        return None
    known = old[[model.labels.index(training.classes[k]) for k in shared]]
    if training.positive is not None:
        return known[[training.positive]] - known[1 - training.positive]
    if len(problem.start) != len(training.classes):
        return None
    # A new class is like the average one, but for its share of the rows.
    coef = np.tile(known.mean(axis=0), (len(training.classes), 1))
    coef[:, INTERCEPT] += problem.start[:, INTERCEPT] - problem.start[shared, INTERCEPT].mean()
    coef[shared] = known
    if problem.baseline is not None:
        return coef - coef[problem.baseline]
    # A penalty wants the classes about zero: a ridge their mean, and a lasso their median.
    return coef - (np.mean if problem.penalty.limits is None else np.median)(coef, axis=0)


def _is_usable(training: Training, problem: Problem, start: Array) -> bool:
    """A model for other units or another outcome would be a long way round.

    A sample shows that. But without a penalty every row is looked at: one that is far enough out has no
    slope or curvature left, and would hide a separation.
    """
    objective, own, given = problem.objective, problem.start.ravel(), start.ravel()
    may_separate = problem.penalty.free_unpenalised().any()
    stride = 1 if may_separate else max(1, objective.shape.rows // problem.sample_rows())
    sample = objective.sampled(stride) if objective.source.in_memory else objective.leading(stride)
    point = sample.at(given, given - own)
    if stride == 1 and not training.survey.has_offset:  # known without a pass
        to_beat = -training.family.null_log_likelihood(training.class_totals, training.spec.intercept)
    else:
        to_beat = sample.at(own).loss
    extra_penalty = problem.full_penalty(pinned=False).change(own, given, given - own)
    return point.loss + extra_penalty < to_beat and (not may_separate or point.max_change < _FARTHEST)
