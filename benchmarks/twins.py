"""Each headline case beside the same work in NumPy, by which times from different machines can be compared.

Where NumPy would take many seconds, the twin of a case has fewer rows.
"""

from dataclasses import replace

import numpy as np

import fastlogit as fl
from benchmarks import reference, reference_fits
from benchmarks.book import LEVELS, MISSING_SHARES, NUMBERS, ranking_loss
from benchmarks.cases import MAIN
from benchmarks.cases.many import ROWS_BY_DRAW
from benchmarks.cases.strata import ALTERNATIVES
from benchmarks.reference_fits import dummies
from benchmarks.spec import Peer


def _codes(column):
    return column.cat.codes.to_numpy(np.intp)


def _slopes(problems):
    return np.array([reference.newton_fit(X, y)[1] for X, y in problems])


def _by_group(X, y, group):
    return _slopes((X[rows], y[rows]) for rows in reference.rows_by_group(group))


def _resampled(X, y):
    draws = np.random.default_rng(0).integers(0, len(y), (len(y) // ROWS_BY_DRAW, len(y)))
    return _slopes((X[rows], y[rows]) for rows in draws)


def _categories(X, y):
    return reference.newton_fit(np.column_stack([dummies(_codes(X[name])) for name in X]).astype(float), y)


def _shops(frame):
    return reference_fits.absorbed_fit(
        frame.filter(like="x").to_numpy(), frame["y"].to_numpy(), _codes(frame["shop"])
    )


def _panel(frame):
    X = np.column_stack([frame.filter(like="x"), dummies(frame["period"].to_numpy())])
    return reference_fits.absorbed_fit(X, frame["y"].to_numpy(), frame["unit"].to_numpy())


def _splines(X, filled, y):
    curves = [reference_fits.natural_spline(filled[name].to_numpy()) for name in NUMBERS]
    marks = [X[name].isna().to_numpy() for name in MISSING_SHARES]
    return reference_fits.fitted_probability(
        [*curves, *marks, *(dummies(_codes(X[name])) for name in LEVELS)], y
    )


def _woe(X, y):
    """The bins are the deciles and the gaps, which sort last."""
    numbers = (X[name].to_numpy() for name in NUMBERS)
    bins = [np.searchsorted(np.nanquantile(values, np.arange(1, 11) / 10), values) for values in numbers]
    bins += [_codes(X[name]) for name in LEVELS]
    return reference_fits.fitted_probability([reference_fits.weight_of_evidence(own, y) for own in bins], y)


def _ranking(data, result):
    return ranking_loss(data, result.probability(data.X) if isinstance(result, fl.Model) else result)


def _leading(count):
    return lambda data, result: np.ravel(getattr(result, "coef", result))[:count].tolist()


def _ordinal(graded):
    return reference_fits.ordinal_fit(*graded).ravel().tolist()


def _twin(name, rows, run, **judging):
    return replace(MAIN[name].at(rows), peers=(Peer("NumPy", run, rival=False),), **judging)


_OWN_TERMS = {"answer": _ranking, "minimised": False}
_ON_FEWER_ROWS = [
    _twin("many.fit_by", 100_000, _by_group),
    _twin("many.fit_each", 2000, lambda X, Y: _slopes((X, y) for y in Y.T)),
    _twin("many.bootstrap", 4000, _resampled),
    _twin("fit.panel", 40_000, _panel, answer=_leading(10)),
    _twin("strata.choices", 200_000, lambda X, y: reference_fits.choice_fit(X, y, ALTERNATIVES)),
    _twin("fit.ordinal", 100_000, _ordinal),
    _twin("fit.book.splines", 50_000, _splines, rtol=0.02, **_OWN_TERMS),
    _twin("fit.book.woe", 100_000, _woe, rtol=0.2, **_OWN_TERMS),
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
