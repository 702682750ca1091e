"""Each headline case beside the same work in NumPy, by which times from different machines can be compared.

Where NumPy would take many seconds, the twin of a case has fewer rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import reference, reference_fits
from benchmarks.book import ranking_loss
from benchmarks.cases import MAIN
from benchmarks.cases.bins import BinnedBook
from benchmarks.cases.many import ROWS_BY_DRAW
from benchmarks.cases.splines import CurvedBook
from benchmarks.cases.strata import ALTERNATIVES
from benchmarks.reference_book import codes, spline_model, woe_model
from benchmarks.reference_fits import dummies
from benchmarks.spec import Peer


def _slopes(problems):
    return np.array([reference.newton_fit(X, y)[1] for X, y in problems])


def _by_group(X, y, group):
    return _slopes((X[rows], y[rows]) for rows in reference.rows_by_group(group))


def _resampled(X, y):
    draws = np.random.default_rng(0).integers(0, len(y), (len(y) // ROWS_BY_DRAW, len(y)))
    return _slopes((X[rows], y[rows]) for rows in draws)


def _categories(X, y):
    return reference.newton_fit(np.column_stack([dummies(codes(X[name])) for name in X]).astype(float), y)


def _shops(frame):
    return reference_fits.absorbed_fit(
        frame.filter(like="x").to_numpy(), frame["y"].to_numpy(), codes(frame["shop"])
    )


def _panel(frame):
    X = np.column_stack([frame.filter(like="x"), dummies(frame["period"].to_numpy())])
    return reference_fits.absorbed_fit(X, frame["y"].to_numpy(), frame["unit"].to_numpy())


def _shops_clustered(frame):
    X, y = frame.filter(like="x").to_numpy(), frame["y"].to_numpy()
    return reference_fits.absorbed_fit(X, y, codes(frame["shop"]), clustered=True)


def _slopes_and_errors(data, result):
    if not isinstance(result, fl.Model):
        return result.tolist()
    table = result.coefficients()
    return [*table["coef"][1:6], *table["se"][1:6]]


def _shops_firth(frame):
    X = np.column_stack([frame.filter(like="x"), dummies(codes(frame["shop"]))])
    return reference_fits.firth_fit(X, frame["y"].to_numpy())


def _diamonds(X, y, alpha):
    """Centred, or conjugate gradients would take thousands of steps."""
    intercepts, coef = reference_fits.softmax_fit(X - X.mean(axis=0), y, alpha)
    return intercepts - coef @ X.mean(axis=0), coef


def _least_loss(data, result):
    return [float(np.min(result.table["log_loss"] if hasattr(result, "table") else result))]


@dataclass(frozen=True)
class _ScoredBook(BinnedBook):
    @cached_property
    def numpy_model(self):
        return woe_model(self.X, self.y)


@dataclass(frozen=True)
class _ScoredCurves(CurvedBook):
    @cached_property
    def numpy_model(self):
        return spline_model(self.X, self.y)


def _ranking(data, result):
    """Of a model, of a function that scores, or of the scores."""
    score = getattr(result, "probability", result)
    return ranking_loss(data, score(data.X) if callable(score) else score)


def _leading(count):
    return lambda data, result: np.ravel(getattr(result, "coef", result))[:count].tolist()


def _ordinal(graded):
    return reference_fits.ordinal_fit(*graded).ravel().tolist()


def _twin(name, rows, run, **changes):
    return replace(MAIN[name].at(rows), peers=(Peer("NumPy", run, rival=False),), **changes)


def _scoring(name, workload, rtol):
    return _twin(
        name, workload.rows, lambda numpy_model, X: numpy_model(X), workload=workload, rtol=rtol, **_OWN_TERMS
    )


_OWN_TERMS = {"answer": _ranking, "minimised": False}
_ON_FEWER_ROWS = [
    _twin("many.fit_by", 100_000, _by_group),
    _twin("many.fit_each", 2000, lambda X, Y: _slopes((X, y) for y in Y.T)),
    _twin("many.bootstrap", 4000, _resampled),
    _twin("fit.panel", 40_000, _panel, answer=_leading(10)),
    _twin("strata.choices", 200_000, lambda X, y: reference_fits.choice_fit(X, y, ALTERNATIVES)),
    _twin("fit.ordinal", 100_000, _ordinal),
    _twin("fit.book.splines", 50_000, spline_model, rtol=0.02, **_OWN_TERMS),
    _twin("fit.book.woe", 100_000, woe_model, rtol=0.2, **_OWN_TERMS),
    _scoring("model.probability.book.splines", _ScoredCurves(20_000), 0.02),
    _scoring("model.probability.book.woe", _ScoredBook(100_000), 0.2),
    _twin("fit.levels.20000", 300_000, _shops, answer=_leading(5), rtol=1e-6),
    _twin("fit.levels.clustered", 50_000, _shops_clustered, answer=_slopes_and_errors),
    _twin("fit.levels.firth", 1000, _shops_firth, answer=_leading(5), rtol=1e-4),
    _twin("fit.diamonds", 1000, _diamonds),
    _twin("fit.text_lasso", 1000, reference_fits.lasso_fit),
    _twin(
        "select.text",
        500,
        lambda X, y, grid: reference_fits.ridge_search(X, y, grid),
        answer=_least_loss,
        rtol=0.03,
    ),
    _twin("fit.binned", 20_000, _categories),
    *(
        _twin(f"fit.levels.{levels}", 50 * levels, _shops, answer=_leading(5), rtol=1e-6)
        for levels in (500, 4900)
    ),
    _twin("fit.probe", 500, reference_fits.softmax_fit),
    _twin("fit.text", 2000, reference_fits.softmax_fit),
    _twin("fit.multi", 20_000, reference_fits.softmax_fit),
    *(
        _twin(f"fit.{rows}_rows", rows, lambda X, y, alpha: reference.newton_fit(X, y, alpha))
        for rows in (99_000, 101_000)
    ),
]
OWN_TWINS = {twin.name: twin for twin in _ON_FEWER_ROWS}


def numpy_run(case):
    return next((peer.run for peer in case.peers if peer.library == "NumPy"), None)


def twins(case):
    """The forms of `case` that have a NumPy version, smallest first."""
    if case.name in OWN_TWINS:
        return [OWN_TWINS[case.name]]
    return [*case.smaller(), case] if numpy_run(case) else []
