"""A Hessian that is held as a matrix, and what it proves about the true one.

Where the Hessian is dear it comes from a sample of the rows and serves for several steps. That only
sets the pace. The sampled rows' curvature is part of the whole, and a row's curvature falls by at
most e^Δ when its log-odds move by Δ. So the true Hessian is at least the held one divided by
`step · e^drift`, and the distance to the optimum is judged by that bound.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from fastlogit.data.arrays import Array
from fastlogit.data.source import Shape

_CHEAP = 2.5  # passes: a Hessian that costs no more is simply added to the gradient's pass
_CHEAP_IF_WHOLE = 8  # likewise where a sample would not do
_SAMPLE_COST = 0.6  # passes: what a sampled Hessian may take, if that leaves it enough rows
_NO_DRIFT = 1e-7


class Curvature(NamedTuple):
    matrix: Array
    step: int  # from each `step`-th run of rows
    drift: float = 0.0  # the most that any row's log-odds have changed since
    corrected: Array | None = None  # by BFGS, for steps under limits

    @property
    def whole(self) -> bool:
        return self.step == 1

    @property
    def fresh(self) -> bool:
        return self.drift <= _NO_DRIFT

    def distance(self, length: float) -> float:
        """The most that can remain to the optimum, if this matrix gives a step of that length."""
        return length * math.sqrt(self.step * math.exp(min(self.drift, 200.0)))


@dataclass
class Plan:
    """From which rows new Hessians are taken."""

    step: int
    cost: float  # of one, in passes

    @classmethod
    def of(cls, shape: Shape, sample_rows: int, with_factor: bool = True) -> "Plan":
        one_pass = shape.rows * shape.row_cost() + 100_000
        cost = shape.rows * shape.gram_cost() / one_pass
        # A sample would miss the rare levels of a category.
        whole = cost <= (_CHEAP_IF_WHOLE if shape.scattered else _CHEAP)
        step = 1 if whole else max(1, min(int(cost / _SAMPLE_COST), shape.rows // sample_rows))
        return cls(step, cost / step + with_factor * (shape.outputs * shape.size) ** 3 / 15 / one_pass)

    @property
    def in_every_pass(self) -> bool:
        return self.step == 1 and self.cost <= _CHEAP_IF_WHOLE

    def use_more_rows(self) -> None:
        finer = max(1, self.step // 16)
        self.step, self.cost = finer, self.cost * self.step / finer
