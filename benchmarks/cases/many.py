"""Many fits in one call: by group, by target and by resample. Ours compute standard errors too."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import table_peers
from benchmarks.libraries import sk_linear, threadpoolctl
from benchmarks.spec import Case, Peer, Yardstick
from benchmarks.workloads import Workload

ROWS_BY_DRAW = 20  # 1,000 draws at the full size


@dataclass(frozen=True)
class Many(Workload):
    columns: int = 10
    targets: int = 1
    group_rows: int = 400

    @cached_property
    def X(self):
        return self._random(0).standard_normal((self.rows, self.columns))

    @cached_property
    def Y(self):
        coef = self._random(3).standard_normal((self.columns, self.targets)) / np.sqrt(self.columns)
        return self.X @ coef + self.mean_logit + self._random(1).logistic(size=(self.rows, self.targets)) > 0

    @cached_property
    def y(self):
        return self.Y[:, 0].copy()

    @cached_property
    def group(self):
        return self._random(4).permutation(self.rows) // self.group_rows

    @cached_property
    def table(self):
        import polars

        columns = {f"x{j}": column.copy() for j, column in enumerate(self.X.T)}
        return polars.DataFrame(columns | {"y": self.y_float, "group": self.group})


def _with_errors(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=fl.FastlogitWarning):
        fits = function(*arguments, **options)
    assert fits.se.shape == fits.coef.shape
    return fits.coef


def _by_group(table):
    return _with_errors(fl.fit_by, table, "y", "group")


def _scikit_learn(problems, tol):
    """At its best: one thread beats two on fits this small, and `tol` is the loosest that agrees."""
    with threadpoolctl.threadpool_limits(1):
        return np.array(
            [sk_linear.LogisticRegression(C=np.inf, tol=tol).fit(*one).coef_[0] for one in problems]
        )


def _resampled(X, y):
    random = np.random.default_rng(0)
    draws = (random.integers(0, len(y), len(y)) for _ in range(len(y) // ROWS_BY_DRAW))
    return _scikit_learn(((X[rows], y[rows]) for rows in draws), 1e-4)


def _means(workload, coef):
    return np.nanmean(coef, axis=0).tolist()


_SHARED = {"answer": _means, "sizes": ()}
CASES = [
    Case(
        "many.fit_by",
        Many(2_000_000),
        _by_group,
        (Peer("polars-statistics", table_peers.by_group, slow=True),),
        target=15,
        rtol=1e-4,
        group="headline",
        **_SHARED,
    ),
    Case(
        "many.fit_by.tiny",
        Many(3_000_000, columns=5, group_rows=30),
        _by_group,
        yardstick=Yardstick(
            "a tenth of the groups", lambda table: _by_group(table.filter(table["group"] % 10 == 0)), 12
        ),
        **_SHARED,
    ),
    Case("many.fit_by.large", Many(10_000_000, group_rows=1_000_000), _by_group, **_SHARED),
    Case(
        "many.fit_each",
        Many(50_000, columns=50, targets=200),
        lambda X, Y: _with_errors(fl.fit_each, X, Y),
        (Peer("scikit-learn", lambda X, Y: _scikit_learn(((X, y) for y in Y.T), 1e-6), slow=True),),
        target=8,
        rtol=1e-4,
        group="headline",
        **_SHARED,
    ),
    Case(
        "many.bootstrap",
        Many(20_000, columns=20),
        lambda X, y: _with_errors(fl.bootstrap, X, y, draws=len(y) // ROWS_BY_DRAW),
        (Peer("scikit-learn", _resampled, slow=True),),
        target=15,
        rtol=0.15,  # the draws differ
        group="headline",
        **_SHARED,
    ),
]
