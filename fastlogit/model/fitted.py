"""The model that users hold."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit.errors import InputError, require
from fastlogit.inference import tables
from fastlogit.inputs.arrays import Array, comes_from
from fastlogit.inputs.by_class import with_classes
from fastlogit.model import scoring
from fastlogit.model.record import Record
from fastlogit.table import Table
from fastlogit.terms.bins_tables import bins_table, cuts_by_column

if TYPE_CHECKING:
    from fastlogit.inference.summary import Summary
    from fastlogit.production.document import Document
    from fastlogit.production.scorecard import Scorecard


class Model(Record):
    """A fitted logistic regression: immutable, small, and holding no training rows.

    Scoring takes what `fit` takes in memory, files, or a Dask collection. A frame's columns are matched by
    name. A level that the fit did not see is an error, unless `unseen` is "baseline" or "other".
    """

    def probability(self, X: Any, *, offset: Any = None, unseen: str = "error", strata: Any = None) -> Any:
        """The positive class's probability, (n,); for more classes (n, K), in the order of `classes`.

        After a fit with `strata`, each row's share of its stratum. X needs their column, or pass them here.
        """
        if self.strata is not None or strata is not None:
            from fastlogit.model.shares import shares

            return shares(self, X, strata, offset, unseen)
        p = self._apply(partial(scoring.scores, self, True, unseen), X, offset, self.n_probabilities)
        return with_classes(p, self.labels) if self.ordinal else p

    def log_odds(self, X: Any, *, offset: Any = None, unseen: str = "error") -> Any:
        """The linear scores, shaped like `probability`. An ordinal model has one, x·coef plus any offset."""
        return self._apply(partial(scoring.scores, self, False, unseen), X, offset, len(self.centred_coef))

    def predict(
        self,
        X: Any,
        threshold: float | None = None,
        *,
        offset: Any = None,
        unseen: str = "error",
        strata: Any = None,
    ) -> Any:
        """The positive class where its probability is at least the threshold; for more, the most probable.

        After a fit with `strata`, the positive class goes to the row with the largest share of each.
        """
        if self.strata is not None or strata is not None:
            from fastlogit.model.shares import choices

            if threshold is not None:
                self.refuse_strata("A threshold")
            return choices(self, X, strata, offset, unseen)
        return self._apply(partial(scoring.predictions, self, threshold, unseen), X, offset, None)

    def _apply(self, function: Callable[..., Array], X: Any, offset: Any, width: int | None = 1) -> Any:
        """The function gives `width` numbers for each row, or else a label."""
        if type(X) is np.ndarray:
            return function(X, offset)
        from fastlogit.rows.streams import as_files, is_files, score_files

        if is_files(X):
            if not isinstance(offset, str | int | float | None):
                raise InputError("With files, offset must be the name of a column, or one number.")
            column = self.offset_column if offset is None else offset if isinstance(offset, str) else None
            files, score = as_files(X, self.spec.schema.na), partial(function, offset=offset)
            return score_files(files, self.known_values, column, score, self.share_columns)
        if not comes_from(X, "dask"):
            return function(X, offset)
        from fastlogit.rows.dask_parts import map_rows

        meta = self.classes[:0] if width is None else np.empty(0 if width == 1 else (0, width))
        if isinstance(offset, str | None):
            return map_rows(X, partial(function, offset=offset), meta)
        return map_rows(X, function, meta, offset=offset)

    def with_threshold(self, threshold: float) -> "Model":
        """A copy whose `predict` uses this threshold."""
        return replace(self, threshold=scoring.as_threshold(self, threshold))

    def coefficients(self, level: float = 0.95, *, per: Mapping[str, float] | None = None) -> Table:
        """Estimates, standard errors, Wald tests and intervals, and odds ratios.

        `per={"balance": 1000}` gives that term's odds ratio for 1,000 units.
        """
        return tables.coefficients(self, level, {} if per is None else per)

    def bins(self) -> Table:
        """Each bin of the `bins` and `woe` terms, with its rows, event rate and weight of evidence."""
        return bins_table(self.spec.terms, self.labels)

    @property
    def cuts(self) -> dict[str, list[Any]]:
        """For each binned column, what `cuts=` takes: the numbers between its bins, or lists of levels."""
        return cuts_by_column(self.spec.terms)

    def importance(self) -> Table:
        """Coefficients per standard deviation of their term, largest first."""
        return tables.importance(self)

    def term_tests(self) -> Table:
        """One Wald test for each whole term, over all its coefficients and all classes."""
        return tables.term_tests(self)

    def likelihood_ratio_test(self) -> tables.ChiSquareTest:
        """The test against the model with only an intercept and the offset."""
        return tables.likelihood_ratio_test(self)

    def marginal_effects(
        self, X: Any, *, sample_weight: Any = None, offset: Any = None, level: float = 0.95
    ) -> Table:
        """The mean change in probability over X's rows: per unit of a number, or from a baseline level."""
        from fastlogit.inference.effects import marginal_effects

        return marginal_effects(self, X, sample_weight, offset, level)

    def contrast(
        self,
        X: Any,
        column: str | int,
        values: Any = None,
        scale: str = "difference",
        by: Any = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        level: float = 0.95,
    ) -> Table:
        """The mean probability over X's rows with `column` at each of `values`, against that at the first.

        `scale` may also be "ratio" or "odds_ratio", and `by` gives a result for each group of rows.
        """
        from fastlogit.inference.contrasts import contrast

        return contrast(self, X, column, values, scale, by, sample_weight, offset, level)

    def probability_interval(self, X: Any, *, offset: Any = None, level: float = 0.95) -> Table:
        """Each row's probability, with its confidence interval."""
        from fastlogit.inference.intervals import probability_interval

        return probability_interval(self, X, offset, level)

    def effect_curve(self, column: str | int, *, X: Any = None, level: float = 0.95) -> Table:
        """What `plot.effect` draws: the probability along one input, with the others at typical values."""
        from fastlogit.inference.curves import effect_curve

        return effect_curve(self, column, X, level)

    def diagnostics(self, X: Any, y: Any, *, sample_weight: Any = None, offset: Any = None) -> Table:
        """Each training row's Pearson and deviance residuals, leverage and Cook's distance."""
        from fastlogit.inference.diagnostics import diagnostics

        return diagnostics(self, X, y, sample_weight, offset)

    def vif(self) -> Table:
        """Each whole term's generalised variance inflation factor."""
        from fastlogit.inference.vif import vif

        return vif(self)

    def profile_intervals(self, X: Any, y: Any, *, level: float = 0.95, **data: Any) -> Table:
        """Profile-likelihood intervals. Pass the training data again, with `sample_weight` and `offset`."""
        from fastlogit.inference.profile import profile_intervals

        return profile_intervals(self, X, y, level, data)

    def scorecard(self, points: float = 600, odds: float = 50, pdo: float = 20) -> "Scorecard":
        """Whole points for each bin and level: `points` at `odds` to 1 against, `pdo` more at twice that."""
        from fastlogit.production.scorecard import scorecard

        return scorecard(self, points, odds, pdo)

    def contributions(self, X: Any, *, offset: Any = None, unseen: str = "error") -> Table:
        """Each input column's share of each row's log-odds, against the training mean."""
        from fastlogit.production.contributions import contributions

        return contributions(self, X, offset, unseen)

    def reasons(self, X: Any, top: int = 4, *, unseen: str = "error") -> Table:
        """The columns that raise each row's risk most, in order; None where no further one raises it."""
        from fastlogit.production.contributions import reasons

        return reasons(self, X, top, unseen)

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        *,
        keep: Sequence[str] = (),
        offset: str | float | None = None,
        unseen: str = "error",
    ) -> str:
        """One SELECT of the `keep` columns and `probability`, which is NULL for a row that Python refuses."""
        require("sqlglot", "sql")
        from fastlogit.production.sql import to_sql

        return to_sql(self, table, dialect, keep, offset, unseen)

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn `LogisticRegression`; with categories, a `Pipeline` that ends in one."""
        if self.ordinal:
            raise InputError("scikit-learn has no ordinal model to export to. Score with probability.")
        require("sklearn", "sklearn")
        from fastlogit.production.to_sklearn import to_sklearn

        return to_sklearn(self)

    def proportional_odds_test(self, X: Any, y: Any = None, **data: Any) -> Table:
        """Score tests that an ordinal model's slopes are the same at every cutpoint: all, then each term's.

        Pass the training data again, with `sample_weight` and `offset`.
        """
        from fastlogit.inference.proportional_odds import proportional_odds_test

        return proportional_odds_test(self, X, y, data)

    def summary(self) -> "Summary":
        """What was fitted, to what, and the coefficient table; as text that also shows in a notebook."""
        from fastlogit.inference.summary import summarise

        return summarise(self)

    def report(
        self,
        samples: Mapping[str, Any],
        target: str | None = None,
        *,
        scorecard: "Scorecard | None" = None,
        sample_weight: str | None = None,
        offset: str | None = None,
        weight_kind: str = "auto",
        grades: Any = None,
    ) -> "Document":
        """The model's document, whose `to_html(path)` writes one page. The first sample is the reference.

        A sample is a frame, files or a pair (X, y). `target`, by default the fit's, names a column, as do
        `sample_weight` and `offset`. A sample that lacks the target gets only its stability.
        """
        from fastlogit.production.document import document
        from fastlogit.production.stability_samples import Roles

        roles = Roles(sample_weight, offset, self.target if target is None else target)
        return document(self, samples, roles, scorecard, weight_kind=weight_kind, grades=grades)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON. An earlier file is replaced whole or not at all."""
        from fastlogit.model.storage import write

        write(self, path)

    def __repr__(self) -> str:
        terms = self.by_term.shape[1]
        return f"<fastlogit.Model: {len(self.labels)} classes, {terms:,} terms, {self.n_rows:,} rows>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
