import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastlogit as fl


def overlapping(n=2000, width=5, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, width))
    return X, (X[:, 0] - X[:, 1] + random.logistic(size=n) > 0).astype(int)


def blamed(X, y, **options):
    with pytest.raises(fl.SeparationError, match="alpha") as caught:
        fl.fit(X, y, **options)
    return caught.value.terms


@pytest.mark.parametrize("n", [30, 2000, 60_000])
def test_one_column_among_many(n):
    X, _ = overlapping(n)
    assert blamed(X, X[:, 3] > 0.2) == ["x3"]


@pytest.mark.parametrize("n", [200, 60_000])
def test_a_combination_of_columns(n):
    X, _ = overlapping(n)
    assert blamed(X * [1, 1e6, 1, 1, 1e-5] + 50, X[:, 1] - 2 * X[:, 4] > 0.3) == ["x1", "x4"]


def test_quasi_separation_by_a_combination():
    X, y = overlapping()
    X[:, 2:4] = np.round(2 * X[:, 2:4])
    side = X[:, 2] + X[:, 3] - 1
    assert blamed(X, np.where(side == 0, y, side > 0)) == ["x2", "x3"]


@pytest.mark.parametrize("covariance", ["auto", None])
@pytest.mark.parametrize("outcome", [0, 1])
def test_a_column_that_a_sample_misses(outcome, covariance):
    X, y = overlapping(300_000, 70)
    X[:, 2] = 0
    X[1:13, 2], y[1:13] = 1, outcome
    assert blamed(X, y, covariance=covariance) == ["x2"]
    y[1] = 1 - outcome
    assert abs(fl.fit(X, y, covariance=covariance).coef[2]) < 8


def test_rare_events_make_the_first_step_leap():
    random = np.random.default_rng(1)
    X, y = np.c_[random.normal(size=200_000), np.arange(200_000) < 12], random.random(200_000) < 1e-4
    y[:12] = True
    assert blamed(X, y) == ["x1"]


def test_rows_without_weight_do_not_hide_it():
    assert blamed([[1], [2], [3], [4], [5]], [0, 0, 1, 1, 0], sample_weight=[1, 1, 1, 1, 0]) == ["x0"]


@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8])
def test_a_narrow_overlap_is_not_separation(gap):
    x = np.r_[np.linspace(-1, 1, 1000), gap, -gap] + 3
    y = np.r_[x[:1000] > 3, False, True]
    model = fl.fit(x, y)
    assert abs(np.sum(model.probability(x) - y)) < 1e-8
    assert model.coef[0] > 100


@pytest.mark.parametrize("pure", [["g07"], ["g00"], ["g00", "g11", "g29"]])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_pure_level_is_named_and_no_other(pure, classes):
    random = np.random.default_rng(2)
    n = 6000
    frame = pd.DataFrame({"x": random.normal(size=n), "g": [f"g{i % 30:02}" for i in range(n)]})
    frame["h"] = random.choice(list("abc"), n)
    y = random.integers(0, classes, n)
    for i, level in enumerate(pure):
        y[frame.g == level] = i % 2
    assert blamed(frame, y) == [f"g[{level}]" for level in pure]


def test_a_class_that_one_column_sets_apart():
    X, y = overlapping()
    assert blamed(X, np.where(X[:, 2] > 1, 2, y)) == ["x2"]


def test_only_columns_that_are_free_to_run_can_separate():
    X, y = overlapping()
    X[:, 2] = np.arange(len(y)) < 5
    y[:5] = 1
    assert blamed(X, y, alpha=1, penalty_factor={"x2": 0}) == ["x2"]
    assert blamed(X, y, bounds={"x2": (0, None)}) == ["x2"]
    assert fl.fit(X, y, bounds={"x2": (None, 4)}).coef[2] == 4
    assert 0 < fl.fit(X, y, alpha=1, penalty_factor={"x0": 0}).coef[2] < 3


def many_levels(n=240_000, levels=6000):
    random = np.random.default_rng(3)
    codes = np.arange(n) % levels
    return codes, (random.random(n) < 0.5).astype(int)


def test_levels_too_many_for_a_hessian():
    codes, y = many_levels()
    model = fl.fit({"g": codes}, y, categorical=["g"], tol=1e-6)
    shares = np.bincount(codes, y) / np.bincount(codes)
    np.testing.assert_allclose(model.probability({"g": np.arange(6000)}), shares, atol=1e-6)
    y[codes == 17] = 1
    assert blamed({"g": codes}, y, categorical=["g"]) == ["g[17]"]


def test_sparse_columns_too_many_for_a_hessian():
    codes, y = many_levels()
    X = scipy.sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), codes)))
    with pytest.raises(fl.ConvergenceError, match=r"collinear.*alpha"):
        fl.fit(X, y)
    y[codes == 17] = 0
    assert blamed(X, y) == ["x17"]


@pytest.mark.filterwarnings("ignore::fastlogit.FastlogitWarning")
@pytest.mark.parametrize("width", [60, 3000])
def test_more_columns_than_rows_needs_a_penalty(width):
    X, y = overlapping(40, width)
    with pytest.raises(fl.FastlogitError, match=r"no unique finite.*alpha"):
        fl.fit(X, y)
