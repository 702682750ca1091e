import numpy as np
import pandas as pd
import pytest

import fastlogit as fl
from tests.solver.awkward import Awkward, judge


def data(n=3000, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    return X, (X @ [1, -1, 0.5] + random.logistic(size=n) > 0).astype(int)


def fit_aliased(X, y, **options):
    with pytest.warns(fl.FastlogitWarning, match="collinear"):
        return fl.fit(X, y, **options)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [50, 120_000])
def test_later_columns_are_left_out(n, dtype):
    X, y = data(n)
    X = (X * [1, 1e3, 1] + [0, 0, 2020]).astype(dtype)
    wide = np.c_[X[:, :2], X[:, 0] / 3 + X[:, 1], np.full(n, 0.1), X[:, 2], np.zeros(n), 1 - X[:, 2]].astype(
        dtype
    )
    model, plain = fit_aliased(wide, y), fl.fit(X, y).coefficients()
    table, kept = model.coefficients(), [0, 1, 2, 5]
    assert model.aliased == ["x2", "x3", "x5", "x6"]
    assert not np.delete(table["coef"], kept).any() and np.isnan(np.delete(table["se"], kept)).all()
    for column in ("coef", "se"):
        np.testing.assert_allclose(table[column][kept], plain[column], rtol=1e-7)


def test_rows_without_weight_do_not_hide_it():
    X, y = data()
    X[10:, 2] = X[10:, 0]
    assert fit_aliased(X, y, sample_weight=np.arange(len(y)) >= 10).aliased == ["x2"]


def test_nested_categories_and_a_number_that_they_determine():
    X, y = data()
    town = np.arange(len(y)) % 6
    frame = pd.DataFrame({"region": town // 3, "town": town, "x": X[:, 0], "altitude": 100.3 * town**2})
    model = fit_aliased(frame, y, categorical=["region", "town"])
    assert model.aliased == ["town[5]", "altitude"]
    plain = fl.fit(frame, y, features=["town", "x"], categorical=["town"])
    np.testing.assert_allclose(model.probability(frame), plain.probability(frame), rtol=1e-9)


def test_every_class_loses_an_aliased_column():
    X, y = data()
    y[::3] = 2
    model = fit_aliased(np.c_[X, X[:, 0] - X[:, 1]], y)
    np.testing.assert_allclose(model.coef, np.c_[fl.fit(X, y).coef, np.zeros(3)], atol=1e-10)


@pytest.mark.parametrize("difference", [1e-4, 1e-7, 1e-9])
def test_nearly_collinear_columns_are_all_fitted(difference):
    X, y = data()
    X[:, 2] = X[:, 0] + difference * X[:, 2]
    assert judge(Awkward(X, y, 2)) == "fitted"


def test_powers_of_a_year():
    X, y = data()
    year = np.round(2000 + 8 * X[:, 0])
    assert judge(Awkward(np.c_[year, year**2, year**3, X[:, 1]], y, 2)) == "fitted"


def test_a_ridge_shares_a_coefficient_between_twins():
    X, y = data()
    twins = fl.fit(np.c_[X, X[:, 0]] * 1000, y, alpha=1)
    assert twins.aliased == [] and twins.coef[0] == pytest.approx(twins.coef[3], rel=1e-5)
