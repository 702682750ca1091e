"""Steps under a lasso by coordinate descent on the quadratic model, a sparse column at a time.

Where columns are nearly collinear that is slow, and conjugate gradients go on from what it reached.
"""

import math
from collections.abc import Iterator

import numpy as np

from fastlogit.kernels.matrix import by_column
from fastlogit.kernels.matrix.by_column import Quadratic
from fastlogit.solver import tuning
from fastlogit.solver.column_objective import ColumnObjective
from fastlogit.solver.newton import Step
from fastlogit.solver.objective import Point
from fastlogit.solver.problem import Problem
from fastlogit.solver.steps.active_set import Face
from fastlogit.solver.steps.conjugate import Approximation, ConjugateSteps, good_enough
from fastlogit.solver.steps.preconditioner import Diagonal, Preconditioner
from fastlogit.solver.steps.structure import Structure
from fastlogit.solver.stopping import FLATTEST


class CoordinateSteps(ConjugateSteps):
    objective: ColumnObjective

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._slow = False

    def propose(self, point: Point) -> Step:
        penalty, slope = self.penalty, point.gradient + self.penalty.ridge * point.coef
        face = Face(penalty, point.coef, slope)
        self.objective.stand_at(point, face.entries)
        hessian = self.hessian_at(point)
        preconditioner = Preconditioner(hessian.diagonal, Structure(), face.entries)
        _, most_left = preconditioner.solve(face.steepest * preconditioner.mask)
        distance = math.sqrt(most_left / self.goal.unit)
        if distance <= self.goal.tolerance:
            return Step(point.coef, distance, distance)
        target = good_enough(self._sweeps(point, hessian.diagonal), self.goal, point.loss).solution
        if self._slow:
            self.move_within_limits(hessian, target, slope + hessian.times(target - point.coef), point.loss)
        return Step(target, distance, distance)

    def _sweeps(self, point: Point, diagonal: Diagonal) -> Iterator[Approximation]:
        """The coefficients after each sweep, for as long as the sweeps' gains shrink fast."""
        objective, (own, share, rest), coef = self.objective, self.objective.curvature, point.coef.copy()
        assert point.diagonal is not None
        gradients, sums = objective.by_score(point.gradient), point.diagonal[:, 0]
        columns, limits = objective.columns, self._problem.penalty.limits
        assert limits is not None
        models = [
            Quadratic(gradients[k], own[k], sums[k], diagonal.means[k], diagonal.values[k], diagonal.ridge[k])
            for k in range(len(own))
        ]
        # With one score, `total` is the change of the rows' residuals. With more, that follows from each
        # score's change times the weight and its class's share, and the `total` of those.
        weighted, total = np.zeros(own.shape), np.zeros(own.shape[1])
        gains: list[float] = []
        self._slow = False
        while not self._slow:
            gain = 0.0
            for k, (model, order) in enumerate(zip(models, objective.moving, strict=True)):
                if len(models) == 1:
                    gain += by_column.sweep(columns, model, limits, order, coef, total)
                    continue
                before = weighted[k] - share[k] * total
                after = before.copy()
                gain += by_column.sweep(columns, model, limits, order, objective.by_score(coef)[k], after)
                moved = (after - before) / rest[k]
                weighted[k] += moved
                total += moved
            gains.append(gain)
            yield Approximation(coef, sum(gains), gain / FLATTEST, gain and gain / gains[0])
            self._slow = len(gains) > 2 and not gain < tuning.SLOW_SWEEP**2 * gains[-3]  # NaN too
