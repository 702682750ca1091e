import numpy as np
import pytest

import fastlogit as fl
from fastlogit.solver import cholesky
from fastlogit.solver.cholesky import Cholesky, times_transposed

SIZE = 731


def gram(collinear=False):
    random = np.random.default_rng(0)
    X = random.normal(size=(2 * SIZE, SIZE)) * np.exp(random.normal(size=SIZE))
    if collinear:
        X[:, 500], X[:, 85], X[:, 200] = X[:, 3] - X[:, 400], X[:, 83], 0
    return X.T @ X


def test_a_large_factor_inverts_the_chosen_entries():
    matrix, order, ridge = gram(), np.random.default_rng(1).permutation(SIZE)[:-8], np.arange(SIZE) / 10
    factor = Cholesky(matrix, order, ridge)
    root, part = factor.inverse_root(SIZE), (matrix + np.diag(ridge))[np.ix_(order, order)]
    inverse = np.zeros((SIZE, SIZE))
    inverse[np.ix_(order, order)] = np.linalg.inv(part)
    covariance = times_transposed(root, root)
    np.testing.assert_allclose(covariance, inverse, atol=1e-13)
    np.testing.assert_array_equal(covariance, covariance.T)
    np.testing.assert_allclose(factor.solve(ridge), inverse @ ridge, atol=1e-11)
    np.testing.assert_allclose(factor.pivots, np.linalg.cholesky(part).diagonal() ** 2 / part.diagonal())


def test_blocks_drop_the_same_columns_as_rows_do(monkeypatch):
    matrix = gram(collinear=True)
    root = (factor := Cholesky(matrix, np.arange(SIZE), floor=1e-10, drop=True)).inverse_root(SIZE)
    assert np.flatnonzero(factor.pivots < 1e-10).tolist() == [85, 200, 500]
    monkeypatch.setattr(cholesky, "_LEAST_BLOCKED_SIZE", SIZE + 1)
    by_rows = Cholesky(matrix, np.arange(SIZE), floor=1e-10, drop=True).inverse_root(SIZE)
    np.testing.assert_allclose(root, by_rows, atol=1e-12)
    np.testing.assert_allclose(times_transposed(root, root), root @ root.T, atol=1e-13)


@pytest.mark.parametrize("layout", "CF")
def test_large_products_match_numpy(layout):
    random = np.random.default_rng(0)
    a, b = (np.asarray(random.normal(size=(rows, 403)), order=layout) for rows in (SIZE, 251))
    np.testing.assert_allclose(times_transposed(a, b), a @ b.T, atol=1e-11)


def test_threads_change_no_bit():
    matrix, results = gram(), []
    try:
        for count in (1, 3):
            fl.set_threads(count)
            root = Cholesky(matrix, np.arange(SIZE)).inverse_root(SIZE)
            results.append(times_transposed(root, root))
    finally:
        fl.set_threads(None)
    np.testing.assert_array_equal(*results)
