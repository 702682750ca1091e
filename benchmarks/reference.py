"""Pure-NumPy versions of what fastlogit computes: the baseline of the benchmarks and an oracle of the tests.

They check no input. Binary labels are 0 and 1, or booleans; K classes are 0 to K − 1.
"""

import numpy as np

_MAX_STEPS = 100


def sigmoid(z):
    with np.errstate(over="ignore"):  # exp(-z) = inf gives the right limit, 0
        return 1 / (1 + np.exp(-z))


def log_loss(y, p):
    with np.errstate(divide="ignore", invalid="ignore"):
        if y.dtype.kind == "f" and np.any((y != 0) & (y != 1)):
            terms = np.where(y > 0, y * np.log(p), 0) + np.where(y < 1, (1 - y) * np.log1p(-p), 0)
        else:
            terms = np.log(np.where(y, p, 1 - p))
    return -float(terms.mean(dtype=np.float64))


def _losses(y, z):
    """log(1 + e^z) − y·z, arranged so that nothing overflows and a tiny loss is not rounded away."""
    return np.log1p(np.exp(-np.abs(z))) + (np.maximum(z, 0) - y * z)


def log_loss_from_logits(y, z):
    return float(_losses(y, z).mean(dtype=np.float64))


def gradient(X, y, coef, intercept=0.0):
    """The derivatives of the mean loss by `coef` and by `intercept`, and that loss."""
    z = X @ coef + intercept
    residual = sigmoid(z) - y
    return residual @ X / len(y), float(residual.mean()), log_loss_from_logits(y, z)


def auroc(y, score):
    """The share of (positive, negative) pairs that are in the right order; a tie counts one half."""
    positive = y == 1
    positives, negatives = np.sort(score[positive]), np.sort(score[~positive])
    below = np.searchsorted(negatives, positives, side="left").sum()
    not_above = np.searchsorted(negatives, positives, side="right").sum()
    return int(below + not_above) / (2 * len(positives) * len(negatives))


def newton_fit(X, y, alpha=0.0, sample_weight=None, offset=None):
    """Minimise Σ weight · loss + alpha / 2 · ‖coef‖² by Newton's method with step halving.

    Returns the intercept, the coefficients and their covariance (the inverse Hessian, intercept first).
    """
    weight = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, np.float64)
    shift = 0.0 if offset is None else offset
    centre = X.mean(axis=0, dtype=np.float64)
    design = np.column_stack([np.ones(len(y)), X - centre])
    ridge = np.r_[0.0, np.full(X.shape[1], alpha)]

    def objective(beta):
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


def log_sigmoid(z):
    return np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))


def logit(p):
    return np.log(odds(p))


def odds(p):
    return p / (1 - p)


def softmax(Z):
    P = np.exp(Z - Z.max(axis=1, keepdims=True))
    P /= P.sum(axis=1, keepdims=True)
    return P


def losses(y, z):
    """The log loss of each row, from a column of logits or from one column a class."""
    if z.ndim == 1:
        return -log_sigmoid(np.where(y, z, -z))
    shifted = z - z.max(axis=1, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(y)), y]


def brier(y, p):
    error = p - y
    return error @ error / len(y)


def confusion(y, score, threshold=0.5):
    """tn, fp, fn, tp."""
    called = score >= threshold
    tp = np.count_nonzero(called & y)
    fp, fn = np.count_nonzero(called) - tp, np.count_nonzero(y) - tp
    return len(y) - tp - fp - fn, fp, fn, tp


def confusion_matrix(y, predicted):
    k = max(y.max(), predicted.max()) + 1
    return np.bincount(y * k + predicted, minlength=k * k).reshape(k, k)


def counts_by_score(y, score, weight=None):
    """The distinct scores, highest first, with the false and true positives at or above each."""
    order = np.argsort(score)[::-1]
    score, y = score[order], y[order]
    last = np.append(np.flatnonzero(score[1:] != score[:-1]), len(score) - 1)
    if weight is None:
        tp = np.cumsum(y)[last]
        return score[last], last + 1 - tp, tp
    weight = weight[order]
    return score[last], np.cumsum(weight * (y == 0))[last], np.cumsum(weight * y)[last]


def roc_curve(y, score, weight=None):
    """The false and true positive rates, from (0, 0)."""
    _, fp, tp = counts_by_score(y, score, weight)
    return np.append(0, fp / fp[-1]), np.append(0, tp / tp[-1])


def weighted_auroc(y, score, weight):
    fpr, tpr = roc_curve(y, score, weight)
    return np.trapezoid(tpr, fpr)


def pr_curve(y, score):
    """Precision and recall."""
    _, fp, tp = counts_by_score(y, score)
    return tp / (tp + fp), tp / tp[-1]


def average_precision(y, score):
    precision, recall = pr_curve(y, score)
    return precision @ np.diff(recall, prepend=0)


def ks(y, score):
    fpr, tpr = roc_curve(y, score)
    return np.abs(tpr - fpr).max()


def youden_threshold(y, score):
    thresholds, fp, tp = counts_by_score(y, score)
    return thresholds[np.argmax(tp / tp[-1] - fp / fp[-1])]


def _placements(y, score):
    """For each row of either class, the share of the other class that it is rightly ordered against."""
    sides = [score[y == 1], score[y == 0]]
    orders = [np.argsort(side) for side in sides]
    ranked = [side[order] for side, order in zip(sides, orders, strict=True)]
    for share, order, own, other in zip(sides, orders, ranked, ranked[::-1], strict=True):
        below = np.searchsorted(other, own, "left") + np.searchsorted(other, own, "right")
        share[order] = below / (2 * len(other))
    return sides[0], 1 - sides[1]


def _delong(positives, negatives):
    variance = positives.var(ddof=1) / len(positives) + negatives.var(ddof=1) / len(negatives)
    return positives.mean(), np.sqrt(variance)


def auroc_interval(y, score):
    """AUROC and DeLong's standard error."""
    return _delong(*_placements(y, score.astype(float, copy=False)))


def compare_auroc(y, score_a, score_b):
    """The difference of two AUROCs, and its z by DeLong's paired test."""
    a, b = (_placements(y, score.astype(float, copy=False)) for score in (score_a, score_b))
    difference, se = _delong(a[0] - b[0], a[1] - b[1])
    return difference, difference / se


def rows_by_group(groups):
    order = np.argsort(groups)
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def auroc_by_group(y, score, groups):
    return np.array([auroc(y[rows], score[rows]) for rows in rows_by_group(groups)])


def gains(y, score, bins=10):
    """The share of all positives among the highest tenth of the scores, the highest two tenths, and so on."""
    cuts = np.sort(score)[len(y) - np.arange(1, bins + 1) * len(y) // bins]
    positives = np.sort(score[y == 1])
    return 1 - np.searchsorted(positives, cuts) / len(positives)


def gradient_descent(X, y, learning_rate, steps):
    """Full-batch descent from zero on standardised columns. Returns the intercept and the coefficients."""
    centre, scale = X.mean(axis=0), X.std(axis=0)
    standard = (X - centre) / scale
    coef, intercept = np.zeros(X.shape[1]), 0.0
    for _ in range(steps):
        by_coef, by_intercept, _ = gradient(standard, y, coef, intercept)
        coef -= learning_rate * by_coef
        intercept -= learning_rate * by_intercept
    return intercept - centre @ (coef / scale), coef / scale
