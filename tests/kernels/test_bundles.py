"""The Gram matrix among many categories, against the product of their indicator columns."""

import numpy as np
import pandas as pd
import pytest

import fastlogit as fl
from fastlogit.design import pairs
from fastlogit.design.block import Block
from fastlogit.design.design import design_of
from fastlogit.families.binomial import Binomial
from fastlogit.families.family import SAMPLE_RUN
from fastlogit.kernels.families.tile_pass import HESSIAN

LEVELS = {
    "alike": [8] * 9,
    "triples": [2, 3, 2, 4, 2, 2, 3, 5, 2, 2, 1],
    "too large for a table": [3, 300, 7, 2, 120, 11, 11, 40, 5],
}


def design_and_columns(rows, levels):
    random = np.random.default_rng(0)
    x, firsts = random.normal(size=rows), np.cumsum([1, *levels])
    categories = [
        (
            random.integers(0, count, rows).astype("u1" if count < 256 else "i4"),
            first + random.permutation(count),
        )
        for first, count in zip(firsts, levels, strict=False)
    ]
    X = np.zeros((rows, firsts[-1] + 1))
    X[:, 0], X[:, -1] = 1, x
    for codes, table in categories:
        X[np.arange(rows), table[codes]] = 1
    return design_of(rows, np.zeros(1), numbers=[x], categories=categories, levels=sum(levels)), X


@pytest.mark.parametrize("levels", LEVELS.values(), ids=LEVELS)
@pytest.mark.parametrize("rows", [1999, 2001, 9003])
def test_gram_matrices(levels, rows):
    design, X = design_and_columns(rows + 5, levels)
    weights, X = np.random.default_rng(1).normal(size=(rows, 2)), X[5:]
    for gram, weight in zip(design.cut(slice(5, rows + 5)).gram(weights), weights.T, strict=True):
        np.testing.assert_allclose(gram, X.T * weight @ X, atol=1e-10)


@pytest.mark.parametrize("stride", [1, 3])
def test_the_hessian_of_a_pass(stride):
    rows = 9003
    design, X = design_and_columns(rows, LEVELS["triples"])
    coef = np.random.default_rng(1).normal(0, 0.3, (design.size, 1))
    sums = Binomial().sums(coef, HESSIAN, False, stride, Block(design, X[:, -1] > 0))
    X = X[np.arange(rows) // SAMPLE_RUN % stride == 0]
    p = 1 / (1 + np.exp(-X @ coef[:, 0]))
    found, expected = sums.totals.curvature.reshape(design.size, -1), X.T * (p * (1 - p)) @ X
    np.testing.assert_allclose(np.tril(found[1:, 1:]), np.tril(expected[1:, 1:]), atol=1e-10)


def test_three_classes_get_the_same_errors_either_way(monkeypatch):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 4, (6000, 9))).add_prefix("c").astype("category")
    y = random.integers(0, 3, len(frame))
    apart = fl.fit(frame, y)
    monkeypatch.setattr(pairs, "LEAST_CATEGORIES", 100)
    np.testing.assert_allclose(apart.covariance, fl.fit(frame, y).covariance, atol=1e-10)
