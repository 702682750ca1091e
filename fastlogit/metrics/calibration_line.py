"""The calibration slope and intercept: the logistic regression of y on logit(p)."""

import math

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import design_of
from fastlogit.design.source import Source
from fastlogit.errors import ConvergenceError
from fastlogit.families import family_for
from fastlogit.kernels import elementwise
from fastlogit.kernels.metrics import calibration as kernels
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import over_spans
from fastlogit.metrics.inputs import Rows, unit_scale
from fastlogit.solver.newton import last
from fastlogit.solver.objective import Objective
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import Problem
from fastlogit.solver.routes import descend
from fastlogit.solver.stopping import Goal, default_tolerance

_MAX_STEPS = 1000


def calibration_line(rows: Rows) -> tuple[float, float]:
    """The slope and intercept, for y of exactly 0 and 1. Both are NaN if the classes do not overlap."""
    n, weights = len(rows.y), rows.weights
    if weights is not None:  # to a mean near 1, so that their unit does not change when the fit stops
        weights = np.multiply(weights, unit_scale(float(weights.max())), dtype=np.float64)
        weights *= unit_scale(float(weights.mean()))
    logits = np.empty(n)
    columns = describe(rows.y), describe(logits), describe(weights)

    def prepare(start: int, stop: int) -> list[tuple[float, ...]]:
        elementwise.logit(describe(rows.values[start:stop]), logits[start:stop])
        return [kernels.class_extent(*columns, label, start, stop) for label in (0.0, 1.0)]

    totals, moments, lows, highs = np.transpose(over_spans(prepare, n))
    if lows.min(axis=1).max() >= highs.max(axis=1).min():
        return math.nan, math.nan
    negatives, positives = totals.sum(axis=1).tolist()
    total = negatives + positives
    centre = float(moments.sum() / total)
    if weights is not None or total < n:  # rows with p of 0 or 1 have no logit, and take no part
        certain = np.isinf(logits)
        logits[certain] = centre
        weights = ~certain if weights is None else np.where(certain, 0.0, weights)

    source = Source.of(Block(design_of(n, np.array([centre]), numbers=[logits]), rows.y, weights))
    problem = Problem(
        objective=Objective(source, family_for(2)),
        penalty=Penalty(free=np.arange(2), ridge=np.zeros(2)),
        goal=Goal(
            default_tolerance(source.shape, 1, needs_hessian=True),
            min(1.0, total / n),
            _MAX_STEPS,
            class_totals=np.array([negatives, positives]),
        ),
        start=np.array([[math.log(positives) - math.log(negatives), 0.0]]),
        baseline=None,
        rarest_share=max(min(negatives, positives) / total, 1e-30),
        centre=np.array([0.0, centre]),
        precision=np.zeros(2),
        categories=[],
        one_signed=True,
    )
    with np.errstate(all="ignore"):
        outcome = last(descend(problem))  # the overlap has ruled out separation and collinearity
    if not outcome.converged:
        raise ConvergenceError(
            "The calibration slope did not settle. Check p and the weights for extreme values."
        )
    level, slope = outcome.coef.tolist()
    return slope, level - slope * centre
