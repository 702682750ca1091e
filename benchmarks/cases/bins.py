"""From the raw book to a weight-of-evidence model, and scoring with it. All bin under the same limits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks.book import ALIKE, LEVELS, NUMBERS, UNTUNED, Book, ranking_loss
from benchmarks.libraries import Lazy, sk_linear
from benchmarks.spec import Case, Peer

fastbinning, optbinning = Lazy("fastbinning"), Lazy("optbinning")
MAX_BINS, MIN_SHARE = 10, 0.02


def _raw(X, name):
    """fastbinning takes floats, or a category's codes."""
    return X[name].cat.codes.to_numpy(np.int32) if name in LEVELS else X[name].to_numpy()


def _regression(weights_of_evidence, y):
    return sk_linear.LogisticRegression(solver="newton-cholesky").fit(weights_of_evidence, y)


class FastBinning:
    """It leaves out the standard errors, which ours include."""

    def __init__(self, X, y):
        self.binners = {
            name: (fastbinning.CategoricalBinning if name in LEVELS else fastbinning.NumericalBinning)(
                MAX_BINS, MIN_SHARE, 1.0
            )
            for name in X.columns
        }
        labels = y.astype(np.int32)
        columns = [binner.fit_transform(_raw(X, name), labels) for name, binner in self.binners.items()]
        self.regression = _regression(np.array(columns).T, y)

    def probability(self, X):
        columns = [binner.transform(_raw(X, name)) for name, binner in self.binners.items()]
        return self.regression.predict_proba(np.array(columns).T)[:, 1]


class OptBinning:
    def __init__(self, X, y):
        self.process = optbinning.BinningProcess(
            list(X.columns),
            max_n_bins=MAX_BINS,
            min_bin_size=MIN_SHARE,
            min_prebin_size=MIN_SHARE,
            categorical_variables=list(LEVELS),
            binning_fit_params={name: {"monotonic_trend": "auto_asc_desc"} for name in NUMBERS},
        )
        self.regression = _regression(self.process.fit_transform(X, y, metric_missing="empirical"), y)

    def probability(self, X):
        return self.regression.predict_proba(self.process.transform(X, metric_missing="empirical"))[:, 1]


def _fit(X, y):
    model = fl.fit(X, y, transform="woe")
    model.coefficients()
    return model


@dataclass(frozen=True)
class BinnedBook(Book):
    @cached_property
    def model(self):
        return _fit(self.X, self.y)

    @cached_property
    def fastbinning_model(self):
        return FastBinning(self.X, self.y)


def _ranking_loss_of_model(data, model):
    return ranking_loss(data, model.probability(data.X))


PEER = "fastbinning + scikit-learn"

CASES = [
    Case(
        "fit.book.woe",
        BinnedBook(),
        _fit,
        (
            Peer(PEER, lambda X, y: FastBinning(X, y), **UNTUNED),
            Peer("optbinning + scikit-learn", OptBinning, **UNTUNED),
        ),
        target=6,
        answer=_ranking_loss_of_model,
        **ALIKE,
    ),
    Case(
        "model.probability.book.woe",
        BinnedBook(),
        lambda model, X: model.probability(X),
        (Peer(PEER, lambda fastbinning_model, X: fastbinning_model.probability(X), **UNTUNED),),
        target=3,
        answer=ranking_loss,
        **ALIKE,
    ),
    Case(
        "model.probability.book.woe.one_row",
        BinnedBook(100_000),
        lambda model, row: model.probability(row),
        max_seconds=30e-6,
        sizes=(),
        group="headline",
    ),
]
