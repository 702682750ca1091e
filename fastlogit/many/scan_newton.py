"""Newton's method for several of a scan's columns at once. It gives up on any fit that is not easy."""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.many import scan as kernels
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.many.plan import LAST_CHANGE
from fastlogit.many.scan_columns import Loaded, aligned
from fastlogit.many.scan_null import NullFit

_MOST_STEPS, _MOST_FIRTH_STEPS = 25, 60
_LAST_FIRTH_CHANGE = 1e-8  # its steps leave out how the leverages move, so they shrink only linearly
_NO_ROOTS = np.zeros((0, 0, 0))


class Estimates(NamedTuple):
    """For each column; NaN where there is none."""

    coef: Array
    se: Array
    loss: Array


class _Pass(NamedTuple):
    root: Array  # of the inverse Hessian; upper triangular
    slope: Array  # rootᵀ times minus the gradient: the Newton step in standard errors
    pivots: Array
    loss: Array


class Newton:
    """A fit's coefficients are its change from the null fit in that one's basis, then the column's own."""

    def __init__(self, null: NullFit, columns: Loaded) -> None:
        self._null, self._values, self.size = null, columns.values, len(null.basis) + 1
        self._reach = np.maximum(-columns.low.min(axis=1), columns.high.max(axis=1))
        self._work = aligned(3, kernels.PITCH * (self.size + 3))

    def fit(self, places: Array, first_steps: Array) -> Estimates:
        """`first_steps` are Newton steps from the null fit; NaN where they are not known."""
        known: Any = np.isfinite(first_steps).all(axis=1)
        start = self._damped(places, np.where(known[:, None], first_steps, 0.0))[0]
        # One column hardly changes the covariates' block of the Hessian, so a cheap pass gets close.
        rough = self._pass(places[known], start[known], whole=False)
        step = self._damped(places[known], _times(rough.root, rough.slope))[0]
        start[known] += np.where(rough.pivots.min(axis=1, keepdims=True) > WEAK_PIVOT, step, 0.0)
        return self._solve(places, start, self.size, firth=False)

    def fit_firth(self, places: Array) -> Estimates:
        return self._solve(places, np.zeros((len(places), self.size)), self.size, firth=True)

    def fit_null(self, places: Array) -> Estimates:
        """The covariates alone, on each column's rows. Its `coef` is the column's first step from there."""
        return self._solve(places, np.zeros((len(places), self.size)), self.size - 1, firth=False)

    def _solve(self, places: Array, coef: Array, free: int, firth: bool) -> Estimates:
        found, active = Estimates(*np.full((3, len(places)), np.nan)), np.arange(len(places))
        for _ in range(_MOST_FIRTH_STEPS if firth else _MOST_STEPS):
            if not len(active):
                break
            plain = self._pass(places[active], coef[active])
            own = self._pass(places[active], coef[active], plain.root) if firth else plain
            step, change = self._damped(places[active], _times(own.root[:, :, :free], own.slope[:, :free]))
            sound = (plain.pivots > WEAK_PIVOT).all(axis=1) & np.isfinite(change)
            done = sound & (change <= (_LAST_FIRTH_CHANGE if firth else LAST_CHANGE))
            found.coef[active[done]] = (coef[active, -1] + own.root[:, -1, -1] * own.slope[:, -1])[done]
            found.se[active[done]] = plain.root[done, -1, -1]
            found.loss[active[done]] = (plain.loss - (own.slope[:, :free] ** 2).sum(axis=1) / 2)[done]
            coef[active] += step
            active = active[sound & ~done]
        return found

    def _damped(self, places: Array, step: Array) -> tuple[Array, Array]:
        """Also a bound on the whole step's change to any row. Cut to log(1 + that), it lowers the loss."""
        change = np.linalg.norm(step[:, :-1], axis=1) * self._null.reach
        change += np.abs(step[:, -1]) * self._reach[places]
        return step * np.where(change > 1, np.log1p(change) / change, 1.0)[:, None], change

    def _pass(self, places: Array, coef: Array, roots: Array = _NO_ROOTS, whole: bool = True) -> _Pass:
        null, count, size = self._null, len(places), self.size
        flat, loss = np.zeros((count, (size + 1) * size)), np.zeros(count)
        coef = np.ascontiguousarray(coef)
        if count:
            fits = self._values, places, coef, roots
            weighted = null.training.survey.weighted
            kernels.add_sums(null.basis, null.by_row, *fits, whole, bool(weighted), self._work, flat, loss)
        sums, hessians = flat.reshape(count, size + 1, size), np.zeros((count, size, size))
        hessians[:, :, :-1] = sums[:, 2:].transpose(0, 2, 1) if whole else np.eye(size, size - 1)
        hessians[:, -1] = sums[:, 1]
        root, pivots = np.zeros((count, size, size)), np.zeros((count, size))
        kernels.invert(hessians, np.arange(size), np.zeros(size), np.zeros((size, size)), pivots, root)
        return _Pass(root, -np.einsum("fjk,fj->fk", root, sums[:, 0]), pivots, loss)


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("fjk,fk->fj", matrices, vectors)
