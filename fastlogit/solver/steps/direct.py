"""Steps from a Hessian that is held, and renewed when that pays."""

import math

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import GRADIENT, HESSIAN
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver import tuning
from fastlogit.solver.hessian import Hessian
from fastlogit.solver.newton import Step
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.steps.active_set import minimise_within_limits
from fastlogit.solver.steps.bfgs import Secant, two_loop_solve, updated
from fastlogit.solver.steps.far import discriminant_step, next_stretch
from fastlogit.solver.steps.renewal import Plan
from fastlogit.solver.stopping import ROUNDING, SOLVABLE_PIVOT, Goal, HeldHessian


def least_pivot(held: HeldHessian, penalty: Penalty) -> float:
    """How far the unconstrained columns are from being collinear, from 0 to 1."""
    unconstrained = penalty.free_unconstrained()
    hessian = held.hessian if len(unconstrained) == len(penalty.free) else held.hessian.on(unconstrained)
    return hessian.pivots.min(initial=1.0)


class DirectSteps:
    """`sample_rows` are enough for a Hessian; by default it takes all."""

    def __init__(
        self,
        objective: Objective,
        penalty: Penalty,
        goal: Goal,
        sample_rows: int | None = None,
        inherited: HeldHessian | None = None,
    ) -> None:
        self.objective, self.penalty, self.goal = objective, penalty, goal
        # Under limits every step takes a factor of its own, so a new Hessian adds none.
        rows = objective.shape.rows if sample_rows is None else sample_rows
        self._plan = Plan.of(objective, rows, with_factor=penalty.limits is None)
        self._held = inherited and inherited._replace(
            hessian=inherited.hessian.on(penalty.free, penalty.ridge)
        )
        self._secants: list[Secant] = []
        # Near the optimum, a few more gradients may cost less than a new Hessian in each pass.
        one_pass = objective.shape.rows * objective.row_cost + tuning.PASS_OVERHEAD
        dear = objective.shape.rows * objective.hessian_cost > tuning.DEAR_ENOUGH_TO_REUSE * one_pass
        self._reuses = goal.rough or (dear and goal.tolerance > ROUNDING and not goal.needs_hessian)
        self._age = 0  # steps on the held Hessian
        self._last_decrement = math.inf
        self._stretch = 1.0  # of the next step
        self._was_cut = self._is_risky = False  # any step so far, by the line search; the next one
        # Whether the last step rested on all the rows, and whether the next may do without a new Hessian.
        self._last_was_whole = self._near = inherited is not None and inherited.whole

    def mode(self) -> int:
        return HESSIAN if self._plan.in_every_pass and not (self._near or self._is_risky) else GRADIENT

    def propose(self, point: Point) -> Step:
        goal, slope = self.goal, point.gradient + self.penalty.ridge * point.coef
        held = self._hold(point.hessian, 1, point.coef) if point.hessian else self._held or self._renew(point)
        target, decrement = self._solve(held.hessian, point.coef, slope)
        if plan := self._renewal(held, decrement):
            self._plan = plan
            held = self._renew(point)
            target, decrement = self._solve(held.hessian, point.coef, slope)
        distance, after = held.distance(decrement), self._distance_after(held, decrement, point.max_change)
        if not held.fresh or distance < max(goal.tolerance, tuning.FAR_DISTANCE):
            self._stretch = 1.0
        if not held.fresh and min(distance, after) > goal.tolerance:
            if self._secants:
                target = point.coef - two_loop_solve(held.hessian, self._secants, slope)
            elif held.corrected is not None:
                target, _ = self._solve(held.corrected, point.coef, slope)
        elif self._last_decrement == math.inf and distance > 1:
            target = self._first_target(point, target)
        elif self._stretch > 1:
            target = point.coef + self._stretch * (target - point.coef)
        exact = held.whole and held.fresh
        final = not goal.needs_hessian or (exact and self._last_was_whole)
        self._near = held.whole and self._will_last(point, decrement)
        self._last_decrement, self._last_was_whole = decrement, held.whole
        return Step(target, distance, after, exact, final, held)

    def moved(self, start: Point, end: Point, fraction: float) -> None:
        held = self._held
        assert held is not None
        self._age += 1
        self._learn_from_step(start, end, fraction)
        first_on_sample = held.stride == self._plan.stride > 1 and self._age == 1
        if fraction < 1 and first_on_sample and start.max_change < tuning.SAMPLE_MAX_CHANGE:
            self._plan = self._plan.with_more_rows()
        if fraction < 1 or end.hessian:
            self._held = None
            return
        move, corrected = end.coef - start.coef, held.corrected
        secant = Secant(
            move, end.gradient - start.gradient + self.penalty.ridge * move * (not self.penalty.limits)
        )
        if self.penalty.limits is None:
            self._secants += [secant] * (dot(*secant) > 0)
        elif end.max_change > tuning.LEAST_SECANT_CHANGE:
            corrected = updated(corrected or held.hessian, secant)
        self._held = held._replace(drift=held.drift + end.max_change, corrected=corrected)

    def _solve(self, hessian: Hessian, coef: Array, slope: Array) -> tuple[Array, float]:
        """The minimum of the quadratic model, and the Newton decrement."""
        if self.penalty.limits is None:
            direction = hessian.solve(slope)
            target, squared = coef - direction, dot(direction, slope)
        else:
            target, squared = minimise_within_limits(
                hessian, self.penalty, self.objective.family, coef, slope
            )
        return target, math.sqrt(abs(squared) / self.goal.unit)

    def _will_last(self, point: Point, decrement: float) -> bool:
        """Whether the Hessian behind this step may well do for the rest of the way."""
        goal = self.goal
        if goal.needs_hessian and decrement >= tuning.NEAR_DECREMENT:
            return False
        if self._reuses:
            return decrement * decrement < tuning.NEAR_SHARE_OF_LOSS * point.loss / goal.unit
        if decrement < goal.tolerance:
            return True
        # Each step on it leaves a share of the way that is about this step's change.
        change = point.max_change * decrement / self._last_decrement if self._last_decrement else math.inf
        return decrement * change * change < goal.tolerance and not goal.needs_hessian

    def _first_target(self, start: Point, target: Array) -> Array:
        objective, penalty, totals = self.objective, self.penalty, self.goal.class_totals
        if totals is None or penalty.limits is not None or objective.by_score(start.coef)[:, 1:].any():
            return target
        step = discriminant_step(objective.family, totals, penalty.free, start.gradient, target - start.coef)
        return start.coef + step

    def _learn_from_step(self, start: Point, end: Point, fraction: float) -> None:
        """How long the next should be, and whether it may well be turned down."""
        self._was_cut |= fraction < 1
        is_wild = self._was_cut and end.max_change > tuning.WILD_CHANGE
        self._is_risky = is_wild and self._plan.cost > tuning.DEAR_TO_RISK
        is_long = fraction == 1 and end.max_change > tuning.FAR_CHANGE and start.max_change < math.inf
        if is_long and self.penalty.limits is None:
            move = end.coef - start.coef
            first, last = (dot(at.gradient + self.penalty.ridge * at.coef, move) for at in (start, end))
            self._stretch = next_stretch(self._stretch, first, last)
        else:
            self._stretch = 1.0

    def _distance_after(self, held: HeldHessian, decrement: float, last_change: float) -> float:
        follows_short_step = last_change < 1 and 0 < self._last_decrement < math.inf
        if not (held.whole and follows_short_step and len(self.penalty.free)):
            return math.inf
        after = held.distance_after(decrement, self._last_decrement, last_change, self.goal)
        if after is None:
            return held.distance(decrement) if held.fresh else math.inf
        accurate = self.goal.rough if self.penalty.limits else held.hessian.pivots.min() > SOLVABLE_PIVOT
        return after if accurate else held.distance(decrement)

    def _renewal(self, held: HeldHessian, decrement: float) -> Plan | None:
        """The plan for a new Hessian, if one is due."""
        goal, arrived = self.goal, held.distance(decrement) <= self.goal.tolerance
        if held.whole and held.fresh:
            return None
        if goal.needs_hessian and (
            arrived or (not held.whole and least_pivot(held, self.penalty) < SOLVABLE_PIVOT)
        ):
            return self._plan._replace(stride=1)
        if arrived or not self._age:
            return None
        rate = decrement / self._last_decrement if self._last_decrement else 1.0
        return self._plan.renewed(held, self._age, decrement, rate, goal.tolerance)

    def _renew(self, point: Point) -> HeldHessian:
        stride = self._plan.stride
        return self._hold(self.objective.sampled(stride).hessian_at(point.coef), stride, point.coef)

    def _hold(self, hessian: Hessian, stride: int, coef: Array) -> HeldHessian:
        self._held = HeldHessian(hessian.on(self.penalty.free, self.penalty.ridge), stride, taken_at=coef)
        self._secants, self._age = [], 0
        return self._held
