"""The result of many fits."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.many import scoring, storage, tables
from fastlogit.many.general import OK, STATUSES
from fastlogit.many.record import FitsRecord
from fastlogit.model.fitted import Model
from fastlogit.model.record import frozen
from fastlogit.table import Table


class Fits(FitsRecord):
    """Many fitted models: one for each group, target or resample. It is immutable, and holds no rows.

    The arrays have a row for each of `labels`. A failed fit has NaN, as has a term that a fit lacks.
    """

    @cached_property
    def _estimates(self) -> tables.Estimates:
        return tables.estimates(self)

    @property
    def coef(self) -> Array:
        """(fits, p), for the `terms` after the intercept; (fits, K, p) for three classes or more."""
        return self._by_score(self._estimates.coef[:, :, self.has_intercept :])

    @property
    def se(self) -> Array:
        """The standard errors of `coef`."""
        return self._by_score(self._estimates.se[:, :, self.has_intercept :])

    @cached_property
    def intercept(self) -> Array:
        coef = self._estimates.coef
        none = np.where(np.isnan(coef).all(axis=2), np.nan, 0.0)
        return frozen(self._by_score(coef[:, :, 0] if self.has_intercept else none))

    def _by_score(self, values: Array) -> Array:
        return values if self.classes else values[:, 0]

    def __getitem__(self, label: Any) -> Model:
        """The model with this label. That of a failed fit is an error that says why there is none."""
        if (place := self.place_of(label)) is None:
            raise KeyError(f"No fit has the label {label!r}; there are {listing(self.names)}.")
        return self.model_at(place)

    def __contains__(self, label: Any) -> bool:
        return self.place_of(label) is not None

    def __iter__(self) -> Iterator[Any]:
        """The labels, as with a dict."""
        return iter(self.names)

    def coefficients(self, level: float = 0.95) -> Table:
        """A row for each fit and term, with its estimate, error, test and interval, and the status."""
        return tables.coefficients(self, self._estimates, level)

    def intervals(self, level: float = 0.95) -> Table:
        """A bootstrap's percentile intervals, beside the data's own estimates and the draws' deviation."""
        if self.model is None:
            raise InputError(
                "Only a bootstrap has intervals over its fits. Each fit's are in coefficients()."
            )
        return tables.intervals(self, self.model, self._estimates, level)

    def probability(
        self,
        X: Any,
        *,
        by: Any = None,
        offset: Any = None,
        unseen: str = "error",
        unseen_group: str = "error",
    ) -> Array:
        """Of `fit_by`, each row's by its own group's model: (n,). Else a column for each fit: (n, fits).

        Three or more classes add an axis. A failed fit gives NaN. `by` holds or names the rows' groups, and
        by default names the same columns as in the fit. A group without a fit is an error, unless
        `unseen_group` is "nan". `offset` and `unseen` are as for one model.
        """
        return scoring.probability(self, X, by, offset, unseen, unseen_group)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON. An earlier file is replaced whole or not at all."""
        storage.write(self, path)

    def __repr__(self) -> str:
        counts = np.bincount(self.codes, minlength=len(STATUSES)).tolist()
        failed = "".join(f", {n:,} {STATUSES[code]}" for code, n in enumerate(counts) if n and code != OK)
        return f"<fastlogit.Fits: {len(self):,} by {self.kind}, {len(self.terms):,} terms{failed}>"
