"""Steps by conjugate gradients, for problems whose Hessian is too large or too dear to hold."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import DIAGONAL, GRADIENT
from fastlogit.kernels.matrix import vector_steps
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

_SOLVED_SHARE, _SINGULAR_ERROR, _SEPARATED_SHARE = 1e-20, 1e-3, 1e-2


class Approximation(NamedTuple):
    solution: Array
    squared: float  # `right · solution`, which rises to the squared Newton decrement
    most_left: float  # an upper estimate of the rest of that
    share_left: float  # of the residual's square


class HessianProducts:
    """The penalised Hessian at a point, known by its products and its diagonal.

    That may be from an earlier point, since which no row's log-odds have changed by more than `drift`.
    """

    def __init__(
        self, objective: Objective, penalty: Penalty, coef: Array, diagonal: Diagonal, drift: float = 0.0
    ) -> None:
        self._objective, self._ridge, self._coef = objective, penalty.ridge, coef
        self.diagonal, self._drift = diagonal, drift
        self.products = 0

    def damp(self, slope: Array, loss: float) -> None:
        """Add curvature that fades with the slope. The columns that a lasso frees are often collinear."""
        diagonal = self.diagonal.values.ravel()
        damping = min(tuning.MOST_DAMPING, math.sqrt(dot(slope, slope / diagonal) / loss))
        self._ridge = self._ridge + damping * diagonal

    def times(self, vector: Array) -> Array:
        self.products += 1
        product = self._objective.hessian_times(self._coef, vector)
        vector_steps.add_products(self._ridge, vector, product)
        return product

    def approximations(self, preconditioner: Preconditioner, right: Array) -> Iterator[Approximation]:
        """Ever better solutions on the preconditioner's entries, by conjugate gradients."""
        mask = preconditioner.mask
        solution, residual, direction = np.zeros(len(right)), right * mask, None
        squared, size, first_size = 0.0, 1.0, None
        for _ in range(tuning.MOST_PRODUCTS):
            scaled, most_left = preconditioner.solve(residual)
            last_size, size = size, dot(residual, scaled)
            first_size = first_size or size
            yield Approximation(
                solution, squared, most_left * math.exp(self._drift), size and size / first_size
            )
            if not size > 0:
                return
            if direction is not None:
                vector_steps.add_multiple(size / last_size, direction, scaled)
            product = self.times(direction := scaled)
            if not (curvature := dot(direction, product)) > 0:
                return
            vector_steps.advance(size / curvature, direction, product, mask, solution, residual)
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
    def propose(self, point: Point) -> Step: ...

    def mode(self) -> int:
        return GRADIENT

    def moved(self, start: Point, end: Point, fraction: float) -> None:  # noqa: B027
        """By default nothing carries over from one step to the next."""

    def resume_at(self, point: Point) -> Point:
        """From where a fit of the same rows ended."""
        return self.start_at(point.coef, far=False)

    def by_score(self, iterate: Iterate, pinned: bool) -> Iterate:
        """With one score after another; see `Penalty.for_scores`."""
        return iterate

    def run_from(self, start: Array | Point, far: bool, most_products: float = math.inf) -> Iterate:
        point = self.resume_at(start) if isinstance(start, Point) else self.start_at(start, far)
        for iterate in iterations(self, point):
            if self.products > most_products:
                return iterate
        return iterate


class ConjugateSteps(ProductSteps):
    """For one score, or under limits."""

    def __init__(self, problem: Problem) -> None:
        self.objective, self.penalty, self.goal = problem.objective, problem.full_penalty(False), problem.goal
        self._problem = problem
        self._prepared: tuple[Diagonal, Preconditioner] | None = None

    @cached_property
    def _structure(self) -> Structure:
        return find_structure(self._problem.objective, self.penalty, self._problem.categories)

    def start_at(self, coef: Array, far: bool) -> Point:
        return as_start(self.objective.start_at(coef, mode=self.mode()))

    def mode(self) -> int:
        return DIAGONAL

    def hessian_at(self, point: Point) -> HessianProducts:
        return HessianProducts(self.objective, self.penalty, point.coef, Diagonal.at(point, self.penalty))

    def propose(self, point: Point) -> Step:
        penalty, hessian = self.penalty, self.hessian_at(point)
        slope = point.gradient + penalty.ridge * point.coef
        if penalty.limits is None:
            if self._prepared is None or self._prepared[0] is not hessian.diagonal:
                self._prepared = (
                    hessian.diagonal,
                    Preconditioner(hessian.diagonal, self._structure, penalty.free),
                )
            found = good_enough(hessian.approximations(self._prepared[1], slope), self.goal, point.loss)
            target = point.coef - found.solution
        else:
            found = self.move_within_limits(hessian, target := point.coef.copy(), slope, point.loss)
        self.products += hessian.products
        distance = math.sqrt((found.squared + found.most_left) / self.goal.unit)
        return Step(target, distance, distance)

    def move_within_limits(
        self, hessian: HessianProducts, coef: Array, slope: Array, loss: float
    ) -> Approximation:
        """Updates `coef` and `slope`. Returns the first solve, which has every entry that can move."""

        def solve(face: Face) -> Approximation:
            preconditioner = Preconditioner(hessian.diagonal, Structure(), face.entries)
            return good_enough(hessian.approximations(preconditioner, -face.steepest), self.goal, loss)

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


class _Probe(NamedTuple):
    """A random move v of the unconstrained entries, and what solving H·x = H·v fails to give back of it."""

    move: Array
    lost: Array
    scale: Array  # the root of each entry's curvature
    solved: bool

    @classmethod
    def at(cls, objective: Objective, penalty: Penalty, point: Point) -> "_Probe":
        point = point if point.diagonal is not None else objective.at(point.coef, mode=DIAGONAL)
        assert point.diagonal is not None
        entries, size = penalty.free_unconstrained(), objective.shape.size
        if objective.family.shift_invariant and len(np.unique(entries // size)) == objective.family.n_scores:
            entries = entries[entries >= size]  # a shift of all the classes changes nothing
        scale, move = np.sqrt(point.diagonal[:, 1].ravel()), np.zeros(len(point.coef))
        entries = entries[scale[entries] > 0]
        move[entries] = np.random.default_rng(0).standard_normal(len(entries)) / scale[entries]
        hessian = HessianProducts(objective, penalty, point.coef, Diagonal.at(point, penalty))
        preconditioner = Preconditioner(hessian.diagonal, Structure(), entries)
        for found in hessian.approximations(preconditioner, hessian.times(move)):
            if solved := found.share_left < _SOLVED_SHARE:
                break
        return cls(move, move - found.solution, scale, solved)


def is_singular(objective: Objective, penalty: Penalty, point: Point) -> bool:
    """Whether the loss has no curvature along some combination of the unconstrained columns."""
    probe = _Probe.at(objective, penalty, point)
    return bool(np.abs(probe.lost * probe.scale).max() > _SINGULAR_ERROR)


def is_separated(objective: Objective, penalty: Penalty, point: Point) -> bool:
    """Whether such a combination does change scores: then it changes only rows that are fitted perfectly."""
    probe = _Probe.at(objective, penalty, point)
    lost, whole = (objective.at(point.coef, move).max_change for move in (probe.lost, probe.move))
    return probe.solved and lost > _SEPARATED_SHARE * whole
