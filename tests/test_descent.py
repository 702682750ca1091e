import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

import fastlogit as fl
from tests.fitting.oracles import problem, stacked, with_ones
from tests.r_reference import answers, dummy_coded

HOURS, PASSED = np.arange(1, 13) / 2, np.array([0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 1])


def test_it_takes_the_textbooks_steps():
    X, y = problem()
    scaled, coef, losses = with_ones((X - X.mean(axis=0)) / X.std(axis=0)), np.zeros(5), []
    for _ in range(21):
        z = scaled @ coef
        losses.append(np.logaddexp(0, (1 - 2 * y) * z).mean())
        coef = coef - 0.3 * scaled.T @ (expit(z) - y) / len(y)
    model = fl.gradient_descent(X, y, learning_rate=0.3, steps=20)
    assert_allclose(model.history, losses, rtol=1e-12)
    assert_allclose(model.log_odds(X), z, atol=1e-12)
    assert model.log_likelihood == pytest.approx(-300 * losses[-1])


def test_study_hours_with_the_defaults():
    model = fl.gradient_descent(HOURS, PASSED)
    assert model.converged
    assert_allclose(stacked(model), stacked(fl.fit(HOURS, PASSED)), rtol=1e-3)


def test_default_by_balance_approaches_r():
    X, y = dummy_coded("default_balance")
    expected = list(answers("default_balance")["coef"].values())
    slow = fl.gradient_descent(X, y, pos_label="Yes")
    assert not slow.converged and (np.diff(slow.history) < 0).all()
    fast = fl.gradient_descent(X, y, pos_label="Yes", learning_rate=10)
    assert fast.converged
    assert_allclose(stacked(fast)[0], expected, rtol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 20},
        {"fit_intercept": False},
        {"class_weight": "balanced", "sample_weight": np.arange(300) % 3},
    ],
    ids=["plain", "ridge", "no intercept", "weights"],
)
def test_it_approaches_fit_on_raw_columns(classes, form, options):
    X, y = problem(classes=classes)
    X = form(X * [1e-4, 1, 1e5, 30])
    model = fl.gradient_descent(X, y, learning_rate=1, steps=400, **options)
    assert model.converged
    assert_allclose(model.probability(X), fl.fit(X, y, **options).probability(X), atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_constant_and_repeated_columns_do_no_harm(form):
    X, y = problem()
    wider = form(np.column_stack([X, np.full(300, 0.1), np.full(300, 2021.7), np.zeros(300), X[:, 0]]))
    model = fl.gradient_descent(wider, y, learning_rate=0.5, steps=400)
    assert_allclose(model.probability(wider), fl.fit(X, y).probability(X), atol=1e-6)


@pytest.mark.parametrize("steps", [1, 10, 100, 200, 400, 800])
def test_converged_means_within_a_hundredth_of_a_standard_error(steps):
    X, y = problem()
    best, model = fl.fit(X, y), fl.gradient_descent(X, y, steps=steps)
    gap = (stacked(model) - stacked(best))[0]
    assert model.converged == (gap @ np.linalg.solve(best.covariance, gap) <= 0.01**2)


def test_separated_data_never_converges():
    assert not fl.gradient_descent([1, 2, 3, 4], [0, 0, 1, 1], learning_rate=1e4, steps=2000).converged


@pytest.mark.parametrize("rate", [15, 1e3, 1e100, 1e300])
@pytest.mark.parametrize(
    "options", [{}, {"alpha": 1}, {"batch_size": 30, "seed": 0}], ids=["plain", "ridge", "batches"]
)
def test_too_high_a_rate_is_an_error(rate, options):
    with pytest.raises(fl.ConvergenceError, match=r"diverges.*lower rate"):
        fl.gradient_descent(*problem(), learning_rate=rate, steps=100, **options)


def test_a_random_start_follows_its_seed_and_reaches_the_same_end():
    X, y = problem()
    first, again, other = (
        fl.gradient_descent(X, y, init="random", seed=s, learning_rate=1, steps=200) for s in (1, 1, 2)
    )
    assert_array_equal(first.history, again.history)
    assert len({first.history[0], other.history[0], np.log(2)}) == 3
    assert_allclose(first.coef, other.coef, rtol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_mini_batches(classes):
    X, y = problem(classes=classes)
    frame = pd.DataFrame(
        {"a": X[:, 0], "g": np.where(X[:, 1] > 0, "p", "q"), "w": np.arange(300) % 3, "y": y}
    )
    options = {"sample_weight": "w", "class_weight": "balanced"}

    def run(size, seed=0):
        return fl.gradient_descent(frame, "y", steps=300, batch_size=size, seed=seed, **options)

    assert run(40).log_likelihood == pytest.approx(fl.fit(frame, "y", **options).log_likelihood, rel=2e-3)
    assert_array_equal(run(40).coef, run(40).coef)
    assert not np.array_equal(run(40).coef, run(40, seed=1).coef)
    assert_allclose(run(10**6).history, run(None).history, rtol=1e-12)


@pytest.mark.parametrize(
    "options",
    [{"learning_rate": 0}, {"steps": 0}, {"init": "ones"}, {"batch_size": 0}, {"seed": 0.5}, {"alpha": -1}],
)
def test_bad_options(options):
    with pytest.raises(fl.InputError, match=next(iter(options))):
        fl.gradient_descent(HOURS, PASSED, **options)


def test_mini_batches_need_the_rows_in_memory():
    with pytest.raises(fl.InputError, match="in memory"):
        fl.gradient_descent(lambda: iter([(HOURS[:, None], PASSED)]), batch_size=4)
