"""The options of `fit`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar

import fastlogit as fl
from tests.fitting.oracles import optimality_gap, problem, row_gradients, stacked


@pytest.fixture
def frame():
    X, y = problem()
    return pd.DataFrame({"a": X[:, 0], "g": np.array(list("pqr"))[np.digitize(X[:, 1], [0, 1])], "y": y})


@pytest.mark.parametrize(
    "factors",
    [{"g": 0}, {"g[q]": 0, "g[r]": 0}, [1, 0], (1, 0, 0), pd.Series({"g": 0, "a": 1})],
    ids=["by column", "by term", "each column", "each term", "series"],
)
def test_each_way_to_give_penalty_factors(frame, factors):
    model = fl.fit(frame, "y", alpha=1e4, l1_ratio=1, penalty_factor=factors)
    assert_allclose(model.coef, [0, *fl.fit(frame, "y", features=["g"]).coef], rtol=1e-8)


def test_factors_of_zero_are_no_penalty(frame):
    model = fl.fit(frame, "y", alpha=5, penalty_factor=0)
    assert_allclose(model.coefficients()["se"], fl.fit(frame, "y").coefficients()["se"], rtol=1e-9)


def test_a_coefficient_held_by_its_bounds_acts_as_an_offset(frame):
    model = fl.fit(frame, "y", bounds={"a": (2, 2)})
    assert_allclose(model.coef, [2, *fl.fit(frame, "y", features=["g"], offset=2 * frame.a).coef], rtol=1e-8)


@pytest.mark.parametrize("bounds", [(0, None), ([0] * 4, None), ((0, 0, 0, 0), (None,) * 4)])
def test_signs_can_be_fixed_without_a_penalty(bounds):
    X, y = problem()
    model = fl.fit(X, y, bounds=bounds)
    assert (fl.fit(X, y).coef < 0).any() and model.coef.min() == 0
    assert optimality_gap(stacked(model), X, y, 0, 0, lower=0) < 1e-7


def test_a_bound_makes_separated_data_finite():
    assert fl.fit([1, 2, 3, 4], [0, 0, 1, 1], bounds=(None, 3)).coef == [3]


@pytest.mark.parametrize("classes", [2, 3])
def test_without_an_intercept(classes):
    X, y = problem(classes=classes)
    model = fl.fit(X, y, fit_intercept=False)
    assert not np.any(model.intercept) and model.terms == ["x0", "x1", "x2", "x3"]
    assert_allclose(row_gradients(stacked(model), X, y).sum(axis=0)[:, 1:], 0, atol=1e-8)
    assert model.null_log_likelihood == pytest.approx(-300 * np.log(classes))


def test_without_an_intercept_the_first_category_keeps_every_level(frame):
    model = fl.fit(frame, "y", features=["g"], fit_intercept=False)
    assert model.terms == ["g[p]", "g[q]", "g[r]"]
    assert_allclose(fl.sigmoid(model.coef), frame.groupby("g").y.mean(), rtol=1e-9)


def test_with_only_an_intercept(frame):
    model = fl.fit(frame, "y", features=[])
    assert_allclose(model.probability(frame), np.full(300, frame.y.mean()))
    assert model.log_likelihood == pytest.approx(model.null_log_likelihood)
    assert len(model.importance()) == len(model.term_tests()) == len(model.marginal_effects(frame)) == 0


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 2])
def test_the_null_model_keeps_the_offset(intercept, alpha):
    X, y = problem()
    offset = np.linspace(-2, 4, 300)

    def loss(constant):
        return np.logaddexp(0, (1 - 2 * y) * (offset + constant)).sum()

    model = fl.fit(X, y, offset=offset, fit_intercept=intercept, alpha=alpha)
    assert -model.null_log_likelihood == pytest.approx(
        minimize_scalar(loss).fun if intercept else loss(0), 1e-10
    )


def test_dropped_rows_are_counted(frame):
    holed = frame.assign(a=frame.a.mask(frame.index < 7))
    with pytest.warns(fl.FastlogitWarning, match="7 of 300"):
        model = fl.fit(holed, "y", missing="drop")
    assert (model.n_rows, model.n_dropped) == (293, 7)
    assert_allclose(model.coef, fl.fit(frame[7:], "y").coef, rtol=1e-9)


def test_too_few_steps_are_an_error():
    with pytest.raises(fl.ConvergenceError, match="max_iter"):
        fl.fit(*problem(), max_iter=1)


def test_progress_goes_to_standard_error(capsys):
    assert_array_equal(fl.fit(*problem(), progress=True).coef, fl.fit(*problem()).coef)
    shown = capsys.readouterr()
    assert "passes" in shown.err and not shown.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"alpha": "1"}, "alpha"),
        ({"l1_ratio": 1.5}, "l1_ratio"),
        ({"tol": -1}, "tol"),
        ({"max_iter": 0}, "max_iter"),
        ({"penalty_factor": [1, -1]}, "0 or more"),
        ({"penalty_factor": [1, 1, 1, 1]}, "each of the 2 columns"),
        ({"penalty_factor": {"b": 1}}, "'b'"),
        ({"bounds": 3}, "lower, upper"),
        ({"bounds": [(0, 1), (0, 1)]}, "lower, upper"),
        ({"bounds": {"a": (1, 0)}}, "'a' leave no value"),
        ({"bounds": (np.nan, 1)}, "no value"),
    ],
)
def test_bad_options(frame, options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit(frame, "y", **options)


def test_an_offset_needs_two_classes():
    with pytest.raises(fl.InputError, match="two classes"):
        fl.fit(*problem(classes=3), offset=np.ones(300))


def test_an_array_fit_imports_no_optional_library():
    code = """
import sys, fastlogit as fl
fl.fit([0.0, 0.0, 1.0, 1.0, 1.0], [0, 1, 0, 1, 1]).probability([[1.0]])
print(sorted({"sklearn", "pandas", "polars", "matplotlib", "pyarrow", "dask", "narwhals"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
