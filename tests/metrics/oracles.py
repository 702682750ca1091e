"""Slow and obvious answers, and data to try them on."""

import numpy as np
from scipy.special import expit

from tests import r_reference


def scored(n, seed=0, decimals=None, mean=-1.0):
    """Outcomes, and the probabilities that they were drawn from."""
    rng = np.random.default_rng(seed)
    p = expit(rng.normal(mean, 1.5, n))
    y = rng.random(n) < p
    y[:2], y[2:4] = True, False
    return y, p if decimals is None else p.round(decimals)


def pair_wins(y, score):
    """For each positive (row) and negative (column): 1, 1/2 or 0."""
    high, low = score[y][:, None], score[~y]
    return (high > low) + 0.5 * (high == low)


def auroc(y, score, weights):
    return weights[y] @ pair_wins(y, score) @ weights[~y] / (weights[y].sum() * weights[~y].sum())


def delong_variance(wins):
    return wins.mean(axis=1).var(ddof=1) / wins.shape[0] + wins.mean(axis=0).var(ddof=1) / wins.shape[1]


def counts(y, score, weights):
    """The thresholds from the highest down, with fp and tp."""
    thresholds = np.unique(score[weights > 0])[::-1]
    called = score >= thresholds[:, None]
    return thresholds, called @ (weights * ~y), called @ (weights * y)


def r_fit(case):
    """R's answers, the outcomes, and the probabilities under R's coefficients."""
    expected = r_reference.answers(case)
    X, y = r_reference.dummy_coded(case)
    if "baseline" not in expected or not expected["baseline"]:
        intercept, *coef = expected["coef"].values()
        return expected, y, expit(intercept + (X * coef).sum(axis=1))
    coef = np.array([[0.0] * (X.shape[1] + 1), *(list(row.values()) for row in expected["coef"].values())])
    odds = np.exp(coef[:, 0] + (X[:, None] * coef[:, 1:]).sum(axis=2))
    return expected, y, odds / odds.sum(axis=1, keepdims=True)
