"""Logistic regression in plain NumPy: what the demo and the benchmarks compare with.

Each function is as a careful NumPy user would write it: vectorised, stable in the tails, and without
input checks. `y` is 0 or 1 (or, except in `auroc`, a proportion).
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_MAX_STEPS = 100


def sigmoid(z: Array) -> Array:
    with np.errstate(over="ignore"):  # exp(-z) = inf gives the right limit, 0
        return 1 / (1 + np.exp(-z))


def log_loss(y: Array, p: Array) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        if y.dtype.kind == "f" and np.any((y != 0) & (y != 1)):
            terms = np.where(y > 0, y * np.log(p), 0) + np.where(y < 1, (1 - y) * np.log1p(-p), 0)
        else:
            terms = np.log(np.where(y, p, 1 - p))
    return -float(terms.mean(dtype=np.float64))


def _losses(y: Array, z: Array) -> Array:
    """log(1 + e^z) − y·z, arranged so that nothing overflows and a tiny loss is not rounded away."""
    return np.log1p(np.exp(-np.abs(z))) + (np.maximum(z, 0) - y * z)


def log_loss_from_logits(y: Array, z: Array) -> float:
    return float(_losses(y, z).mean(dtype=np.float64))


def gradient(X: Array, y: Array, coef: Array, intercept: float = 0.0) -> tuple[Array, float, float]:
    """The derivatives of the mean loss by `coef` and by `intercept`, and that loss."""
    z = X @ coef + intercept
    residual = sigmoid(z) - y
    return residual @ X / len(y), float(residual.mean()), log_loss_from_logits(y, z)


def auroc(y: Array, score: Array) -> float:
    """The share of (positive, negative) pairs that are in the right order; a tie counts one half."""
    positive = y == 1
    positives, negatives = np.sort(score[positive]), np.sort(score[~positive])
    below = np.searchsorted(negatives, positives, side="left").sum()
    not_above = np.searchsorted(negatives, positives, side="right").sum()
    return int(below + not_above) / (2 * len(positives) * len(negatives))


def newton_fit(
    X: Array, y: Array, alpha: float = 0.0, sample_weight: Array | None = None, offset: Array | None = None
) -> tuple[float, Array, Array]:
    """Minimise Σ weight · loss + alpha / 2 · ‖coef‖² by Newton's method with step halving.

    Returns the intercept, the coefficients and their covariance (the inverse Hessian, intercept first).
    """
    weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, np.float64)
    shift = 0.0 if offset is None else offset
    centre = X.mean(axis=0, dtype=np.float64)
    design = np.column_stack([np.ones(len(y)), X - centre])
    ridge = np.r_[0.0, np.full(X.shape[1], alpha)]

    def objective(beta: Array) -> tuple[float, Array]:
        z = design @ beta + shift
        return weight @ _losses(y, z) + ridge @ beta**2 / 2, z

    beta = np.zeros(len(ridge))
    beta[0] = np.log((weight @ y) / (weight @ (1 - y))) - np.mean(shift)
    value, z = objective(beta)
    for _ in range(_MAX_STEPS):
        p = sigmoid(z)
        slope = (weight * (p - y)) @ design + ridge * beta
        scaled = design * np.sqrt(weight * p * (1 - p))[:, None]
        covariance = np.linalg.inv(scaled.T @ scaled + np.diag(ridge))
        step = covariance @ slope
        if step @ slope < 1e-16:  # the step, in standard errors, squared
            beta -= step
            uncentre = np.eye(len(beta))
            uncentre[0, 1:] = -centre
            return float(uncentre[0] @ beta), beta[1:], uncentre @ covariance @ uncentre.T
        while (trial := objective(beta - step))[0] > value * (1 + 1e-12):  # allow for rounding in the sum
            step /= 2
        beta -= step
        value, z = trial
    raise ArithmeticError(f"Newton's method did not converge in {_MAX_STEPS} steps.")
