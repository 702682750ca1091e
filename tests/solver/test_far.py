"""The steps that are taken far from the optimum, against closed forms."""

import numpy as np
import pytest

from fastlogit.design.block import Block
from fastlogit.design.design import design_of
from fastlogit.design.source import Source
from fastlogit.families import family_for
from fastlogit.kernels.families.tile_pass import HESSIAN
from fastlogit.solver.objective import Objective
from fastlogit.solver.steps.far import discriminant_step, next_stretch


def first_step(X, y, free):
    totals = np.bincount(y).astype(float)
    family, start = family_for(2), np.r_[np.log(totals[1] / totals[0]), np.zeros(X.shape[1])]
    objective = Objective(Source.of(Block(design_of(len(y), np.zeros(X.shape[1]), X), y)), family)
    point = objective.at(start, mode=HESSIAN)
    newton = -point.hessian.on(free).solve(point.gradient)
    return discriminant_step(family, totals, free, point.gradient, newton)


def test_the_first_step_is_fisher_s_discriminant():
    random = np.random.default_rng(0)
    y = (random.random(2000) < 0.05).astype(np.int64)
    X = random.normal(size=(2000, 3)) + 5 + np.outer(y, [1.0, -0.5, 0.0])
    means = np.array([X[y == k].mean(axis=0) for k in (0, 1)])
    slopes = np.linalg.solve(np.cov((X - means[y]).T, ddof=0), means[1] - means[0])
    step = first_step(X, y, np.arange(4))
    np.testing.assert_allclose(step, np.r_[-slopes @ means.mean(axis=0), slopes], rtol=1e-9)


def test_it_leaves_an_intercept_that_is_not_fitted():
    random = np.random.default_rng(0)
    y = (random.random(500) < 0.1).astype(np.int64)
    step = first_step(random.normal(size=(500, 2)) + y[:, None], y, np.arange(1, 3))
    assert step[0] == 0


@pytest.mark.parametrize(
    ("stretch", "slope_left", "expected"),
    [(1, np.exp(-1), 1 / (1 - np.exp(-1))), (1, 0.01, 1), (1.8, -0.8, 1), (1, 0.99, 1.8), (1, 1, 1)],
)
def test_a_step_is_stretched_only_after_one_that_fell_short(stretch, slope_left, expected):
    assert next_stretch(stretch, -2.0, -2.0 * slope_left) == pytest.approx(expected)
