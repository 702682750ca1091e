"""Pure-NumPy fits beyond plain logistic regression. Like those of reference.py, they check no input."""

import numpy as np

from benchmarks.reference import losses, sigmoid, softmax

MAX_STEPS = 200
DECREMENT = 1e-10  # the last step in standard errors, squared


def _newton(start, loss, slope_and_step):
    """Minimise `loss`, halving any step that raises it."""
    point, value = start, loss(start)
    for _ in range(MAX_STEPS):
        slope, step = slope_and_step(point)
        if np.vdot(slope, step) < DECREMENT:
            return point - step
        while not (trial := loss(point - step)) <= value * (1 + 1e-12):  # allow for rounding in the sum
            step = step / 2
        point, value = point - step, trial
    raise ArithmeticError(f"Newton's method did not converge in {MAX_STEPS} steps.")


def dummies(codes):
    """A column for each level that occurs, but the first."""
    return codes[:, None] == np.unique(codes)[1:]


def _sums_by(group, values):
    return np.column_stack([np.bincount(group, column) for column in values.T])


def absorbed_fit(X, y, group, clustered=False):
    """The slopes beside an effect for each group, whose diagonal block of the Hessian is eliminated.

    If `clustered`, their errors follow, clustered by group.
    """
    rate = np.bincount(group, y) / np.maximum(np.bincount(group), 1)
    mixed = ((rate > 0) & (rate < 1))[group]
    X, y, group = X[mixed], y[mixed], np.unique(group[mixed], return_inverse=True)[1]
    width = X.shape[1]

    def logits(point):
        return X @ point[:width] + point[width:][group]

    def eliminated(p):
        weighted = X * (p * (1 - p))[:, None]
        diagonal, cross = np.bincount(group, p * (1 - p)), _sums_by(group, weighted)
        means = cross / diagonal[:, None]
        return diagonal, means, weighted.T @ X - means.T @ cross

    def slope_and_step(point):
        diagonal, means, complement = eliminated(p := sigmoid(logits(point)))
        by_coef, by_effect = (p - y) @ X, np.bincount(group, p - y)
        step = np.linalg.solve(complement, by_coef - by_effect @ means)
        return np.append(by_coef, by_effect), np.append(step, by_effect / diagonal - means @ step)

    start = np.zeros(width + group.max() + 1)
    point = _newton(start, lambda point: losses(y, logits(point)).sum(), slope_and_step)
    if not clustered:
        return point[:width]
    p = sigmoid(logits(point))
    pulls = np.linalg.solve(eliminated(p)[2], _sums_by(group, X * (p - y)[:, None]).T)
    return np.append(
        point[:width], np.sqrt(np.square(pulls).sum(axis=1) * pulls.shape[1] / (pulls.shape[1] - 1))
    )


def firth_fit(X, y):
    """The slopes, by Newton's steps on the score that the rows' leverages modify."""
    design = np.column_stack([np.ones(len(y)), X])

    def curvature(point):
        p = sigmoid(design @ point)
        scaled = design * np.sqrt(p * (1 - p))[:, None]
        return p, scaled, scaled.T @ scaled

    def loss(point):
        return losses(y, design @ point).sum() - np.linalg.slogdet(curvature(point)[2])[1] / 2

    def slope_and_step(point):
        p, scaled, hessian = curvature(point)
        inverse = np.linalg.inv(hessian)
        slope = (p - y + ((scaled @ inverse) * scaled).sum(axis=1) * (p - 0.5)) @ design
        return slope, inverse @ slope

    return _newton(np.zeros(design.shape[1]), loss, slope_and_step)[1:]


def lasso_fit(X, y, alpha, steps=3000):
    """By accelerated proximal gradients, restarted whenever they turn back. `X` may be sparse."""

    def gradient(point, of_scores):
        residuals = of_scores(X @ point[1:] + point[0])
        return np.append(residuals.sum(), X.T @ residuals)

    probe = np.ones(X.shape[1] + 1)
    for _ in range(10):  # the largest curvature that the loss can have, by power iteration
        probe = gradient(probe / np.linalg.norm(probe), lambda z: z / 4)
    rate, point = 1 / np.linalg.norm(probe), np.zeros(len(probe))
    ahead, age = point, 0
    for _ in range(steps):
        moved = ahead - rate * gradient(ahead, lambda z: sigmoid(z) - y)
        moved[1:] -= moved[1:].clip(-rate * alpha, rate * alpha)
        age = 0 if (ahead - moved) @ (moved - point) > 0 else age + 1
        point, ahead = moved, moved + age / (age + 3) * (moved - point)
    return point[0], point[1:]


