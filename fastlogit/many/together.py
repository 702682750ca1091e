"""The engine for fits to the same X: they share each read, and differ in their outcomes and weights."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.fitting.fitter import Fitter
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import summarise
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.kernels.runtime import threads
from fastlogit.many.general import OK, ONE_CLASS, UNDECIDED
from fastlogit.many.plan import Optima, Plan
from fastlogit.many.results import Results
from fastlogit.many.rows import Rows
from fastlogit.many.shared_descent import Descent
from fastlogit.many.shared_rows import Outcome, SharedRows
from fastlogit.many.small import fit_small, is_small
from fastlogit.many.stack import ALIASED, FIXED, FREE, Stack
from fastlogit.model.fitted import Model
from fastlogit.solver.cholesky import Cholesky, times_transposed

_MANY_SPANS = 8
_LEAST_SANDWICH = 1e-6  # of the classical variance; a smaller one may be rounding
_BATCH, _BATCH_OF_FEW_ROWS, _BATCH_OF_MANY_ROWS = 24, 48, 6
_FEW_ROWS, _MANY_ROWS = 1 << 15, 1 << 19


class Start(NamedTuple):
    coef: Array | None  # None for the model with only an intercept
    hessian: Array  # without the ridge
    aliased: list[int]  # in all the rows, and so in any of them


class Together(SharedRows):
    def null_start(self, fitter: Fitter, alpha: float) -> Start:
        """With equal probabilities, the Hessian is a multiple of the Gram matrix."""
        block = Block(self.design, np.broadcast_to(0.0, self.design.rows), self.weight)

        def gram(span: slice) -> Array:
            part = block.cut(span)
            return part.design.gram(part.weight_column())[0]

        hessian, penalty = threads.fold(gram, self.spans) / 4, fitter.problem(alpha).penalty
        weak = (Cholesky(hessian, penalty.free, penalty.ridge).pivots <= WEAK_PIVOT).any()
        return Start(None, hessian, list(fitter.attempt(alpha).basis.aliased) if weak else [])

    def start_at(self, model: Model, outcome: Outcome) -> Start:
        """From a fit to these rows."""
        hessian = self.sums([outcome], model.centred_coef, grams=1).grams[0]
        return Start(model.centred_coef[0], hessian, list(map(self.spec.labels.index, model.aliased_terms)))

    def over_batches(self, fit_batch: Callable[[Array], None], places: Array) -> None:
        """Each fit of a batch holds a few bytes for every row meanwhile."""
        rows = self.design.rows
        most = (
            _BATCH_OF_FEW_ROWS if rows <= _FEW_ROWS else _BATCH if rows <= _MANY_ROWS else _BATCH_OF_MANY_ROWS
        )
        batches = [places[span] for span in threads.spans(len(places), most)]
        # A long batch keeps the threads busy by itself, and Ctrl-C must be heard between its spans.
        for some in [[batch] for batch in batches] if len(self.spans) > _MANY_SPANS else [batches]:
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
            null = Descent(self, outcomes, only_intercept, np.zeros(coef.shape), coef, start.hessian)
            null.run(has_both)
            coef, null_loss, null_known = null.coef, null.loss, null.solved
        if start.coef is not None:
            coef = np.tile(start.coef, (count, 1))
        own = np.flatnonzero([outcome.weight is not self.weight for outcome in outcomes])
        if plan.template.standardize and len(own):  # the penalty needs them first
            moments[own] = self.sums([outcomes[k] for k in own.tolist()], coef[own], moments=len(own)).moments
        free = np.setdiff1d(self.spec.fitted, start.aliased).astype(np.int64)
        descent = Descent(self, outcomes, free, plan.ridges(moments), coef, start.hessian, moments)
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
