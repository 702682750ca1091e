"""Steps by conjugate gradients, for problems whose Hessian is too large or too dear to hold."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import DIAGONAL
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver import tuning
from fastlogit.solver.newton import Iterate, Step, as_start, iterations
from fastlogit.solver.objective import Objective, Point
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.problem import Problem
from fastlogit.solver.steps.active_set import Face
from fastlogit.solver.steps.preconditioner import Diagonal, Preconditioner
from fastlogit.solver.steps.structure import Structure, find_structure
from fastlogit.solver.stopping import Goal

_SOLVED_SHARE, _SINGULAR_ERROR = 1e-20, 1e-3


class Approximation(NamedTuple):
    solution: Array
    squared: float  # `right · solution`, which rises to the squared Newton decrement
    most_left: float  # an upper estimate of the rest of that
    share_left: float  # of the residual's square


class HessianProducts:
    """The penalised Hessian at a point, known by its products and its diagonal."""

    def __init__(self, objective: Objective, penalty: Penalty, point: Point, structure: Structure) -> None:
        self._objective, self._ridge, self._coef = objective, penalty.ridge, point.coef
        self._diagonal, self._structure = Diagonal.at(point, penalty), structure
        self.products = 0

    def damp(self, slope: Array, loss: float) -> None:
        """Add curvature that fades with the slope. The columns that a lasso frees are often collinear."""
        diagonal = self._diagonal.values.ravel()
        self._ridge = (
            self._ridge + min(tuning.MOST_DAMPING, math.sqrt(dot(slope, slope / diagonal) / loss)) * diagonal
        )

    def times(self, vector: Array) -> Array:
        self.products += 1
        return self._objective.hessian_times(self._coef, vector) + self._ridge * vector

    def approximations(self, entries: Array, right: Array) -> Iterator[Approximation]:
        """Ever better solutions on the `entries`, by preconditioned conjugate gradients."""
        mask = np.zeros(len(right))
        mask[entries] = 1
        preconditioner = Preconditioner(self._diagonal, self._structure, mask)
        solution, residual, direction = np.zeros(len(right)), right * mask, np.zeros(len(right))
        squared, size, first_size = 0.0, 1.0, None
        for _ in range(tuning.MOST_PRODUCTS):
            scaled = preconditioner.solve(residual)
            last_size, size = size, dot(residual, scaled)
            first_size = first_size or size
            yield Approximation(
                solution, squared, preconditioner.most_left(residual), size and size / first_size
            )
            if not size > 0:
                return
            direction *= size / last_size
            direction += scaled
            product = self.times(direction)
            if not (curvature := dot(direction, product)) > 0:
                return
            solution += size / curvature * direction
            residual -= size / curvature * product * mask
            squared += size * size / curvature


class ProductSteps(ABC):
    """Steps that need only products with the Hessian. Their points may have a layout of their own."""

    objective: Any
    penalty: Penalty
    goal: Goal
    products = 0

    @abstractmethod
    def start_at(self, coef: Array, far: bool) -> Point:
        """`far` says that this is probably not near the optimum."""

    @abstractmethod
    def mode(self) -> int: ...

    @abstractmethod
    def propose(self, point: Point) -> Step: ...

    @abstractmethod
    def moved(self, start: Point, end: Point, fraction: float) -> None: ...

    def by_score(self, iterate: Iterate, pinned: bool) -> Iterate:
        """With one score after another; see `Penalty.for_scores`."""
        return iterate

    def run_from(self, coef: Array, far: bool, most_products: float = math.inf) -> Iterate:
        for iterate in iterations(self, self.start_at(coef, far)):
            if self.products > most_products:
                return iterate
        return iterate


class ConjugateSteps(ProductSteps):
    """For one score, or under limits."""

    def __init__(self, problem: Problem) -> None:
        self.objective, self.penalty, self.goal = problem.objective, problem.full_penalty(False), problem.goal
        self._categories = problem.categories

    @cached_property
    def _structure(self) -> Structure:
        return find_structure(self.objective, self.penalty, self._categories)

    def start_at(self, coef: Array, far: bool) -> Point:
        return as_start(self.objective.start_at(coef, mode=DIAGONAL))

    def mode(self) -> int:
        return DIAGONAL

    def moved(self, start: Point, end: Point, fraction: float) -> None:
        """Nothing carries over from one step to the next."""

    def propose(self, point: Point) -> Step:
        penalty, hessian = self.penalty, HessianProducts(self.objective, self.penalty, point, self._structure)
        slope = point.gradient + penalty.ridge * point.coef
        if penalty.limits is None:
            found = good_enough(hessian.approximations(penalty.free, slope), self.goal, point.loss)
            target = point.coef - found.solution
        else:
            found = self._move_within_limits(hessian, target := point.coef.copy(), slope, point.loss)
        self.products += hessian.products
        distance = math.sqrt((found.squared + found.most_left) / self.goal.unit)
        return Step(target, distance, distance)

    def _move_within_limits(
        self, hessian: HessianProducts, coef: Array, slope: Array, loss: float
    ) -> Approximation:
        """Updates `coef` and `slope`. Returns the first solve, which has every entry that can move."""

        def solve(face: Face) -> Approximation:
            return good_enough(hessian.approximations(face.entries, -face.steepest), self.goal, loss)

        penalty, steepest = self.penalty, np.zeros(len(slope))
        face = Face(penalty, coef, slope)
        steepest[penalty.free] = face.steepest[penalty.free]
        hessian.damp(steepest, loss)
        going = face.take((found := solve(face)).solution, hessian.times)
        for _ in range(tuning.FURTHER_FACES):
            if not len(going):
                break
            face = Face(penalty._replace(free=going), coef, slope)
            going = face.take(solve(face).solution, hessian.times)
        return found


def good_enough(approximations: Iterator[Approximation], goal: Goal, loss: float) -> Approximation:
    allowed = goal.squared_decrement
    for found in approximations:
        if found.squared + found.most_left <= allowed or found.most_left <= allowed / 2:
            break
        if found.squared > allowed:  # far from the optimum, the quadratic model is not worth solving well
            forcing = max(tuning.FORCING_SLOPE * math.sqrt(found.squared / loss), tuning.FORCING_LEAST)
            if found.share_left <= min(tuning.FORCING_MOST, forcing):
                break
    return found


def is_singular(objective: Objective, penalty: Penalty, point: Point) -> bool:
    """Whether some combination of the free columns changes no score: then H·x = H·v does not give back v."""
    point = point if point.diagonal is not None else objective.at(point.coef, mode=DIAGONAL)
    assert point.diagonal is not None
    hessian = HessianProducts(objective, penalty, point, Structure())
    scale, probe = np.sqrt(point.diagonal[:, 1].ravel()[penalty.free]), np.zeros(len(point.coef))
    probe[penalty.free] = np.random.default_rng(0).standard_normal(len(scale)) / scale
    for found in hessian.approximations(penalty.free, hessian.times(probe)):
        if found.share_left < _SOLVED_SHARE:
            break
    return bool(np.abs((found.solution - probe)[penalty.free] * scale).max() > _SINGULAR_ERROR)
