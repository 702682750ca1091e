"""Seeded problems, and the textbook formulas for them in plain NumPy.

Coefficients are a row for each score, with the intercept first.
"""

import numpy as np
from scipy.special import expit, softmax


def problem(rows=300, columns=4, classes=2, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1)) + 0.3
    scores = X @ random.normal(size=(columns, classes)) / np.sqrt(2 * columns)
    return X, np.argmax(scores + random.gumbel(size=scores.shape), axis=1)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def stacked(model):
    return np.column_stack([np.atleast_1d(model.intercept), np.atleast_2d(model.coef)])


def probabilities(coef, X, offset=0.0):
    scores = with_ones(X) @ coef.T
    return expit(scores[:, 0] + offset)[:, None] if len(coef) == 1 else softmax(scores, axis=1)


def row_gradients(coef, X, y, offset=0.0):
    """Of each row's loss: (rows, scores, columns)."""
    outcomes = y[:, None] if len(coef) == 1 else y[:, None] == np.arange(len(coef))
    return (probabilities(coef, X, offset) - outcomes)[:, :, None] * with_ones(X)[:, None, :]


def information(coef, X, weight=1.0, offset=0.0):
    """Without the first class, if there are three or more."""
    p, A = probabilities(coef, X, offset)[:, len(coef) > 1 :], with_ones(X)
    curvature = p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :]) * np.reshape(weight, (-1, 1, 1))
    size = p.shape[1] * A.shape[1]
    return np.einsum("nkl,ni,nj->kilj", curvature, A, A).reshape(size, size)


def sandwich(coef, X, y, weight, units):
    """Rows with the same number in `units` make one independent unit."""
    gradients = row_gradients(coef, X, y)[:, len(coef) > 1 :].reshape(len(y), -1) * weight[:, None]
    sums = np.array([gradients[units == unit].sum(axis=0) for unit in np.unique(units)])
    bread = np.linalg.inv(information(coef, X, weight))
    return bread @ sums.T @ sums @ bread


def firth(X, y, weight=1.0, offset=0.0):
    """Fisher scoring on Firth's modified score. Returns the coefficients and their errors."""
    A = with_ones(X)
    coef = np.zeros((1, A.shape[1]))
    for _ in range(2000):
        p = probabilities(coef, X, offset)[:, 0]
        inverse = np.linalg.inv(information(coef, X, weight, offset))
        leverage = weight * p * (1 - p) * np.einsum("ni,ij,nj->n", A, inverse, A)
        step = inverse @ A.T @ (weight * (y - p) + leverage * (0.5 - p))
        if abs(step).max() < 1e-12:
            return coef[0], np.sqrt(inverse.diagonal())
        coef += step / 2
    raise AssertionError("The oracle did not converge.")


def optimality_gap(coef, X, y, alpha, l1_ratio, factors=1.0, lower=-np.inf, upper=np.inf):
    """The most that a proximal gradient step of size 1 moves a coefficient; 0 only at the optimum."""
    gradient, slopes = row_gradients(coef, X, y).sum(axis=0), coef[:, 1:]
    moved = slopes - gradient[:, 1:] - alpha * (1 - l1_ratio) * factors * slopes
    moved = np.clip(np.sign(moved) * np.maximum(abs(moved) - alpha * l1_ratio * factors, 0), lower, upper)
    return max(abs(moved - slopes).max(), abs(gradient[:, 0]).max())