def ridge_search(X, y, alphas, folds=5):
    """Each penalty's held-out log loss, for two classes. A softmax of two has half the penalty."""
    fold, totals = np.arange(len(y)) % folds, np.zeros(len(alphas))
    for k in range(folds):
        for place, alpha in enumerate(alphas):
            intercepts, coef = softmax_fit(X[fold != k], y[fold != k].astype(int), 2 * alpha)
            totals[place] += losses(y[fold == k].astype(int), X[fold == k] @ coef.T + intercepts).sum()
    return totals / len(y)


def choice_fit(X, y, alternatives):
    """Conditional logit for adjacent sets of `alternatives` rows with one event each: slopes and errors."""

    def scores(coef):
        return (X @ coef).reshape(-1, alternatives)

    def slope_and_hessian(coef):
        p = softmax(scores(coef)).ravel()
        weighted = X * p[:, None]
        means = weighted.reshape(-1, alternatives, X.shape[1]).sum(axis=1)
        return (p - y) @ X, weighted.T @ X - means.T @ means

    chosen = y.reshape(-1, alternatives).argmax(axis=1)
    return _with_errors(
        np.zeros(X.shape[1]), lambda coef: losses(chosen, scores(coef)).sum(), slope_and_hessian
    )


def _with_errors(start, loss, slope_and_hessian):
    def slope_and_step(point):
        slope, hessian = slope_and_hessian(point)
        return slope, np.linalg.solve(hessian, slope)

    point = _newton(start, loss, slope_and_step)
    return np.array([point, np.sqrt(np.diag(np.linalg.inv(slope_and_hessian(point)[1])))])


def ordinal_fit(X, y):
    """Proportional odds: the cutpoints and then the slopes, and their errors."""
    top = y.max()
    upper, lower = (np.column_stack([(y - side)[:, None] == np.arange(top), -X]) for side in (0, 1))

    def cumulative(point):
        return np.where(y < top, sigmoid(upper @ point), 1), np.where(y > 0, sigmoid(lower @ point), 0)

    def slope_and_hessian(point):
        high, low = cumulative(point)
        above, below = (
            design * (F * (1 - F) / (high - low))[:, None] for design, F in ((upper, high), (lower, low))
        )
        rows = above - below
        bend = (above.T * (1 - 2 * high)) @ upper - (below.T * (1 - 2 * low)) @ lower
        return -rows.sum(axis=0), rows.T @ rows - bend

    shares = np.cumsum(np.bincount(y))[:-1] / len(y)
    start = np.append(np.log(shares / (1 - shares)), np.zeros(X.shape[1]))
    return _with_errors(
        start, lambda point: -np.log(np.subtract(*cumulative(point))).sum(), slope_and_hessian
    )


def softmax_fit(X, y, alpha):
    """A ridge fit of many classes by Newton's method with conjugate gradients. `X` may be sparse."""
    indicators = y[:, None] == np.arange(y.max() + 1)

    def scores(point):
        return X @ point[1:] + point[0]

    def back(residuals, point):
        return np.vstack([residuals.sum(axis=0), X.T @ residuals + alpha * point[1:]])

    def slope_and_step(point):
        P = softmax(scores(point))

        def curvature(direction):
            moved = P * scores(direction)
            return back(moved - P * moved.sum(axis=1, keepdims=True), direction)

        slope = back(P - indicators, point)
        return slope, _conjugate_gradients(curvature, slope)

    def loss(point):
        return losses(y, scores(point)).sum() + alpha / 2 * np.square(point[1:]).sum()

    point = _newton(np.zeros((X.shape[1] + 1, indicators.shape[1])), loss, slope_and_step)
    return point[0], point[1:].T


def _conjugate_gradients(times, target, reduction=0.1):
    solution, residual, direction = np.zeros_like(target), target, target
    size = first = np.vdot(target, target)
    while size > reduction**2 * first:
        product = times(direction)
        length = size / np.vdot(direction, product)
        solution, residual = solution + length * direction, residual - length * product
        size, before = np.vdot(residual, residual), size
        direction = residual + size / before * direction
    return solution
