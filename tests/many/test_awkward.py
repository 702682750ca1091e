"""On awkward problems, each of many fits is what `fit` gives alone."""

import numpy as np
import pytest
import scipy.sparse

import fastlogit as fl
from fastlogit.metrics.draws import Draws
from tests.many.loops import alone, assert_same, quietly
from tests.solver.awkward import make

FACTS = "terms aliased n_rows covariance_kind"
SEEDS = [*range(60), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(60, 600))]


def posed(seed):
    problem = make(seed)
    X = scipy.sparse.csr_array(problem.X) if "sparse" in problem.traits else problem.X
    used = problem.y if problem.weight is None else problem.y[problem.weight > 0]
    if len(np.unique(used)) < max(2, problem.classes):
        pytest.skip("the whole data lacks a class")
    options = {"weight_kind": "counts", "alpha": problem.alpha, "covariance": "classical"}
    return problem, X, options


def compare(fits, label, problem, X, y, weight, rows, options):
    weight, offset = (None if values is None else values[rows] for values in (weight, problem.offset))
    present = np.unique(y[rows] if weight is None else y[rows][weight > 0])
    if problem.classes == 3 and len(present) == 2:
        options = options | {"pos_label": present[1]}
    status, model = alone(X[rows], y[rows], sample_weight=weight, offset=offset, **options)
    # Huge weights make a standard error finer than float64 can resolve, so they count as 1 on average.
    scale = 1 if model is None else np.sqrt(max(model.n_observations / model.n_rows, 1))
    unit = model and np.nan_to_num(model.coefficients()["se"]) * scale
    assert_same(fits, label, status, model, FACTS, unit)


@pytest.mark.parametrize("seed", SEEDS)
def test_groups(seed):
    if seed == 396:
        pytest.skip("a ridge's Hessian with pivots of 2e-14: rounding leaves each fit's errors up to 1% off")
    problem, X, options = posed(seed)
    by = np.random.default_rng(seed).choice(3, len(problem.y), p=[0.8, 0.17, 0.03])
    fits = quietly(
        fl.fit_by, X, problem.y, by, sample_weight=problem.weight, offset=problem.offset, **options
    )
    for label in np.unique(by):
        compare(fits, label, problem, X, problem.y, problem.weight, np.flatnonzero(by == label), options)


@pytest.mark.parametrize("seed", SEEDS)
def test_targets(seed):
    problem, X, options = posed(seed)
    random = np.random.default_rng(seed)
    Y = np.column_stack([problem.y, random.permutation(problem.y), problem.y]).astype(float)
    Y[random.random(len(Y)) < 0.3, 2] = np.nan
    if (
        problem.classes == 3
        and len(np.unique(Y[:, 2] if problem.weight is None else Y[problem.weight > 0, 2])) < 4
    ):
        Y = Y[:, :2]
    fits = quietly(fl.fit_each, X, Y, sample_weight=problem.weight, offset=problem.offset, **options)
    for label, y in enumerate(Y.T):
        compare(fits, label, problem, X, y, problem.weight, np.flatnonzero(~np.isnan(y)), options)


@pytest.mark.parametrize("seed", SEEDS)
def test_resamples(seed):
    problem, X, options = posed(seed)
    options |= {"weight_kind": "sampling"}
    data = {"sample_weight": problem.weight, "offset": problem.offset}
    if alone(X, problem.y, **data, **options)[0] != "ok":
        with pytest.raises((fl.SeparationError, fl.ConvergenceError)):
            quietly(fl.bootstrap, X, problem.y, draws=3, **data, **options)
        return
    fits = quietly(fl.bootstrap, X, problem.y, draws=3, seed=seed, **data, **options)
    used = np.arange(len(problem.y)) if problem.weight is None else np.flatnonzero(problem.weight)
    for draw in range(3):
        rows = np.repeat(used, Draws(draw + 1, seed).copies(draw, len(used)))
        compare(fits, draw, problem, X, problem.y, problem.weight, rows, options)
