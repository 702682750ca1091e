"""Steps from a Hessian that is held as a matrix, which is renewed when that pays."""

import math

from fastlogit.data.arrays import Array
from fastlogit.kernels.algebra import dot
from fastlogit.kernels.passes import GRADIENT, HESSIAN
from fastlogit.solver.active_set import minimise_within_limits
from fastlogit.solver.cholesky import Cholesky
from fastlogit.solver.curvature import Curvature, Plan
from fastlogit.solver.newton import Goal, Step
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.secants import corrected, solve_corrected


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
        self._plan = Plan.of(objective.shape, sample_rows, with_factor=penalty.limits is None)
        self.curvature = inherited
        self.anchor: Array | None = None  # where the curvature was taken, if by these steps
        self._factor: Cholesky | None = None
        self._secants: list[tuple[Array, Array]] = []
        self._age = 0  # steps on the present curvature
        self._last_length = math.inf
        # Whether the last step rested on all the rows, and whether the next may do without a new Hessian.
        self._last_was_whole = self._near = inherited is not None and inherited.whole

    def mode(self) -> int:
        return HESSIAN if self._plan.in_every_pass and not self._near else GRADIENT

    def propose(self, point: Point) -> Step:
        goal, slope = self._goal, point.gradient + self._penalty.ridge * point.coef
        if point.curvature.ndim == 2:
            self._adopt(point, 1)
        held = self.curvature or self._renew(point)
        target, length = self._solve(held, point.coef, slope)
        if self._needs_renewal(held, length):
            held = self._renew(point)
            target, length = self._solve(held, point.coef, slope)
        distance, after = held.distance(length), self._distance_after(held, length, point.reach)
        if not held.fresh and min(distance, after) > goal.tolerance:
            if self._secants:
                target = point.coef - solve_corrected(self._factor_of(held), self._secants, slope)
            elif held.corrected is not None:
                target, _ = self._within_limits(held.corrected, point.coef, slope)
        elif self._last_length == math.inf and distance > 1:
            target = self._stretched(point.coef, target, length)
        exact = held.whole and held.fresh
        final = not goal.exact or (exact and self._last_was_whole)
        self._last_length, self._last_was_whole = length, held.whole
        close = 1e-2 * point.loss / goal.unit if goal.rough else goal.tolerance**2
        self._near = held.whole and length * length < close and (not goal.exact or length < 1e-7)
        return Step(target, distance, after, exact, final)

    def moved(self, start: Point, end: Point, fraction: float) -> None:
        assert self.curvature is not None
        matrix, step, drift, updated = self.curvature
        self._age += 1
        if fraction < 1 and step == self._plan.step > 1 and self._age == 1 and start.reach < 2:
            self._plan.use_more_rows()
        if fraction < 1 or end.curvature.ndim == 2:
            self.curvature = None
            return
        move, turn = end.coef - start.coef, end.gradient - start.gradient
        if self._penalty.limits is None:
            turn += self._penalty.ridge * move
            if dot(move, turn) > 0:
                self._secants.append((move, turn))
        elif end.reach > 1e-5:  # a shorter step shows more rounding than curvature
            updated = corrected(matrix if updated is None else updated, move, turn)
        self.curvature = Curvature(matrix, step, drift + end.reach, updated)

    def least_loose_pivot(self, held: Curvature) -> float:
        """How far the unrestrained columns are from being collinear, from 0 to 1."""
        same = len(loose := self._penalty.loose()) == len(self._penalty.free)
        return (self._factor_of(held) if same else Cholesky(held.matrix, loose)).pivots.min(initial=1.0)

    def _factor_of(self, held: Curvature) -> Cholesky:
        self._factor = self._factor or Cholesky(held.matrix, self._penalty.free, self._penalty.ridge)
        return self._factor

    def _solve(self, held: Curvature, coef: Array, slope: Array) -> tuple[Array, float]:
        """The minimum of the quadratic model, and the way there in standard errors."""
        if self._penalty.limits is None:
            direction = self._factor_of(held).solve(slope)
            target, energy = coef - direction, dot(direction, slope)
        else:
            target, energy = self._within_limits(held.matrix, coef, slope)
        return target, math.sqrt(abs(energy) / self._goal.unit)

    def _within_limits(self, matrix: Array, coef: Array, slope: Array) -> tuple[Array, float]:
        return minimise_within_limits(matrix, self._penalty, self._objective.shape.outputs, coef, slope)

    def _stretched(self, start: Array, target: Array, length: float) -> Array:
        """From slopes of zero, Newton's step falls short by about 1 - R², as in discriminant analysis."""
        outputs = self._objective.shape.outputs
        if self._penalty.limits is not None or start.reshape(outputs, -1)[:, 1:].any():
            return target
        explained = length * length * self._goal.unit / (self._goal.weight * max(1, outputs - 1))
        return start + (target - start) / max(1 - explained, 0.5)

    def _distance_after(self, held: Curvature, length: float, last_reach: float) -> float:
        """A step on all the rows' curvature errs only by what that has changed, along this step too."""
        goal, follows_short_step = self._goal, last_reach < 1 and 0 < self._last_length < math.inf
        if not (held.whole and follows_short_step and len(self._penalty.free)):
            return math.inf
        # This step's reach is not measured yet: take ten times what the last one suggests.
        change = held.drift + last_reach * min(1.0, 10 * length / self._last_length)
        distance = held.distance(length)
        after = distance * math.expm1(min(change, 1.0))
        spoils_covariance = goal.exact and change > max(goal.tolerance, 1e-8)
        if spoils_covariance or change >= 0.6 or after > goal.tolerance:
            return distance if held.fresh else math.inf
        # The step must also have been solved for accurately.
        accurate = self._factor_of(held).pivots.min() > 1e-10 if self._penalty.limits is None else goal.rough
        return after if accurate else distance

    def _needs_renewal(self, held: Curvature, length: float) -> bool:
        """Also moves the plan to more rows, where the sample is at fault."""
        plan, tolerance, current = self._plan, self._goal.tolerance, held.whole and held.fresh
        arrived = held.distance(length) <= tolerance
        if self._goal.exact and (arrived or (not held.whole and self.least_loose_pivot(held) < 1e-10)):
            plan.step = 1
            return not current
        if arrived or self._age == 0 or current:
            return False
        rate = length / self._last_length if self._last_length else 1.0
        if rate > 0.5 and held.drift < 1 and held.step == plan.step > 1:
            plan.use_more_rows()
            return True
        if held.step > 2 * plan.step + 1 or (held.drift > 3 and length < tolerance):
            return True
        steps_left = math.log(held.distance(length) / tolerance) / -math.log(min(rate, 0.99) + 1e-300)
        return (rate > 0.2 or held.drift > 2.5) and min(steps_left - 2, 3 * self._age) > min(plan.cost, 30)

    def _renew(self, point: Point) -> Curvature:
        sample = self._objective.sampled(self._plan.step)
        return self._adopt(sample.at(point.coef, mode=HESSIAN), self._plan.step)

    def _adopt(self, point: Point, step: int) -> Curvature:
        self.curvature, self.anchor = Curvature(point.curvature, step), point.coef
        self._factor, self._secants, self._age = None, [], 0
        return self.curvature
