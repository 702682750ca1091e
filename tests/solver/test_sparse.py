"""Sparse rows with too many columns for a Hessian, judged by the conditions of the optimum."""

import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit, softmax

import fastlogit as fl
from fastlogit.solver import tuning
from fastlogit.solver.steps.coordinates import CoordinateSteps
from fastlogit.solver.steps.sparse import SparseSteps

ROWS, COLUMNS, WORDS = 700, 5200, 25


def texts(kind="float64", classes=2, seed=0):
    random = np.random.default_rng(seed)
    words = (COLUMNS ** random.random(ROWS * WORDS)).astype(int) - 1
    values = random.uniform(0.1, 1, len(words)) * (np.arange(len(words)) >= 3 * WORDS)  # some rows are empty
    X = scipy.sparse.csr_array((values, (np.arange(len(words)) // WORDS, words)), (ROWS, COLUMNS))
    X.eliminate_zeros()
    scores = X @ random.normal(0, 0.7, (COLUMNS, classes))
    y = (scores - scores.mean(axis=0) + random.gumbel(size=scores.shape)).argmax(axis=1)
    if kind == "unscaled":
        return (X @ scipy.sparse.diags_array(10 ** random.uniform(-1, 2, COLUMNS))).tocsr(), y
    if kind == "repeated":
        return scipy.sparse.hstack([X, X[:, :200], X[:, :50] + X[:, 50:100] / 1000], format="csr"), y
    return X.astype(kind), y


def violation(X, y, model, weight=1.0, offset=0.0, lower=-np.inf, intercept=True):
    """The steepest way down, as a share of alpha."""
    coef, X, alpha = np.atleast_2d(model.coef), X.astype(float), model.alpha
    scores = X @ coef.T + model.intercept
    if len(coef) == 1:
        residuals = (weight * (expit(scores[:, 0] + offset) - y))[:, None]
    else:
        residuals = np.reshape(weight, (-1, 1)) * (softmax(scores, axis=1) - np.eye(len(coef))[y])
    slope, l1 = (X.T @ residuals).T + alpha * (1 - model.l1_ratio) * coef, alpha * model.l1_ratio
    up = -slope - np.where(coef >= 0, l1, -l1)
    down = np.where(coef > lower, slope + np.where(coef > 0, l1, -l1), 0)
    return max(up.max(), down.max(), intercept * np.abs(residuals.sum(axis=0)).max()) / alpha


@pytest.fixture
def steps_taken(monkeypatch):
    kinds = set()
    for kind in (SparseSteps, CoordinateSteps):

        def propose(self, point, original=kind.propose):
            kinds.add(type(self))
            return original(self, point)

        monkeypatch.setattr(kind, "propose", propose)
    return kinds


@pytest.mark.parametrize("kind", ["float64", "float32", "bool", "unscaled", "repeated"])
@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (2, 1), (3, 1), (4, 0.3)])
def test_the_optimum(kind, classes, l1_ratio, steps_taken):
    X, y = texts(kind, classes)
    assert violation(X, y, fl.fit(X, y, alpha=0.5, l1_ratio=l1_ratio)) < 1e-6
    assert steps_taken == {CoordinateSteps if l1_ratio else SparseSteps}


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("lower", [-np.inf, -0.2])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_weights_offsets_bounds_and_shares(l1_ratio, intercept, lower, scale):
    (X, y), random = texts(), np.random.default_rng(1)
    y, offset = np.where(random.random(ROWS) < 0.2, 0.3, y), random.normal(size=ROWS)
    weight = scale * random.integers(0, 4, ROWS)
    options = {"sample_weight": weight, "offset": offset, "fit_intercept": intercept, "bounds": (lower, None)}
    model = fl.fit(X, y, alpha=scale, l1_ratio=l1_ratio, **options)
    assert violation(X, y, model, weight, offset, lower, intercept) < 1e-6


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (2, 1), (3, 1)])
@pytest.mark.parametrize("intercept", [True, False])
def test_each_fit_of_a_path(classes, l1_ratio, intercept):
    (X, y), offset = texts(classes=classes), np.linspace(-1, 1, ROWS) if classes == 2 else None
    alphas = [1e12, 300, 10, 3, 3, 1, 0.3] + [1e-4] * (not l1_ratio)
    path = fl.fit_path(X, y, alphas=alphas, l1_ratio=l1_ratio, offset=offset, fit_intercept=intercept)
    assert max(violation(X, y, model, offset=offset, intercept=intercept) for model in path.models) < 1e-5


