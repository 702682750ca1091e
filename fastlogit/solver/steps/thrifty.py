"""Direct steps for a fit that needs no Hessian at its end."""

from fastlogit.kernels.families.tile_pass import GRADIENT
from fastlogit.solver import tuning
from fastlogit.solver.newton import Step
from fastlogit.solver.objective import Point
from fastlogit.solver.steps.direct import DirectSteps


class ThriftySteps(DirectSteps):
    """Near the optimum, a few more gradients cost less than a new Hessian in each pass."""

    _settling = False

    def mode(self) -> int:
        return GRADIENT if self._settling else super().mode()

    def propose(self, point: Point) -> Step:
        step = super().propose(point)
        near = step.distance**2 * self.goal.unit < tuning.NEAR_SHARE_OF_LOSS * point.loss
        self._settling = near and step.held is not None and step.held.whole
        return step
