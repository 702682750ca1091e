"""The penalty and the bounds, and which coefficients may move."""

from typing import NamedTuple

import numpy as np

from fastlogit.data.arrays import Array
from fastlogit.kernels import limited
from fastlogit.kernels.algebra import dot


class Penalty(NamedTuple):
    """Σ ridge · b² / 2 + Σ lasso · |b| within bounds. Entries that are not in `free` stay as they start."""

    free: Array  # in the order in which collinear entries are kept
    ridge: Array
    limits: Array | None = None  # rows: the lasso weights, the lower bounds, the upper bounds

    def for_scores(self, outputs: int, baseline: int | None, pinned: bool) -> "Penalty":
        """This penalty on one score's columns, repeated for each class.

        Adding a constant to every class changes no probability. So the `baseline` class stays at
        zero; or, without one and if `pinned`, the first class does where no penalty decides.
        """
        if outputs == 1:
            return self
        size = len(self.ridge)
        held = self.loose() if pinned else self.free[:0]
        first = self.free[~np.isin(self.free, held)] if baseline is None else self.free
        free = np.concatenate(
            [k * size + (self.free if k else first) for k in range(outputs) if k != baseline]
        )
        limits = None if self.limits is None else np.tile(self.limits, outputs)
        return Penalty(free, np.tile(self.ridge, outputs), limits)

    def unpenalised(self) -> Array:
        """The mask of the entries that nothing pulls towards zero."""
        return self.ridge == 0 if self.limits is None else (self.ridge == 0) & (self.limits[0] == 0)

    def unrestrained(self) -> Array:
        """The mask of the entries that are neither penalised nor bounded."""
        if self.limits is None:
            return self.unpenalised()
        return self.unpenalised() & np.isinf(self.limits[1:]).all(axis=0)

    def loose(self) -> Array:
        """The free entries that are unrestrained."""
        return self.free[self.unrestrained()[self.free]]

    def only(self, chosen: Array) -> "Penalty":
        """The penalty on a problem that has just the `chosen` entries."""
        limits = None if self.limits is None else np.ascontiguousarray(self.limits[:, chosen])
        return Penalty(np.flatnonzero(np.isin(chosen, self.free)), self.ridge[chosen], limits)

    def lasso_change(self, start: Array, end: Array) -> float:
        return 0.0 if self.limits is None else dot(self.limits[0], np.abs(end) - np.abs(start))

    def change(self, start: Array, end: Array, move: Array) -> float:
        return dot(self.ridge * move, end + start) / 2 + self.lasso_change(start, end)

    def within_bounds(self, coef: Array) -> Array:
        return coef if self.limits is None else np.clip(coef, self.limits[1], self.limits[2])

    def steepest(self, coef: Array, slope: Array) -> Array:
        """The slope with the L1 term, on the side that each entry would move to; 0 where it would stay."""
        if self.limits is None:
            return slope
        out = np.empty(len(coef))
        limited.steepest(self.limits, coef, slope, out)
        return out
