"""Plain gradient descent, as it is taught, on the same kernels as `fit`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.source import Source
from fastlogit.errors import ConvergenceError, InputError
from fastlogit.fitting.fitter import open_fitter
from fastlogit.fitting.penalties import variances
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import take
from fastlogit.inputs.options import as_count, as_number, choice
from fastlogit.model.fitted import Model
from fastlogit.progress import progress_bar
from fastlogit.rows.parts import InMemory
from fastlogit.solver.checks.collinearity import Basis
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.problem import Problem, Solution, Status
from fastlogit.solver.routes import is_near_optimum
from fastlogit.training.training import Training

_CONVERGED = 0.01  # standard errors from the optimum
_ROUNDING = 1e-9  # of the loss
_LATE_RISE, _RISE_IN_BATCHES = 1e-6, 0.5  # of the loss, beyond which it has not settled


def gradient_descent(
    X: Any,
    y: Any = None,
    *,
    learning_rate: float = 0.1,
    steps: int = 1000,
    init: str = "zeros",
    seed: int | None = None,
    batch_size: int | None = None,
    alpha: float = 0.0,
    progress: bool = False,
    **data: Any,
) -> Model:
    """Step against the gradient of the mean log loss, on columns scaled to a standard deviation of 1.

    `history` has the mean loss, with any penalty, at the start and after each step; with `batch_size`,
    that of each step's batch and last of all the rows. `converged` says whether the end is within 0.01 of a
    standard error of the optimum. `alpha` is a ridge penalty, and `data` takes the arguments of `fit`
    that describe the rows, such as `sample_weight` and `pos_label`.
    """
    rate, steps = as_number(learning_rate, "learning_rate", 1e-300, 1e300), as_count(steps, "steps")
    random = np.random.default_rng(None if seed is None else as_count(seed, "seed", 0))
    if data.get("ordinal"):
        raise InputError("gradient_descent has no ordinal model. Use fit(..., ordinal=True).")
    options: Any = data
    with (
        open_fitter(X, y, options, penalised=True, covariance=None) as fitter,
        progress_bar(progress, "Descent", "steps", steps) as advance,
    ):
        problem = fitter.problem(alpha)
        scaling = _Scaling(problem, fitter.training.spec.intercept)
        coef: Array = np.zeros(problem.start.shape)
        if choice(init, "init", ("zeros", "random")) == "random":
            noise = random.standard_normal(coef.shape) * scaling.sd
            coef = scaling.step(coef, noise, 1 / np.sqrt(coef.shape[1]), 0)
        batches = None
        if batch_size is not None:
            batches = _batches(fitter.training, as_count(batch_size, "batch_size"), random)
        history, start = np.empty(steps + 1), coef
        for step in range(steps):
            point = (problem.objective if batches is None else next(batches)).at(coef.ravel())
            history[step] = scaling.mean_loss(point)
            mean_gradient = point.gradient.reshape(coef.shape) / scaling.weight
            coef = scaling.step(coef, mean_gradient, rate, problem.penalty.ridge)
            advance(1)
        point = problem.objective.at(coef.ravel())
        history[-1] = scaling.mean_loss(point)
        first = history[0] if batches is None else scaling.mean_loss(problem.objective.at(start.ravel()))
        if _diverged(history, first, steady=batches is None):
            raise ConvergenceError(
                f"Gradient descent diverges at learning_rate={rate:g}: the loss does not settle. "
                f"Try a lower rate, such as {rate / 10:g}, or use fit."
            )
        # With every row on its right side there is no optimum, though the gradient may underflow to zero.
        separated = point.worst_margin < 0 and not alpha
        solution = Solution(Status.OK, coef, Basis.plain(coef.shape[1]), point.loss)
        return fitter.model(
            alpha,
            solution,
            method="gradient descent",
            history=history,
            converged=not separated and bool(is_near_optimum(problem, point.coef, _CONVERGED)),
            covariance_note="gradient descent does not estimate them",
        )


class _Scaling:
    """Steps as if each column were centred and scaled, while the coefficients stay on their own scale."""

    def __init__(self, problem: Problem, intercept: bool) -> None:
        sums, squares = problem.objective.moments()
        self.weight, self._means = sums[0], sums / sums[0] * intercept
        self._means[0] = 0
        self.sd = np.sqrt(variances(sums, squares, centred=intercept))
        self._ridge = np.tile(problem.penalty.ridge, len(problem.start))
        self._free = np.zeros(problem.start.size)
        self._free[problem.full_penalty(pinned=False).free] = 1
        self._free = self._free.reshape(problem.start.shape) / self.sd**2

    def mean_loss(self, point: Point) -> float:
        """With the penalty, so that it falls at every step of a stable rate."""
        return float(point.loss + np.sum(self._ridge * point.coef**2) / 2) / self.weight

    def step(self, coef: Array, gradient: Array, rate: float, ridge: Array | float) -> Array:
        """The ridge is applied after the step, by division, which is stable at any rate."""
        rates = rate * self._free
        moved = coef - rates * (gradient - self._means * gradient[:, :1])
        moved /= 1 + rates * ridge / self.weight
        moved[:, 0] -= np.einsum("kj,j->k", moved - coef, self._means)
        return moved


def _batches(training: Training, size: int, random: np.random.Generator) -> Iterator[Objective]:
    """Estimates of the loss from batches of the rows, which are shuffled anew for each round."""
    source = training.source
    if not training.batches.held:
        raise InputError("batch_size needs X in memory. Leave it out, or load the data first.")
    (whole,) = training.rows.parts.held
    used = np.arange(len(whole.y)) if whole.weight is None else np.flatnonzero(whole.weight > 0)
    size = min(size, len(used))
    while True:
        for rows in random.permutation(used)[: len(used) - len(used) % size].reshape(-1, size):
            design = training.spec.design(whole.columns.take(rows))
            block = Block(design, whole.y[rows], take(whole.weight, rows), take(whole.offset, rows))
            part = Source(InMemory(block), source.shape._replace(rows=size), source.stages)
            yield Objective(part, training.family, scale=len(used) / size)


def _diverged(history: Array, first: float, steady: bool) -> bool:
    """A logistic loss grows only linearly, so too high a rate shows as swings, not as overflow."""
    if not steady:
        return not history[-1] <= (1 + _RISE_IN_BATCHES) * first
    late = history[-max(2, len(history) // 10) :]
    return not (history[-1] <= first * (1 + _ROUNDING) and (late[1:] <= late[:-1] * (1 + _LATE_RISE)).all())
