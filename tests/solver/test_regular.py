import numpy as np
import pytest

import fastlogit as fl
from fastlogit.solver.objective import Objective


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    return random.normal(size=(2000, 9)), random.permutation(2000) % 80


def test_many_classes_without_errors_take_no_hessian(rows, monkeypatch):
    expected = fl.fit(*rows)
    monkeypatch.delattr(Objective, "_hessian")
    model = fl.fit(*rows, covariance=None)
    np.testing.assert_allclose(model.coef, expected.coef, atol=1e-8)
    np.testing.assert_allclose(model.intercept, expected.intercept, atol=1e-8)
    assert model.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-12)


def test_an_aliased_column_is_still_named(rows):
    X, y = rows
    X[:, 4] = X[:, 0] - X[:, 1]
    with pytest.warns(match="x4"):
        assert list(fl.fit(X, y, covariance=None).aliased) == ["x4"]


def test_one_class_that_lacks_a_flag_is_still_separated(rows):
    X, y = rows
    X[:, 2] = (np.arange(2000) % 2) * (y != 7)
    with pytest.raises(fl.SeparationError):
        fl.fit(X, y, covariance=None)


def test_log_odds_that_spread_wider_are_solved_more_tightly_without_a_hessian(monkeypatch):
    random = np.random.default_rng(1)
    X = random.normal(size=(4000, 9))
    y = (X @ random.normal(0, 0.55, (9, 100)) + random.gumbel(size=(4000, 100))).argmax(axis=1)
    expected = fl.fit(X, y)
    assert 17 < np.ptp(expected.log_odds(X), axis=1).max() < 21
    monkeypatch.delattr(Objective, "_hessian")
    np.testing.assert_allclose(fl.fit(X, y, covariance=None).coef, expected.coef, atol=1e-8)
