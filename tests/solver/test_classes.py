"""Many classes by conjugate gradients, judged by NumPy's gradient and by the fit that holds the Hessian."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from scipy.special import softmax

import fastlogit as fl
from fastlogit.solver import routes, tuning
from fastlogit.solver.objective import Objective
from fastlogit.solver.steps.classes import ClassSteps


@pytest.fixture
def by_panels(monkeypatch):
    """Fits that need no Hessian never take one."""
    for name in ("ALWAYS_DIRECT", "DEAREST_WITH_SHARED_STRUCTURE", "DEAREST_HESSIAN"):
        monkeypatch.setattr(tuning, name, -1)
    monkeypatch.setattr(tuning, "PRODUCTS_BY_HESSIAN_COST", 1e9)
    proposals, propose = [], ClassSteps.propose
    monkeypatch.setattr(
        ClassSteps, "propose", lambda self, point: proposals.append(1) or propose(self, point)
    )
    yield
    assert proposals


def rows(classes, columns, n=701):
    random = np.random.default_rng(classes)
    X = random.normal(size=(n, columns)) + random.normal(size=(n, 1))
    y = random.permutation(n) % classes
    return X + random.normal(0, 0.4, (classes, columns))[y], y


def largest_slope(X, y, model, alpha, weight=1.0):
    residuals = softmax(X @ model.coef.T + model.intercept, axis=1) - np.eye(len(model.coef))[y]
    residuals *= np.reshape(weight, (-1, 1))
    return np.abs((X.T @ residuals).T + alpha * model.coef).max()


FORMS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: np.rint(X).astype(np.int16),
    "strided": lambda X: np.repeat(X, 2, axis=1)[::-1, ::2],
    "sparse": lambda X: scipy.sparse.csr_array(X * (X > 0.5)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("classes", "columns"), [(3, 1), (8, 7), (13, 9), (41, 131)])
def test_every_layout_reaches_the_optimum(by_panels, form, classes, columns):
    X, y = rows(classes, columns)
    X, weight = FORMS[form](X), np.arange(len(y)) % 3 * 0.7
    model = fl.fit(X, y, alpha=2, sample_weight=weight)
    assert largest_slope(X, y, model, 2, weight) < 1e-6
    np.testing.assert_allclose(model.probability(X), softmax(X @ model.coef.T + model.intercept, axis=1))


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 1, "fit_intercept": False},
        {"alpha": 1e-6},
        {"alpha": 1e30},
        {"alpha": 3, "standardize": True},
    ],
)
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_it_agrees_with_the_hessian(by_panels, options, scale):
    X, y = rows(5, 6)
    X[:, 0] *= scale
    model, direct = fl.fit(X, y, **options), fl.fit(X, y, covariance="classical", **options)
    np.testing.assert_allclose(model.probability(X), direct.probability(X), atol=1e-8)


def test_batches_keep_no_probabilities_and_agree(by_panels):
    X, y = rows(9, 12)
    model = fl.fit(lambda: ((X[i : i + 100], y[i : i + 100]) for i in range(0, len(y), 100)), alpha=1)
    assert largest_slope(X, y, model, 1) < 1e-6


def test_the_number_of_threads_changes_no_bit(by_panels):
    X, y = rows(20, 30, n=8000)
    try:
        coefs = [fl.set_threads(n) or fl.fit(X, y, alpha=1).coef for n in (1, 3)]
    finally:
        fl.set_threads(None)
    np.testing.assert_array_equal(*coefs)


def test_a_fit_with_errors_starts_by_conjugate_gradients(monkeypatch):
    X, y = rows(90, 6, n=3000)
    proposals, propose = [], ClassSteps.propose
    monkeypatch.setattr(
        ClassSteps, "propose", lambda self, point: proposals.append(1) or propose(self, point)
    )
    model = fl.fit(X, y)
    assert proposals
    assert largest_slope(X, y, model, 0) < 1e-6
    assert not model.coef[0].any()


def test_separated_classes_are_still_named():
    X, y = rows(90, 6, n=3000)
    X[:, 2] = y == 7
    with pytest.raises(fl.SeparationError):
        fl.fit(X, y)


@pytest.mark.slow
def test_hashed_columns_that_are_mostly_empty_take_little_memory():
    random, classes, width = np.random.default_rng(0), 90, 2**20
    y = np.arange(4500) % classes
    words = random.permutation(width)[(random.integers(0, 3000, (4500, 20)) + 30 * y[:, None]).ravel()]
    X = scipy.sparse.csr_array((np.ones(len(words)), words, 20 * np.arange(4501)), (4500, width))
    tracemalloc.start()
    try:
        model = fl.fit(X, y, alpha=1)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 5e9
    assert largest_slope(X, y, model, 1) < 1e-5


def test_a_sparse_lasso_with_far_more_words_than_rows_does_not_jam():
    random, y = np.random.default_rng(0), np.arange(150) % 6
    words = (6000 ** random.random((150, 30))).astype(int) - 1
    words[:, 0] = 5 * y + random.integers(0, 8, 150)
    X = scipy.sparse.csr_array((np.ones(words.size), words.ravel(), 30 * np.arange(151)), (150, 6000))
    model = fl.fit(X, y, alpha=0.02, l1_ratio=1, max_iter=100)
    slope = (X.T @ (softmax(X @ model.coef.T + model.intercept, axis=1) - np.eye(6)[y])).T
    used = model.coef != 0
    np.testing.assert_allclose(slope[used], -0.02 * np.sign(model.coef[used]), rtol=1e-6)
    assert np.abs(slope).max() < 0.02 * (1 + 1e-6)


def test_passes_count_on_a_working_set_that_leaves_nothing_out(monkeypatch):
    X, y = rows(3, 8)
    monkeypatch.setattr(routes, "holds_hessian", lambda *_: False)
    reads, sums = [], Objective._sums
    monkeypatch.setattr(Objective, "_sums", lambda *given, **named: reads.append(1) or sums(*given, **named))
    assert fl.fit(X, y, alpha=1e-3, l1_ratio=1).n_passes == len(reads) > 3
