"""From which rows a new Hessian is taken, and when one is worth its cost."""

import math
from typing import NamedTuple

from fastlogit.solver import tuning
from fastlogit.solver.objective import Objective
from fastlogit.solver.stopping import HeldHessian


class Plan(NamedTuple):
    stride: int  # a new Hessian comes from each `stride`-th run of rows
    cost: float  # of one, in passes
    starts_near: bool = False  # from a sample's fit, so that the first whole Hessian lasts

    @classmethod
    def of(cls, objective: Objective, sample_rows: int, with_factor: bool = True) -> "Plan":
        rows, _, _, scattered = objective.shape
        one_pass = rows * objective.row_cost + tuning.PASS_OVERHEAD
        cost = rows * objective.hessian_cost / one_pass
        # A sample would miss the rare levels of a category.
        whole = cost <= (tuning.CHEAP_WHOLE_HESSIAN if scattered else tuning.CHEAP_HESSIAN)
        stride = 1 if whole else max(1, min(int(cost / tuning.SAMPLED_HESSIAN_COST), rows // sample_rows))
        starts_near = whole and objective.source.in_memory and rows >= tuning.LEAST_STRIDE * sample_rows
        return cls(stride, cost / stride + with_factor * objective.factor_cost() / one_pass, starts_near)

    @property
    def in_every_pass(self) -> bool:
        cheap = tuning.CHEAP_NEAR_THE_END if self.starts_near else tuning.CHEAP_WHOLE_HESSIAN
        return self.stride == 1 and self.cost <= cheap

    def with_more_rows(self) -> "Plan":
        finer = max(1, self.stride // tuning.SAMPLE_GROWTH)
        return Plan(finer, self.cost * self.stride / finer)

    def renewed(
        self, held: HeldHessian, age: int, decrement: float, rate: float, tolerance: float
    ) -> "Plan | None":
        """The plan for a new Hessian, if one pays. `held` has served `age` steps, shrinking at `rate`."""
        if rate > tuning.STUCK_RATE and held.drift < 1 and held.stride == self.stride > 1:
            return self.with_more_rows()
        if held.stride > 2 * self.stride + 1 or (
            held.drift > tuning.HOPELESS_DRIFT and decrement < tolerance
        ):
            return self
        steps_left = math.log(held.distance(decrement) / tolerance) / -math.log(min(rate, 0.99) + 1e-300)
        steps_saved = min(steps_left - tuning.STEPS_AFTER_RENEWAL, tuning.STEPS_BY_AGE * age)
        slow = rate > tuning.SLOW_RATE or held.drift > tuning.LARGE_DRIFT
        return self if slow and steps_saved > min(self.cost, tuning.DEAREST_HESSIAN) else None