def test_mixing_earlier_fits_saves_passes(monkeypatch):
    def passes():
        path = fl.fit_path(*texts(), alphas=np.geomspace(100, 0.1, 15), l1_ratio=0)
        return sum(model.n_passes for model in path.models)

    mixed = passes()
    monkeypatch.setattr(tuning, "LEAST_ENTRIES_TO_MIX", np.inf)
    assert mixed < 0.9 * passes()


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_blocks_threads_and_wide_indices_change_no_bit(l1_ratio, monkeypatch):
    monkeypatch.setattr(tuning, "LEAST_SHARED_ENTRIES", 0)
    X, y = texts()
    X, y = scipy.sparse.vstack([X] * 15, format="csr"), np.tile(y, 15)
    try:
        fl.set_threads(1)
        alone = fl.fit(X, y, alpha=9, l1_ratio=l1_ratio)
        fl.set_threads(3)
        X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
        np.testing.assert_array_equal(fl.fit(X, y, alpha=9, l1_ratio=l1_ratio).coef, alone.coef)
    finally:
        fl.set_threads(None)
    assert violation(X, y, alone) < 1e-6


def test_a_working_set_that_takes_several_rounds(monkeypatch):
    monkeypatch.setattr(tuning, "LEAST_SPARSE_WORKING_SET", 1)
    X, y = texts()
    assert violation(X, y, fl.fit(X, y, alpha=0.2, l1_ratio=1)) < 1e-6


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_faults_are_errors(l1_ratio):
    X, y = texts()
    with pytest.raises(fl.ConvergenceError, match="max_iter"):
        fl.fit(X, y, alpha=0.5, l1_ratio=l1_ratio, max_iter=1)
    X.data[100] = np.nan
    with pytest.raises(fl.InputError):
        fl.fit(X, y, alpha=0.5, l1_ratio=l1_ratio)


@pytest.mark.parametrize(("l1_ratio", "copied_bytes"), [(0, 0), (1, 0), (1, 1e9)])
def test_unpenalised_columns_that_separate_only_together(l1_ratio, copied_bytes, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_COPIED_BYTES", copied_bytes)
    (X, y), noise = texts(), np.random.default_rng(2).normal(size=ROWS) * (np.arange(ROWS) < 100)
    pair = np.column_stack([noise + (2 * y - 1) * (np.arange(ROWS) < 10), noise])
    factors = np.append(np.ones(COLUMNS), [0, 0])
    with pytest.raises((fl.SeparationError, fl.ConvergenceError)):
        fl.fit(scipy.sparse.hstack([X, pair]), y, alpha=1, l1_ratio=l1_ratio, penalty_factor=factors)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_unpenalised_columns_with_a_finite_answer(classes, l1_ratio):
    """A lasso also takes dummies that add up to the intercept."""
    (X, y), dummies = texts(classes=classes), np.eye(3)[np.arange(ROWS) % 3][:, 1 - l1_ratio :]
    X, factors = scipy.sparse.hstack([X, dummies]), np.append(np.ones(COLUMNS), np.zeros(dummies.shape[1]))
    fitted = fl.fit(X, y, alpha=1, l1_ratio=l1_ratio, penalty_factor=factors).probability(X)
    np.testing.assert_allclose(dummies.T @ fitted, dummies.T @ (y if classes == 2 else np.eye(3)[y]))
