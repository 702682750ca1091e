"""Steps by conjugate gradients, for problems whose Hessian is too large or too dear to hold."""

import math
from collections.abc import Callable

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.kernels.algebra import dot
from fastlogit.kernels.passes import DIAGONAL
from fastlogit.solver.active_set import move_on_face
from fastlogit.solver.newton import Goal, Step
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.preconditioner import Diagonal, Preconditioner
from fastlogit.solver.structure import Structure, find_structure

_MOST_PRODUCTS = 1000


class HessianProducts:
    """The penalised Hessian at a point, known by its products and its diagonal."""

    def __init__(self, objective: Objective, penalty: Penalty, point: Point, structure: Structure) -> None:
        self._objective, self._ridge, self._coef = objective, penalty.ridge, point.coef
        self._diagonal, self._structure = Diagonal.at(point, penalty, objective.shape.outputs), structure
        self.products = 0

    def damp(self, slope: Array, loss: float) -> None:
        """Add curvature that fades with the slope. The columns that a lasso frees are often collinear."""
        diagonal = self._diagonal.values.ravel()
        self._ridge = self._ridge + min(0.1, math.sqrt(dot(slope, slope / diagonal) / loss)) * diagonal

    def times(self, vector: Array) -> Array:
        self.products += 1
        return self._objective.hessian_times(self._coef, vector) + self._ridge * vector

    def solve_on(
        self, face: Array, right: Array, enough: Callable[[float, float, float], bool]
    ) -> tuple[Array, float]:
        """An approximate solution on the entries in `face`, and an upper estimate of `right · solution`.

        `enough` gets the energy found, the most that may be left, and the share of the residual left.
        """
        on_face = np.zeros(len(right))
        on_face[face] = 1
        preconditioner = Preconditioner(self._diagonal, self._structure, on_face)
        solution, residual, direction = np.zeros(len(right)), right * on_face, np.zeros(len(right))
        found, size, first_size = 0.0, 1.0, None
        for _ in range(_MOST_PRODUCTS):
            scaled, left = preconditioner.solve(residual), preconditioner.most_energy(residual)
            last_size, size = size, dot(residual, scaled)
            first_size = first_size or size
            if not size > 0 or enough(found, left, size / first_size):
                break
            direction *= size / last_size
            direction += scaled
            curve = self.times(direction)
            if not (bend := dot(direction, curve)) > 0:
                break
            solution += size / bend * direction
            residual -= size / bend * curve * on_face
            found += size * size / bend
        return solution, found + left


class ConjugateSteps:
    def __init__(self, objective: Objective, penalty: Penalty, goal: Goal, categories: list[range]) -> None:
        self._objective, self._penalty, self._goal = objective, penalty, goal
        self._categories = categories
        self._structure: Structure | None = None  # found after the first pass, which brings the moments
        self.products = 0

    def mode(self) -> int:
        return DIAGONAL

    def moved(self, start: Point, end: Point, fraction: float) -> None:
        """Nothing carries over from one step to the next."""

    def propose(self, point: Point) -> Step:
        penalty, goal = self._penalty, self._goal
        self._structure = self._structure or find_structure(self._objective, penalty, self._categories)
        hessian = HessianProducts(self._objective, penalty, point, self._structure)
        slope = point.gradient + penalty.ridge * point.coef
        allowed, energies = goal.tolerance**2 * goal.unit, []

        def enough(found: float, left: float, share: float) -> bool:
            if found + left <= allowed or left <= allowed / 2:
                return True
            # Far from the optimum, the quadratic model is not worth solving well.
            return found > allowed and share <= min(0.05, max(0.3 * math.sqrt(found / point.loss), 1e-4))

        def solve_on(face: Array, right: Array) -> Array:
            solution, energy = hessian.solve_on(face, right, enough)
            energies.append(energy)
            return solution

        if penalty.limits is None:
            target = point.coef - solve_on(penalty.free, slope)
        else:
            target, steepest = point.coef.copy(), np.zeros(len(slope))
            steepest[penalty.free] = penalty.steepest(target, slope)[penalty.free]
            hessian.damp(steepest, point.loss)
            move_on_face(penalty, target, slope, solve_on, hessian.times)
        self.products += hessian.products
        distance = math.sqrt(energies[0] / goal.unit)
        return Step(target, distance, distance, exact=True)


def is_singular(objective: Objective, penalty: Penalty, point: Point) -> bool:
    """Whether some combination of the free columns changes no score: then H·x = H·v does not give back v."""
    hessian = HessianProducts(objective, penalty, point, Structure())
    scale = np.sqrt(point.curvature.reshape(objective.shape.outputs, 2, -1)[:, 1].ravel()[penalty.free])
    probe = np.zeros(len(point.coef))
    probe[penalty.free] = np.random.default_rng(0).standard_normal(len(scale)) / scale
    found, _ = hessian.solve_on(penalty.free, hessian.times(probe), lambda found, left, share: share < 1e-20)
    return bool(np.abs((found - probe)[penalty.free] * scale).max() > 1e-3)
