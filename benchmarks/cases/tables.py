"""A raw table to a model with each kind of term, and its stability, through each interface."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

import fastlogit as fl
from benchmarks import libraries as lib
from benchmarks import table_peers
from benchmarks.book import Book
from benchmarks.interfaces import Stored, small_and_large, through
from benchmarks.spec import Peer

COLUMNS = [*(f"n{j}" for j in range(8)), "c0", "c1"]
LATER_ROWS = 5000


@dataclass(frozen=True)
class Loans(Stored, Book):
    """Eight of the book's numbers, three of them with gaps, and its two smallest categories."""

    mean_logit: float = -1.0

    @cached_property
    def X(self):
        return lib.pandas.DataFrame({name: self._columns_and_logits[0][name] for name in COLUMNS})

    @cached_property
    def later(self):
        """Other rows, on which to judge a model."""
        return replace(self, rows=LATER_ROWS).frame

    @cached_property
    def later_path(self):
        return self.written(self.later, "later")

    @cached_property
    def grown(self):
        """As many rows, in which every number has grown by 3%."""
        return self.frame.assign(**{name: 1.03 * self.X[name] for name in self.X.select_dtypes("number")})

    @cached_property
    def grown_path(self):
        return self.written(self.grown, "grown")

    @cached_property
    def formula_model(self):
        return fl.fit(self.frame, table_peers.FORMULA)

    @cached_property
    def glum_score(self):
        return table_peers.formula(self.frame)


def later_loss(data, fitted):
    """The log loss on other rows, of our model, a peer's scoring function or its scores."""
    score = fitted.probability if isinstance(fitted, fl.Model) else fitted
    return [float(lib.sk_metrics.log_loss(data.later["y"], score(data.later) if callable(score) else score))]


def _fit(name, rows, peer, judging, *forms, y="y", **options):
    def ours(frame):
        return fl.fit(frame, y, **options)

    return through(
        small_and_large(f"fit.{name}", Loans(rows), ours, peer, answer=later_loss, **judging), *forms
    )


def _strongest(data, values):
    """Negated, since the better bins have the higher value."""
    return [-float(values[0])]


def _stability(X, new):
    return fl.stability(X, new, exclude=["y"])["psi"]


def _numpy_stability(frame, grown):
    return table_peers.stability(frame.drop(columns="y"), grown)


def _numpy_file_stability(path, grown_path):
    return _numpy_stability(*map(lib.pandas.read_parquet, (path, grown_path)))


SAME_MODEL, OTHER_KNOTS = {"rtol": 1e-4}, {"rtol": 0.03}
OTHER_BINS = {"minimised": True}  # ours must be as good, and the peer's time counts even if its are not
binning = partial(Peer, "fastbinning + scikit-learn", may_stop_short=True)
ELSEWHERE = ("files", "dask")

CASES = [
    *_fit(
        "formula",
        500_000,
        Peer("glum", table_peers.formula),
        SAME_MODEL,
        "polars",
        *ELSEWHERE,
        y=table_peers.FORMULA,
    ),
    *_fit(
        "indicators", 500_000, Peer("scikit-learn", table_peers.indicators), SAME_MODEL, missing="indicator"
    ),
    *_fit(
        "splines",
        200_000,
        Peer("scikit-learn", table_peers.splines),
        OTHER_KNOTS,
        *ELSEWHERE,
        transform="spline",
        missing="indicator",
    ),
    *_fit("bins", 200_000, binning(table_peers.bins), OTHER_BINS, transform="bins"),
    *_fit("woe", 500_000, binning(table_peers.woe), OTHER_BINS, *ELSEWHERE, transform="woe"),
    *through(
        small_and_large(
            "information_value",
            Loans(500_000),
            lambda frame: fl.information_value(frame, "y", transform="woe")["iv"],
            Peer("fastbinning", table_peers.information_values, may_stop_short=True),
            answer=_strongest,
            minimised=True,
        ),
        "files",
    ),
    small_and_large(
        "model.probability.formula",
        Loans(500_000),
        lambda formula_model, frame: formula_model.probability(frame),
        Peer("glum", lambda glum_score, frame: glum_score(frame)),
        rtol=1e-3,
    ),
    small_and_large(
        "model.probability.formula.files",
        Loans(500_000),
        lambda formula_model, path: formula_model.probability(path),
        Peer("glum", lambda glum_score, path: glum_score(lib.pandas.read_parquet(path))),
        rtol=1e-3,
    ),
    small_and_large(
        "model.probability.formula.dask",
        Loans(500_000),
        lambda formula_model, dask_frame: np.asarray(formula_model.probability(dask_frame).compute()),
        Peer("glum", lambda glum_score, dask_frame: glum_score(dask_frame.compute())),
        rtol=1e-3,
    ),
    small_and_large(
        "stability",
        Loans(500_000),
        lambda frame, grown: _stability(frame, grown),
        Peer("NumPy", _numpy_stability),
    ),
    small_and_large(
        "stability.files",
        Loans(500_000),
        lambda path, grown_path: _stability(path, grown_path),
        Peer("pandas + NumPy", _numpy_file_stability),
    ),
]
