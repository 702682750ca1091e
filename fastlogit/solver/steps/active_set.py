"""The minimum of a quadratic model under an L1 penalty and bounds."""

from collections.abc import Callable, Iterator

import numpy as np

from fastlogit.families import Family
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import limited
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.solver import tuning
from fastlogit.solver.hessian import Hessian
from fastlogit.solver.penalty import Penalty
from fastlogit.solver.steps.structure import TINY

_LONG_FRACTIONS, _SHRINKING = (1.0, 0.5, 0.2, 0.05), tuple(4.0**-power for power in range(12))
_SUFFICIENT_DECREASE = 0.01
_JUST_PAST = 1 + 1e-12  # so that rounding does not leave an entry short of its stop


def minimise_within_limits(
    hessian: Hessian, penalty: Penalty, family: Family, start: Array, slope: Array
) -> tuple[Array, float]:
    """The minimum, and the squared length of the way there in the Hessian's metric.

    Coordinate descent finds which entries are zero or at a bound; a Cholesky solve settles the rest.
    """
    free, ridge, limits = penalty
    assert limits is not None
    coef, slope = start.copy(), slope.copy()
    diagonal = np.maximum(hessian.diagonal(), TINY)[free]
    for _ in range(tuning.ACTIVE_SET_ROUNDS):
        limited.descend_coordinates(hessian.matrix, ridge, limits, free, tuning.SWEEPS_BY_ROUND, coef, slope)
        face = free
        if family.shift_invariant:  # what all the scores share is settled first
            movable = np.zeros(len(coef), bool)
            movable[free] = True
            limited.shift_classes(ridge, limits, family.n_scores, movable, coef, slope)
            face = free[movable[free]]
        while len(face):
            move = Face(penalty._replace(free=face), coef, slope)
            face = move.take(hessian.on(move.entries, ridge).solve(-move.steepest), hessian.times)
        steepest = penalty.steepest(coef, slope)[free]
        squared, left = dot(coef - start, hessian.times(coef - start)), dot(steepest, steepest / diagonal)
        if left <= tuning.ACTIVE_SET_LEFT * squared:
            break
    return coef, squared + left


def _tried_fractions(first_stop: float) -> Iterator[float]:
    """Among thousands of entries the first stops almost at once, so a step goes well past that if it can."""
    yield from _LONG_FRACTIONS
    shorter = (_LONG_FRACTIONS[-1] * share for share in _SHRINKING[1:])
    yield from (fraction for fraction in shorter if fraction > first_stop)
    yield from (first_stop * share for share in _SHRINKING)


class Face:
    """The entries that can move from `coef`, each within the range where its penalty is smooth."""

    def __init__(self, penalty: Penalty, coef: Array, slope: Array) -> None:
        assert penalty.limits is not None
        self._coef, self._slope, self.steepest = coef, slope, penalty.steepest(coef, slope)
        self._low, self._high, entries = np.empty(len(coef)), np.empty(len(coef)), np.empty_like(penalty.free)
        count = limited.find_face(
            penalty.limits, penalty.free, coef, self.steepest, self._low, self._high, entries
        )
        self.entries = entries[:count]

    def take(self, direction: Array, hessian_times: Callable[[Array], Array]) -> Array:
        """Take a projected Newton step, updating `coef` and the smooth part's `slope`.

        If entries that stopped cut it short, it returns the others, which need another.
        """
        coef, low, high, moved = self._coef, self._low, self._high, np.empty(len(self._coef))
        first_stop = limited.first_stop(low, high, coef, direction) * _JUST_PAST
        for fraction in _tried_fractions(first_stop):
            limited.step_within(low, high, coef, direction, fraction, moved)
            change = moved - coef
            slope_change = hessian_times(change)
            if dot(change, slope_change) / 2 <= -(1 - _SUFFICIENT_DECREASE) * dot(self.steepest, change):
                coef[:] = moved
                self._slope += slope_change
                break
        if fraction == 1:
            return self.entries[:0]
        going = (moved != np.where(direction > 0, high, low))[self.entries]
        return self.entries[:0] if going.all() else self.entries[going]
