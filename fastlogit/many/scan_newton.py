"""Newton's method for several of a scan's columns at once. It gives up on any fit that is not easy."""

from typing import Any, NamedTuple

import numpy as np

from fastlogit.inputs.arrays import Array, aligned
from fastlogit.kernels.many import scan as kernels
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.many.plan import LAST_CHANGE
from fastlogit.many.scan_columns import Loaded
from fastlogit.many.scan_null import NullFit

_MOST_STEPS, _MOST_FIRTH_STEPS = 25, 60
_LAST_FIRTH_CHANGE = 1e-8  # its steps leave out how the leverages move, so they shrink only linearly
_NO_ROOTS, _NO_SHIFTS = np.zeros((0, 0, 0)), np.zeros((0, 0))
_MOST_LIGHT_STEPS = 3
_NEAR = 0.7  # in log-odds. Further from the null fit, light steps would be slow to settle
_VARIANCE_ERROR = LAST_CHANGE / 4  # relative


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
    overlap: Array  # the Hessian's entries for the column with the covariates


class Newton:
    """A fit's coefficients are its change from the null fit in that one's basis, then the column's own."""

    def __init__(self, null: NullFit, columns: Loaded) -> None:
        self._null, self._values, self.size = null, columns.values, len(null.basis) + 1
        self._reach = np.maximum(-columns.low.min(axis=1), columns.high.max(axis=1))
        self._work = aligned(3, kernels.PITCH * (self.size + 3))

    def fit(self, places: Array, first_steps: Array) -> Estimates:
        """`first_steps` are Newton steps from the null fit; NaN for a column with gaps or a weak pivot."""
        known: Any = np.isfinite(first_steps).all(axis=1)
        coef = self._damped(places, np.where(known[:, None], first_steps, 0.0))[0]
        found = self._solve_near_null(places, coef, np.flatnonzero(known))
        rest = np.isnan(found.coef)
        for own, values in zip(found, self._solve(places[rest], coef[rest], self.size, False), strict=True):
            own[rest] = values
        return found

    def _solve_near_null(self, places: Array, coef: Array, active: Array) -> Estimates:
        """Light steps, which take the covariates' block of the Hessian for the identity. They move `coef`.

        If no row has changed by more than Δ since the null fit, that block is right within a factor e^Δ. It
        enters the column's variance only through their overlap, which `shifts` takes out of the column. So
        the error has a bound, and a fit is done once that is negligible.
        """
        found = Estimates(*np.full((3, len(places)), np.nan))
        shifts = np.zeros((len(places), self.size - 1))
        for count in range(1 + _MOST_LIGHT_STEPS):
            if not len(active):
                break
            own = self._pass(
                places[active], coef[active], False, shifts=shifts[active] if count else _NO_SHIFTS
            )
            step, se = _times(own.root, own.slope), own.root[:, -1, -1]
            step[:, :-1] += shifts[active] * step[:, -1:]
            (step, change), distance = (
                self._damped(places[active], step),
                self._change(places[active], coef[active]),
            )
            sound = (own.pivots > WEAK_PIVOT).all(axis=1) & np.isfinite(change)
            near = sound & (distance <= _NEAR)
            error = np.expm1(distance) * (own.overlap**2).sum(axis=1) * se**2
            done = (
                near & (change * np.exp(distance) <= LAST_CHANGE) & (error <= _VARIANCE_ERROR) & (count > 0)
            )
            coef[active[sound]] += step[sound]
            shifts[active] -= own.overlap
            found.coef[active[done]], found.se[active[done]] = coef[active[done], -1], se[done]
            found.loss[active[done]] = (own.loss - (own.slope**2).sum(axis=1) / 2)[done]
            active = active[near & ~done]
        return found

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
            plain = self._pass(places[active], coef[active], True)
            own = self._pass(places[active], coef[active], True, plain.root) if firth else plain
            step, change = self._damped(places[active], _times(own.root[:, :, :free], own.slope[:, :free]))
            sound = (plain.pivots > WEAK_PIVOT).all(axis=1) & np.isfinite(change)
            done = sound & (change <= (_LAST_FIRTH_CHANGE if firth else LAST_CHANGE))
            found.coef[active[done]] = (coef[active, -1] + own.root[:, -1, -1] * own.slope[:, -1])[done]
            found.se[active[done]] = plain.root[done, -1, -1]
            found.loss[active[done]] = (plain.loss - (own.slope[:, :free] ** 2).sum(axis=1) / 2)[done]
            coef[active] += step
            active = active[sound & ~done]
        return found

    def _change(self, places: Array, step: Array) -> Array:
        """A bound on the step's change to any row's log-odds."""
        of_covariates = np.linalg.norm(step[:, :-1], axis=1) * self._null.reach
        return of_covariates + np.abs(step[:, -1]) * self._reach[places]

    def _damped(self, places: Array, step: Array) -> tuple[Array, Array]:
        """Also the whole step's `_change`. Cut to log(1 + that), a step lowers the loss."""
        change = self._change(places, step)
        return step * np.where(change > 1, np.log1p(change) / change, 1.0)[:, None], change

    def _pass(
        self, places: Array, coef: Array, whole: bool, roots: Array = _NO_ROOTS, shifts: Array = _NO_SHIFTS
    ) -> _Pass:
        null, count, size = self._null, len(places), self.size
        flat, loss = np.zeros((count, (size + 1) * size)), np.zeros(count)
        coef = np.ascontiguousarray(coef)
        fits, weighted = (self._values, places, coef, roots, shifts), bool(null.training.survey.weighted)
        kernels.add_sums(null.basis, null.by_row, *fits, whole, weighted, self._work, flat, loss)
        sums, hessians = flat.reshape(count, size + 1, size), np.zeros((count, size, size))
        hessians[:, :, :-1] = sums[:, 2:].transpose(0, 2, 1) if whole else np.eye(size, size - 1)
        hessians[:, -1] = sums[:, 1]
        root, pivots = np.zeros((count, size, size)), np.zeros((count, size))
        kernels.invert(hessians, np.arange(size), np.zeros(size), np.zeros((size, size)), pivots, root)
        return _Pass(root, -np.einsum("fjk,fj->fk", root, sums[:, 0]), pivots, loss, sums[:, 1, :-1])


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("fjk,fk->fj", matrices, vectors)
