"""From the raw book to a weight-of-evidence model, and scoring with it. All bin under the same limits."""

from dataclasses import dataclass
from functools import cached_property

import fastlogit as fl
from benchmarks.book import ALIKE, LEVELS, NUMBERS, UNTUNED, Book, ranking_loss
from benchmarks.libraries import Lazy, sk_linear
from benchmarks.spec import Case, Peer
from benchmarks.table_peers import MAX_BINS, MIN_SHARE, woe_of

optbinning = Lazy("optbinning")


def _optbinning(X, y):
    process = optbinning.BinningProcess(
        list(X.columns),
        max_n_bins=MAX_BINS,
        min_bin_size=MIN_SHARE,
        min_prebin_size=MIN_SHARE,
        categorical_variables=list(LEVELS),
        binning_fit_params={name: {"monotonic_trend": "auto_asc_desc"} for name in NUMBERS},
    )
    regression = sk_linear.LogisticRegression(solver="newton-cholesky")
    regression.fit(process.fit_transform(X, y, metric_missing="empirical"), y)
    return lambda table: regression.predict_proba(process.transform(table, metric_missing="empirical"))[:, 1]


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
        return woe_of(self.X, self.y)


def _ranking_loss_of_model(data, model):
    return ranking_loss(data, getattr(model, "probability", model)(data.X))


PEER = "fastbinning + scikit-learn"

CASES = [
    Case(
        "fit.book.woe",
        BinnedBook(),
        _fit,
        (
            Peer(PEER, woe_of, **UNTUNED),
            Peer("optbinning + scikit-learn", _optbinning, **UNTUNED),
        ),
        target=6,
        answer=_ranking_loss_of_model,
        **ALIKE,
    ),
    Case(
        "model.probability.book.woe",
        BinnedBook(),
        lambda model, X: model.probability(X),
        (Peer(PEER, lambda fastbinning_model, X: fastbinning_model(X), **UNTUNED),),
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
