"""One fit for each resample of the rows."""

from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.source import Source
from fastlogit.errors import InputError
from fastlogit.inference.sandwich import clustered_meat, robust_meat
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.options import as_count
from fastlogit.many.fits import Fits
from fastlogit.many.general import General
from fastlogit.many.options import open_whole, split
from fastlogit.many.plan import Plan
from fastlogit.many.results import Results
from fastlogit.many.rows import Rows, in_memory
from fastlogit.many.shared_rows import Outcome
from fastlogit.many.together import Together
from fastlogit.metrics.draws import Draws
from fastlogit.model.fitted import Model
from fastlogit.model.record import ASK_WEIGHT_KIND
from fastlogit.progress import progress_bar
from fastlogit.training.training import Training

_MOST_UNITS = 2.0**62


def bootstrap(
    X: Any, y: Any = None, *, draws: int = 1000, seed: int | None = 0, progress: bool = False, **options: Any
) -> Fits:
    """One model for each resample of the rows, with replacement. `options` are those of `fit`.

    With `cluster`, whole clusters are drawn. A count stands for so many rows, each drawn by itself. The
    result has `.intervals()`, and the fit to the data itself as `.model`.
    """
    data, settings, alpha = split(options)
    source = Draws(count := as_count(draws, "draws"), seed)
    X, y, data = in_memory(X, y, data, progress)
    with (
        open_whole(X, y, data, settings, alpha) as fitter,
        progress_bar(progress, "Resampling", "fits", count) as advance,
    ):
        resamples, results = Resamples(fitter.training, source), Results(count, advance)
        model = fitter.model(alpha, fitter.solve(alpha))
        if plan := Plan.of(fitter, alpha, data | settings, count, sandwich=True):
            _fit_together(plan, model, resamples, results)
        general = General(fitter.training, data, settings, alpha)
        results.attempt_the_rest(np.arange(count), lambda draw: general.fit(resamples.rows_of(draw)))
    return results.fits("draw", range(count), model.terms, 0, classes=model.labels, model=model)


class Resamples:
    """Each comes in two forms: as rows of its own, and as weights on the data's rows."""

    def __init__(self, training: Training, draws: Draws) -> None:
        rows, self._draws = Rows.of(training), draws
        if rows.weight is not None and training.survey.used_rows < training.survey.rows:
            rows = rows.take(np.flatnonzero(rows.weight))
        self._units, self._amounts = rows.features.rows, None
        if rows.cluster is not None:
            names, numbers = np.unique(rows.cluster, return_inverse=True)
            rows, self._units = rows._replace(cluster=numbers), len(names)
        elif training.weight_kind == "unknown":
            raise InputError(
                f"A count is resampled row by row, and a sampling weight whole. {ASK_WEIGHT_KIND}."
            )
        elif training.weight_kind == "counts" and rows.weight is not None:
            amounts = rows.weight[:, None].astype(float)
            if training.survey.proportions:  # the non-events and the events
                amounts = amounts * training.family.class_shares(np.asarray(rows.y, float))
            if not 2 <= amounts.sum() < _MOST_UNITS:
                raise InputError(
                    f"The counts add up to {amounts.sum():g} rows, which cannot be resampled. "
                    'If they are sampling weights, pass weight_kind="sampling".'
                )
            self._amounts = amounts
        self.rows = rows

    def _counted(self, draw: int, amounts: Array) -> tuple[Array | Coded, Array]:
        counts = self._draws.counts(draw, amounts)
        weight = counts.sum(axis=1)
        return self.rows.y if counts.shape[1] == 1 else counts[:, 1] / np.maximum(weight, 1), weight

    def copies(self, draw: int) -> Array:
        """Of each row."""
        return self._draws.copies(draw, self._units, self.rows.cluster)

    def rows_of(self, draw: int) -> Rows:
        if self._amounts is not None:
            y, weight = self._counted(draw, self._amounts)
            return self.rows._replace(y=y, weight=weight).take(np.flatnonzero(weight))
        copies = self.copies(draw).astype(np.int64)
        chosen = np.repeat(np.arange(len(copies)), copies)
        rows = self.rows.take(chosen)
        if rows.cluster is None:
            return rows
        copy = np.arange(len(chosen)) - (np.cumsum(copies) - copies)[chosen]
        return rows._replace(cluster=rows.cluster + copy * self._units)  # each copy is a cluster of its own

    def outcome_of(self, plan: Plan, data: Block, draw: int) -> Outcome:
        if self._amounts is not None:
            y, weight = self._counted(draw, self._amounts)
            outcome, copies = Outcome.of(data.y if y is self.rows.y else plan.events(y), weight), None
        else:
            copies = self.copies(draw)
            weight = copies if data.weight is None else np.multiply(copies, data.weight, dtype=float)
            drawn = self._units if self.rows.cluster is None else int(copies.sum())
            outcome = Outcome.of(data.y, weight)._replace(n_rows=drawn)
        if plan.template.covariance_kind in (None, "classical"):
            return outcome
        return outcome._replace(meat=partial(self._meat, plan.template, data, outcome, copies))

    def _meat(self, model: Model, data: Block, outcome: Outcome, copies: Array | None, coef: Array) -> Array:
        if data.group is None and model.weight_kind != "sampling":
            drawn = data._replace(y=outcome.events, weight=outcome.weight)
            return robust_meat(Source.of(drawn), model.family, coef, None, True)
        # Each copy adds the square of its own gradient.
        assert copies is not None
        source = Source.of(data.reweighted(np.sqrt(copies, dtype=float)))
        if data.group is None:
            return robust_meat(source, model.family, coef, None, False)
        return clustered_meat(source, model.family, coef, None, self._units)


def _fit_together(plan: Plan, model: Model, resamples: Resamples, results: Results) -> None:
    rows, together = resamples.rows, Together(plan, resamples.rows)
    data = Block(together.design, plan.events(rows.y), rows.weight, rows.offset, rows.cluster)
    start = together.start_at(model, Outcome.of(data.y, data.weight))

    def fit_batch(draws: Array) -> None:
        outcomes = [resamples.outcome_of(plan, data, draw) for draw in draws.tolist()]
        own_rows = [partial(resamples.rows_of, draw) for draw in draws.tolist()]
        together.settle(plan, outcomes, own_rows, start, draws, results)

    together.over_batches(fit_batch, np.arange(len(results.status)))
