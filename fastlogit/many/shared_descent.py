"""The steps of fits that share their passes.

A Hessian costs many gradients, so the fits step by limited-memory BFGS on one that they share. Each gets
its own exact Hessian where it expects to end. That proves the optimum and gives the standard errors.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.many.inverses import invert_each
from fastlogit.kernels.many.newton import LOSS_ROUNDING
from fastlogit.many.plan import LAST_CHANGE
from fastlogit.many.shared_rows import Outcome, SharedRows
from fastlogit.terms.spec import INTERCEPT

_MOST_PASSES = 30
_SAFE_REACH = 2.0  # in log-odds, by a bound that is several times too large
_PAIRS = 6  # of steps and changes of the gradient, which BFGS remembers
_SLOW, _PATIENCE = 0.4, 4  # a fit whose steps shrink by less, after so many of them, gets its own Hessian


class Descent:
    """Each array has a row for each fit. `moments` are filled in for those with weights of their own."""

    def __init__(
        self,
        rows: SharedRows,
        outcomes: Sequence[Outcome],
        free: Array,
        ridges: Array,
        start: Array,
        hessian: Array,
        moments: Array | None = None,
    ) -> None:
        self._rows, self._outcomes, self._free, self._ridges = rows, outcomes, free, ridges
        self._hessian, count = hessian, len(start)
        self._moments = moments if any(o.weight is not rows.weight for o in outcomes) else None
        self.coef, self.inverse = start.copy(), np.zeros((count, *hessian.shape))
        self.loss, self.passes, self.solved = np.zeros(count), np.zeros(count), np.zeros(count, bool)
        self._gradient, self._curvature = np.zeros(start.shape), np.ones(count)
        self._held_curvature = np.ones(count)  # the intercept's, in the Hessian behind `inverse`
        self._pairs: deque[tuple[Array, Array, Array]] = deque(maxlen=_PAIRS)

    def run(self, active: Array) -> None:
        count = len(active)
        step, last_gradient, lowest = np.zeros(self.coef.shape), self._gradient.copy(), np.full(count, np.inf)
        exact, last_reach, held_for = np.zeros(count, bool), np.full(count, np.nan), np.zeros(count)
        for passes in range(1, _MOST_PASSES + 1):
            if not active.any():
                return
            self.passes[active] = passes
            # A short step cannot overshoot by much, so its loss is not worth the logarithms.
            measured = exact | ~(last_reach <= _SAFE_REACH)
            hessians = self._evaluate(
                np.flatnonzero(active & exact), np.flatnonzero(active & ~exact), measured
            )
            value = self.loss + np.einsum("fj,fj->f", self._ridges * self.coef, self.coef) / 2
            moved = active & (~measured | (value <= lowest * (1 + LOSS_ROUNDING)))
            if passes == 1:
                scales = self._curvature[active] / self._hessian[INTERCEPT, INTERCEPT]
                self._hold(active, scales[:, None, None] * self._hessian)
            else:
                self._remember(step, self._gradient - last_gradient, moved)
                self._hold(moved & exact, hessians[moved[active & exact]])
            # A fit that overshot goes half the way back.
            self.coef[active & ~moved] -= step[active & ~moved] / 2
            step = np.where(moved[:, None], self._propose(), step / 2)
            self.coef[moved] += step[moved]
            last_gradient[moved], lowest[moved & measured] = self._gradient[moved], value[moved & measured]

            reach = np.einsum("fj,j->f", np.abs(step), self._rows.largest)  # no row changes by more
            self.solved |= moved & exact & (reach <= LAST_CHANGE)
            active = active & ~self.solved & np.isfinite(reach)
            rate, held_for = np.fmin(reach / last_reach, 1.0), np.where(exact, 1, held_for + 1)
            expected = reach * np.where(exact, np.minimum(rate, reach), rate)
            exact = ~moved | (expected <= LAST_CHANGE / 2) | ((rate > _SLOW) & (held_for >= _PATIENCE))
            last_reach = reach

    def _evaluate(self, exact: Array, others: Array, measured: Array) -> Array:
        """Returns the Hessians of the `exact` fits."""
        order, moments = np.concatenate([exact, others]), 0 if self._moments is None else len(exact)
        sums = self._rows.sums(
            [self._outcomes[k] for k in order], self.coef[order], len(exact), moments, measured[order]
        )
        self.loss[order], self._curvature[order] = sums.loss, sums.curvature
        self._gradient[order] = sums.gradient + self._ridges[order] * self.coef[order]
        if self._moments is not None:
            self._moments[exact] = sums.moments
        return sums.grams

    def _hold(self, fits: Array, hessians: Array) -> None:
        """Step by these Hessians from now on. One with a weak pivot has no inverse, which ends its fit."""
        size, inverse = self.coef.shape[1], np.zeros(hessians.shape)
        invert_each(
            hessians, self._ridges[fits], self._free, np.empty((size, size)), np.empty((3, size)), inverse
        )
        self.inverse[fits], self._held_curvature[fits] = inverse, self._curvature[fits]
        for _, _, weights in self._pairs:
            weights[fits] = 0.0

    def _remember(self, step: Array, change: Array, fits: Array) -> None:
        product = np.einsum("fj,fj->f", step, change)
        usable = fits & (product > 0)
        step, change = (np.where(usable[:, None], values, 0.0) for values in (step, change))
        self._pairs.append((step, change, np.where(usable, 1 / product, 0.0)))

    def _propose(self) -> Array:
        """The two-loop recursion, on the held Hessian scaled to the rows' present mean curvature."""
        rest, shares = self._gradient.copy(), []
        for step, change, weights in reversed(self._pairs):
            shares.append(weights * np.einsum("fj,fj->f", step, rest))
            rest -= shares[-1][:, None] * change
        out = np.einsum("fij,fj->fi", self.inverse, rest) * (self._held_curvature / self._curvature)[:, None]
        for (step, change, weights), share in zip(self._pairs, reversed(shares), strict=True):
            out += (share - weights * np.einsum("fj,fj->f", change, out))[:, None] * step
        return -out
