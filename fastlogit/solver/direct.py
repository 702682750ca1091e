"""Steps from a Hessian that is held as a matrix.

Where the Hessian is dear it comes from a sample of the rows and serves for several steps. That only
sets the pace. The sampled rows' curvature is part of the whole, and a row's curvature falls by at
most e^Δ when its log-odds move by Δ. So the true Hessian is at least the held one divided by
`step · e^drift`, and the distance to the optimum is judged by that bound.
"""

import math
from typing import NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.data.source import Shape
from fastlogit.kernels import algebra
from fastlogit.kernels.algebra import dot
from fastlogit.kernels.passes import GRADIENT, HESSIAN
from fastlogit.solver.active_set import minimise_within_limits
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.newton import Goal, Step
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty

_CHEAP = 2.5  # passes: a Hessian that costs no more is simply added to the gradient's pass
_CHEAP_IF_WHOLE = 8  # likewise where a sample would not do
_NO_DRIFT = 1e-7


class Curvature(NamedTuple):
    matrix: Array
    step: int  # from each `step`-th run of rows
    drift: float = 0.0  # the most that any row's log-odds have changed since
    corrected: Array | None = None  # by BFGS, for steps under limits, which need a whole matrix


def hessian_plan(shape: Shape, sample_rows: int, with_factor: bool = True) -> tuple[int, float]:
    """The row step for Hessians, and what one then costs, in passes."""
    one_pass = shape.rows * shape.row_cost() + 100_000
    cost = shape.rows * shape.gram_cost() / one_pass
    # A sample would miss the rare levels of a category.
    whole = cost <= (_CHEAP_IF_WHOLE if shape.scattered else _CHEAP)
    step = 1 if whole else max(1, min(int(cost / 0.6), shape.rows // sample_rows))
    return step, cost / step + with_factor * (shape.outputs * shape.size) ** 3 / 15 / one_pass


def _corrected(matrix: Array, move: Array, turn: Array) -> Array:
    """The nearest matrix, in the sense of BFGS, that takes `move` to `turn`."""
    expected = np.empty(len(move))
    algebra.times(matrix, move, expected)
    if not min(dot(move, turn), dot(move, expected)) > 0:
        return matrix
    return (
        matrix + np.outer(turn, turn / dot(move, turn)) - np.outer(expected, expected / dot(move, expected))
    )


class DirectSteps:
    def __init__(
        self,
        objective: Objective,
        penalty: Penalty,
        goal: Goal,
        sample_rows: int,
        inherited: Curvature | None = None,
    ) -> None:
        self._objective, self._penalty, self._goal = objective, penalty, goal
        # Under limits every step takes a factor of its own, so a new Hessian adds none.
        self._row_step, self._cost = hessian_plan(objective.shape, sample_rows, penalty.limits is None)
        self._loose = penalty.loose()
        self.curvature = inherited
        self._factor: Cholesky | None = None
        self._secants: list[tuple[Array, Array, float]] = []
        self.anchor: Array | None = None  # where the curvature was taken, if by these steps
        self._age = 0  # steps on the present curvature
        self._last_length = math.inf
        # Whether the last step rested on all the rows, and whether the next may do without a new Hessian.
        self._last_was_whole = self._near = inherited is not None and inherited.step == 1

    @property
    def factor(self) -> Cholesky:
        if self._factor is None:
            assert self.curvature is not None
            self._factor = Cholesky(self.curvature.matrix, self._penalty.free, self._penalty.ridge)
        return self._factor

    def least_loose_pivot(self) -> float:
        """How far the unrestrained columns are from being collinear, from 0 to 1."""
        assert self.curvature is not None
        same = len(self._loose) == len(self._penalty.free)
        return (self.factor if same else Cholesky(self.curvature.matrix, self._loose)).pivots.min(initial=1.0)

    def mode(self) -> int:
        return (
            HESSIAN if self._row_step == 1 and self._cost <= _CHEAP_IF_WHOLE and not self._near else GRADIENT
        )

    def propose(self, point: Point) -> Step:
        if point.curvature.ndim == 2:
            self._adopt(point, 1)
        elif self.curvature is None:
            self._refresh(point)
        slope = point.gradient + self._penalty.ridge * point.coef
        target, length = self._solve(point.coef, slope)
        if self._needs_refresh(length):
            self._refresh(point)
            target, length = self._solve(point.coef, slope)
        assert self.curvature is not None
        whole, fresh = self.curvature.step == 1, self.curvature.drift <= _NO_DRIFT
        distance, after = self._bound(length), self._bound_after(length, point.reach)
        if not fresh and min(distance, after) > self._goal.tolerance:
            if self._secants:
                target = point.coef - self._solve_with_secants(slope)
            elif self.curvature.corrected is not None:
                target, _ = minimise_within_limits(self.curvature.corrected, self._penalty, point.coef, slope)
        elif self._last_length == math.inf and distance > 1:
            target = self._stretched(point.coef, target, length)
        final = not self._goal.exact or (whole and fresh and self._last_was_whole)
        self._last_length, self._last_was_whole = length, whole
        close = 1e-2 * point.loss / self._goal.unit if self._goal.rough else self._goal.tolerance**2
        self._near = whole and length * length < close and (not self._goal.exact or length < 1e-7)
        return Step(target, distance, after, whole and fresh, final)

    def moved(self, start: Point, end: Point, fraction: float) -> None:
        assert self.curvature is not None
        matrix, step, drift, corrected = self.curvature
        self._age += 1
        if fraction < 1 and step == self._row_step > 1 and self._age == 1 and start.reach < 2:
            self._use_more_rows()
        if fraction < 1 or end.curvature.ndim == 2:
            self.curvature = None
            return
        move, turn = end.coef - start.coef, end.gradient - start.gradient
        if self._penalty.limits is None:
            turn += self._penalty.ridge * move
            if (product := dot(move, turn)) > 0:
                self._secants.append((move, turn, product))
        elif end.reach > 1e-5:  # a shorter step shows more rounding than curvature
            corrected = _corrected(matrix if corrected is None else corrected, move, turn)
        self.curvature = Curvature(matrix, step, drift + end.reach, corrected)

    def _stretched(self, start: Array, target: Array, length: float) -> Array:
        """From slopes of zero, Newton's step falls short by about 1 - R², as in discriminant analysis."""
        outputs = self._objective.shape.outputs
        if self._penalty.limits is not None or start.reshape(outputs, -1)[:, 1:].any():
            return target
        explained = length * length * self._goal.unit / (self._goal.weight * max(1, outputs - 1))
        return start + (target - start) / max(1 - explained, 0.5)

    def _bound(self, length: float) -> float:
        assert self.curvature is not None
        return length * math.sqrt(self.curvature.step * math.exp(min(self.curvature.drift, 200.0)))

    def _bound_after(self, length: float, last_reach: float) -> float:
        """A step on all the rows' curvature errs only by what that has changed, along this step too."""
        assert self.curvature is not None
        if (
            self.curvature.step > 1
            or not len(self._penalty.free)
            or not last_reach < 1
            or not 0 < self._last_length < math.inf
        ):
            return math.inf
        # This step's reach is not measured yet: take ten times what the last one suggests.
        change = self.curvature.drift + last_reach * min(1.0, 10 * length / self._last_length)
        distance = self._bound(length)
        after = distance * math.expm1(min(change, 1.0))
        spoils_covariance = self._goal.exact and change > max(self._goal.tolerance, 1e-8)
        if spoils_covariance or change >= 0.6 or after > self._goal.tolerance:
            return distance if self.curvature.drift <= _NO_DRIFT else math.inf
        # The step must also have been solved for accurately.
        accurate = self._goal.rough if self._penalty.limits is not None else self.factor.pivots.min() > 1e-10
        return after if accurate else distance

    def _needs_refresh(self, length: float) -> bool:
        assert self.curvature is not None
        _, step, drift, _ = self.curvature
        arrived = self._bound(length) <= self._goal.tolerance
        if self._goal.exact and (arrived or (step > 1 and self.least_loose_pivot() < 1e-10)):
            self._row_step = 1
            return step > 1 or drift > _NO_DRIFT
        if arrived or self._age == 0 or (step == 1 and drift <= _NO_DRIFT):
            return False
        rate = length / self._last_length if self._last_length else 1.0
        if rate > 0.5 and drift < 1 and step == self._row_step > 1:
            self._use_more_rows()  # the curvature is recent, so the sample is at fault
            return True
        if step > 2 * self._row_step + 1 or (drift > 3 and length < self._goal.tolerance):
            return True
        steps_left = math.log(self._bound(length) / self._goal.tolerance) / -math.log(
            min(rate, 0.99) + 1e-300
        )
        return (rate > 0.2 or drift > 2.5) and min(steps_left - 2, 3 * self._age) > min(self._cost, 30)

    def _use_more_rows(self) -> None:
        finer = max(1, self._row_step // 16)
        self._row_step, self._cost = finer, self._cost * self._row_step / finer

    def _refresh(self, point: Point) -> None:
        sample = self._objective.sampled(self._row_step)
        self._adopt(sample.at(point.coef, mode=HESSIAN), self._row_step)

    def _adopt(self, point: Point, step: int) -> None:
        self.curvature, self.anchor = Curvature(point.curvature, step), point.coef
        self._factor, self._secants, self._age = None, [], 0

    def _solve(self, coef: Array, slope: Array) -> tuple[Array, float]:
        """The minimum of the quadratic model, and the way there in standard errors."""
        if self._penalty.limits is None:
            direction = self.factor.solve(slope)
            target, energy = coef - direction, dot(direction, slope)
        else:
            assert self.curvature is not None
            target, energy = minimise_within_limits(self.curvature.matrix, self._penalty, coef, slope)
        return target, math.sqrt(abs(energy) / self._goal.unit)

    def _solve_with_secants(self, slope: Array) -> Array:
        """The factor's solution, corrected by what the steps so far showed of the curvature (BFGS)."""
        shares = []
        for move, turn, product in reversed(self._secants):
            shares.append(dot(move, slope) / product)
            slope = slope - shares[-1] * turn
        direction = self.factor.solve(slope)
        for move, turn, product in self._secants:
            direction += (shares.pop() - dot(turn, direction) / product) * move
        return direction
