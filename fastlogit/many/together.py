"""The engine for fits to the same X: they share each read of it, and differ in their outcomes and weights.

A Hessian costs many gradients, so the fits step by limited-memory BFGS on one that they share. Each gets
its own exact Hessian where it expects to end. That proves the optimum and gives the standard errors.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.fitting.fitter import Fitter
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import summarise
from fastlogit.kernels.inputs import scans
from fastlogit.kernels.many import shared
from fastlogit.kernels.many.inverses import invert_each
from fastlogit.kernels.many.newton import LOSS_ROUNDING
from fastlogit.kernels.many.shared import NO_LOSS, UNWEIGHTED, WEIGHTED, Sums
from fastlogit.kernels.matrix import algebra
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.many.general import OK, ONE_CLASS, UNDECIDED
from fastlogit.many.plan import LAST_CHANGE, Optima, Plan
from fastlogit.many.results import Results
from fastlogit.many.rows import Rows
from fastlogit.many.small import fit_small, is_small, survey
from fastlogit.many.stack import ALIASED, FIXED, FREE, Stack
from fastlogit.model.fitted import Model
from fastlogit.solver.cholesky import Cholesky, times_transposed
from fastlogit.terms.spec import INTERCEPT

_MOST_PASSES = 30
_SAFE_REACH = 2.0  # in log-odds, by a bound that is several times too large
_PAIRS = 6  # of steps and changes of the gradient, which BFGS remembers
_SLOW, _PATIENCE = 0.4, 4  # a fit whose steps shrink by less, after so many of them, gets its own Hessian
_SPAN_WORK = 1 << 22  # rows times squared columns, in a task
_LEAST_SPAN, _MANY_SPANS = 1 << 15, 8
_LEAST_SANDWICH = 1e-6  # of the classical variance; a smaller one may be rounding
_BATCH, _BATCH_OF_FEW_ROWS, _BATCH_OF_MANY_ROWS = 24, 48, 6
_FEW_ROWS, _MANY_ROWS = 1 << 15, 1 << 19


class Outcome(NamedTuple):
    """One fit's own values for every row."""

    events: Array
    weight: Array | None
    totals: tuple[float, float]  # the weight of the non-events and of the events
    n_rows: int
    meat: Callable[[Array], Array] | None = None  # of its sandwich, at some coefficients

    @classmethod
    def of(cls, events: Array, weight: Array | None) -> "Outcome":
        if weight is None:
            total = summarise(events).total
            return cls(events, None, (len(events) - total, total), len(events))
        totals = scans.split_weight(describe(events), describe(weight), len(events))
        return cls(events, weight, totals, int(np.count_nonzero(weight)))


class Start(NamedTuple):
    coef: Array | None  # None for the model with only an intercept
    hessian: Array  # without the ridge
    aliased: list[int]  # in all the rows, and so in any of them


