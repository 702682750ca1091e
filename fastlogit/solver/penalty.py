"""The penalty and the bounds, and which coefficients may move."""

from typing import NamedTuple

import numpy as np

from fastlogit.families import Family
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import limited
from fastlogit.kernels.matrix.algebra import dot
from fastlogit.kernels.matrix.limited import Limits


class Penalty(NamedTuple):
    """Σ ridge · b² / 2 + Σ l1 · |b| within bounds. Entries that are not in `free` stay as they start."""

    free: Array  # in the order in which collinear entries are kept
    ridge: Array
    limits: Limits | None = None

    def for_scores(self, family: Family, baseline: int | None, pinned: bool) -> "Penalty":
        """This penalty on one score's columns, repeated for each score.

        Where adding a constant to every score changes no probability, the `baseline` one stays at zero; or,
        without one and if `pinned`, the first does where no penalty decides.
        """
        size, scores = len(self.ridge), family.n_scores
        if scores == 1:
            return self
        first = self.free
        if family.shift_invariant and pinned and baseline is None:
            first = self.free[~self.unconstrained()[self.free]]
        free = np.concatenate(
            [k * size + (self.free if k else first) for k in range(scores) if k != baseline]
        )
        limits = self.limits and Limits(*np.tile(self.limits, scores))
        return Penalty(free, np.tile(self.ridge, scores), limits)

    def unpenalised(self) -> Array:
        """The mask of the entries that nothing pulls towards zero."""
        return self.ridge == 0 if self.limits is None else (self.ridge == 0) & (self.limits.l1 == 0)

    def unconstrained(self) -> Array:
        """The mask of the entries that are neither penalised nor bounded."""
        return self.unpenalised() if self.limits is None else self.unpenalised() & self.unbounded()

    def unbounded(self) -> Array:
        if self.limits is None:
            return np.ones(len(self.ridge), bool)
        return np.isinf(self.limits.lower) & np.isinf(self.limits.upper)

    def free_unpenalised(self) -> Array:
        return self.free[self.unpenalised()[self.free]]

    def free_unconstrained(self) -> Array:
        return self.free[self.unconstrained()[self.free]]

    def only(self, chosen: Array) -> "Penalty":
        """The penalty on a problem that has just the `chosen` entries."""
        limits = self.limits and Limits(*(values[chosen] for values in self.limits))
        return Penalty(np.flatnonzero(np.isin(chosen, self.free)), self.ridge[chosen], limits)

    def l1_change(self, start: Array, end: Array) -> float:
        return 0.0 if self.limits is None else dot(self.limits.l1, np.abs(end) - np.abs(start))

    def change(self, start: Array, end: Array, move: Array) -> float:
        return dot(self.ridge * move, end + start) / 2 + self.l1_change(start, end)

    def within_bounds(self, coef: Array) -> Array:
        return coef if self.limits is None else np.clip(coef, self.limits.lower, self.limits.upper)

    def steepest(self, coef: Array, slope: Array) -> Array:
        """The slope with the L1 term, on the side that each entry would move to; 0 where it would stay."""
        if self.limits is None:
            return slope
        out = np.empty(len(coef))
        limited.steepest(self.limits, coef, slope, out)
        return out
