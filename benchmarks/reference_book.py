"""The book's two models in plain NumPy. Each fit returns the function that scores a table."""

import numpy as np

from benchmarks.book import LEVELS, MISSING_SHARES, NUMBERS
from benchmarks.reference import newton_fit, sigmoid

DEGREES_OF_FREEDOM = 5


def codes(column):
    return column.cat.codes.to_numpy(np.intp)


def _scorer(columns_of, X, y):
    """`columns_of` gives a table's vectors and matrices. They are made orthogonal for the fit."""
    design = np.column_stack(columns_of(X))
    centre = design.mean(axis=0)
    orthogonal, triangle = np.linalg.qr(design - centre)
    intercept, coef, _ = newton_fit(orthogonal, y)
    coef = np.linalg.solve(triangle, coef)
    return lambda table: sigmoid(np.column_stack(columns_of(table)) @ coef + (intercept - centre @ coef))


def _natural_spline(values):
    """Truncated powers with the span of R's `ns`, on the unit interval. A gap gets the median."""
    low, median, high = np.nanquantile(values, [0, 0.5, 1])
    knots = (np.nanquantile(values, np.linspace(0, 1, DEGREES_OF_FREEDOM + 1))[:-1] - low) / (high - low)

    def basis(values):
        x = (np.where(np.isnan(values), median, values) - low) / (high - low)
        beyond = np.maximum(x[:, None] - knots, 0)
        powers = beyond * beyond * beyond / (1 - knots)
        return np.column_stack([x, powers[:, :-1] - powers[:, -1:]])

    return basis


def spline_model(X, y):
    bases = {name: _natural_spline(X[name].to_numpy()) for name in NUMBERS}
    levels = {name: np.unique(codes(X[name]))[1:] for name in LEVELS}

    def columns_of(table):
        return [
            *(basis(table[name].to_numpy()) for name, basis in bases.items()),
            *(np.isnan(table[name].to_numpy()) for name in MISSING_SHARES),
            *(codes(table[name])[:, None] == own for name, own in levels.items()),
        ]

    return _scorer(columns_of, X, y)


def woe_model(X, y):
    """The bins are the deciles and the gaps, which sort last. Each gets half a row of each class."""
    cuts = {name: np.nanquantile(X[name].to_numpy(), np.arange(1, 11) / 10) for name in NUMBERS}

    def bins_of(table):
        numbers = [np.searchsorted(own, table[name].to_numpy()) for name, own in cuts.items()]
        return numbers + [codes(table[name]) for name in LEVELS]

    evidence = [np.log((np.bincount(own, y) + 0.5) / (np.bincount(own, ~y) + 0.5)) for own in bins_of(X)]
    return _scorer(lambda table: list(map(np.take, evidence, bins_of(table))), X, y)