class Together:
    """The rows that the fits share."""

    def __init__(self, plan: Plan, rows: Rows) -> None:
        self.spec, self.offset, self.weight = plan.spec, rows.offset, rows.weight
        self.design = plan.spec.design(rows.features)
        edges, self.centre = np.array([0, self.design.rows]), self.design.numeric.centre[None]
        columns = survey(self.design, rows.weight, edges, self.centre)
        self.moments, self.largest = columns.moments.reshape(2, -1), columns.largest[0]
        size = max(_LEAST_SPAN, _SPAN_WORK // self.spec.size**2)
        size = -(-self.design.rows // -(-self.design.rows // size))  # equal spans
        self._spans = threads.spans(self.design.rows, size + -size % 256)

    def null_start(self, fitter: Fitter, alpha: float) -> Start:
        """With equal probabilities, the Hessian is a multiple of the Gram matrix."""
        block = Block(self.design, np.broadcast_to(0.0, self.design.rows), self.weight)

        def gram(span: slice) -> Array:
            part = block.cut(span)
            return part.design.gram(part.weight_column())[0]

        hessian, penalty = threads.fold(gram, self._spans) / 4, fitter.problem(alpha).penalty
        weak = (Cholesky(hessian, penalty.free, penalty.ridge).pivots <= WEAK_PIVOT).any()
        return Start(None, hessian, list(fitter.attempt(alpha).basis.aliased) if weak else [])

    def start_at(self, model: Model, outcome: Outcome) -> Start:
        """From a fit to these rows."""
        hessian = self._pass([outcome], model.centred_coef, grams=1).grams[0]
        return Start(model.centred_coef[0], hessian, list(map(self.spec.labels.index, model.aliased_terms)))

    def over_batches(self, fit_batch: Callable[[Array], None], places: Array) -> None:
        """Each fit of a batch holds a few bytes for every row meanwhile."""
        rows = self.design.rows
        most = (
            _BATCH_OF_FEW_ROWS if rows <= _FEW_ROWS else _BATCH if rows <= _MANY_ROWS else _BATCH_OF_MANY_ROWS
        )
        batches = [places[span] for span in threads.spans(len(places), most)]
        # A long batch keeps the threads busy by itself, and Ctrl-C must be heard between its spans.
        for some in [[batch] for batch in batches] if len(self._spans) > _MANY_SPANS else [batches]:
            threads.run(fit_batch, some)

    def settle(
        self,
        plan: Plan,
        outcomes: Sequence[Outcome],
        own_rows: Sequence[Callable[[], Rows]],
        start: Start,
        places: Array,
        results: Results,
    ) -> None:
        """Solve the fits. Of few rows, one that is left over tries the other engine on its `own_rows`."""
        status, stack = self._fit(plan, outcomes, start, places)
        results.settle(places, status, stack)
        if not is_small(plan, self.design.rows) or outcomes[0].meat is not None:
            return
        for k in np.flatnonzero(status == UNDECIDED).tolist():
            rows, place = own_rows[k](), places[k : k + 1]
            rows = rows if rows.weight is None else rows.take(np.flatnonzero(rows.weight))
            results.settle(place, *fit_small(plan, rows, np.array([rows.features.rows]), place))

    def _fit(
        self, plan: Plan, outcomes: Sequence[Outcome], start: Start, places: Array
    ) -> tuple[Array, Stack]:
        count, totals = len(outcomes), np.array([outcome.totals for outcome in outcomes], float)
        has_both, moments = totals.min(axis=1) > 0, np.tile(self.moments, (count, 1, 1))
        coef = plan.null_start(
            totals, 0.0 if self.offset is None else summarise(self.offset).total / len(self.offset)
        )
        null_loss, null_known = plan.null_loss(totals), has_both
        if self.offset is not None:
            only_intercept = np.arange(int(self.spec.intercept))
            null = _Descent(self, outcomes, only_intercept, np.zeros(coef.shape), coef, start.hessian)
            null.run(has_both)
            coef, null_loss, null_known = null.coef, null.loss, null.solved
        if start.coef is not None:
            coef = np.tile(start.coef, (count, 1))
        own = np.flatnonzero([outcome.weight is not self.weight for outcome in outcomes])
        if plan.template.standardize and len(own):  # the penalty needs them first
            moments[own] = self._pass(
                [outcomes[k] for k in own.tolist()], coef[own], moments=len(own)
            ).moments
        free = np.setdiff1d(self.spec.fitted, start.aliased).astype(np.int64)
        descent = _Descent(self, outcomes, free, plan.ridges(moments), coef, start.hessian, moments)
        descent.run(null_known)
        # A level without rows has no place in its fit, even if a penalty would settle it.
        solved = descent.solved & (moments[:, 0, : self.spec.size - self.spec.n_numeric] > 0).all(axis=1)
        roles = np.full(coef.shape, FIXED, np.int8)
        roles[:, free], roles[:, start.aliased] = FREE, ALIASED
        for k in np.flatnonzero(solved).tolist():
            if (meat := outcomes[k].meat) is not None:
                bread = descent.inverse[k]
                sandwich = times_transposed(bread, times_transposed(bread, meat(descent.coef[k : k + 1])))
                descent.inverse[k] = (sandwich + sandwich.T) / 2
                solved[k] = (sandwich.diagonal() >= _LEAST_SANDWICH * bread.diagonal()).all()
        optima = Optima(
            roles,
            np.repeat(self.centre, count, axis=0),
            descent.coef,
            descent.inverse,
            moments,
            totals,
            descent.loss,
            null_loss,
            np.array([outcome.n_rows for outcome in outcomes]),
            descent.passes,
        )
        return np.select([~has_both, solved], [ONE_CLASS, OK], UNDECIDED), plan.stack(places, optima, solved)

    def _pass(
        self,
        outcomes: Sequence[Outcome],
        coef: Array,
        grams: int = 0,
        moments: int = 0,
        measured: Array | bool = True,
    ) -> Sums:
        """The leading fits also get their Hessians, and their moments. Those `measured` get their loss."""
        (count, size), by_column = coef.shape, np.array(coef.T, order="C")
        table = np.array([(*describe(o.events), *describe(o.weight)) for o in outcomes], np.int64)
        weighted = np.array([o.weight is not None and o.weight.dtype != bool for o in outcomes])
        losses = np.where(measured, np.where(weighted, WEIGHTED, UNWEIGHTED), NO_LOSS).astype(np.int64)
        tile_rows = 256 if grams else 128

        def over(span: slice) -> Sums:
            numeric, categories, _, rows = self.design.cut(span).kernel_arguments(tile_rows)
            shapes = count, count, (count, size), (grams, size * size), (moments, 2 * size)
            out = Sums(*(np.zeros(shape) for shape in shapes))
            work, offset = shared.workspace(tile_rows, size, count), describe(self.offset)
            shared.shared_pass(numeric, categories, rows, table, losses, offset, by_column, work, out)
            return out

        sums = threads.fold(over, self._spans, lambda a, b: Sums(*map(np.add, a, b)))
        hessians = sums.grams.reshape(grams, size, size)
        algebra.mirror(hessians)
        return sums._replace(grams=hessians, moments=self.design.with_squares_of_ones(sums.moments))


class _Descent:
    """Each array has a row for each fit. `moments` are filled in for those with weights of their own."""

    def __init__(
        self,
        rows: Together,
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
        sums = self._rows._pass(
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
