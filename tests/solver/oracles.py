"""Independent judges of a fit: Newton's method by QR in extended precision, and a linear programme."""

import numpy as np
from scipy.optimize import linprog

LONG = np.longdouble


def triangular_factor(matrix):
    """R of a QR decomposition, by Gram-Schmidt done twice. LAPACK has no extended precision."""
    columns = matrix.T.copy()
    r = np.zeros((len(columns), len(columns)), LONG)
    for j, column in enumerate(columns):
        for _ in range(2):
            shares = columns[:j] @ column
            column -= shares @ columns[:j]
            r[:j, j] += shares
        r[j, j] = np.sqrt(column @ column)
        column /= r[j, j] or 1
    return r


def _inverse(r):
    inverse = np.zeros_like(r)
    for i in reversed(range(len(r))):
        inverse[i] = (np.eye(len(r), dtype=LONG)[i] - r[i] @ inverse) / r[i, i]
    return inverse


def polish(X, outcomes, weight, offset, ridge, start):
    """The optimum near `start`, its standard errors, and whether Newton's steps died out.

    `outcomes` has a column for each class, and `start` a row (intercept first) for each but the first.
    """
    centre = np.r_[0, np.median(X, axis=0)].astype(LONG)
    design = np.c_[np.ones(len(X), LONG), X.astype(LONG)] - centre
    to_user = np.eye(len(centre), dtype=LONG)
    to_user[0, 1:] = -centre[1:]
    coef = start.astype(LONG)
    coef[:, 0] += coef @ centre
    classes, penalty = outcomes.shape[1], np.tile(np.r_[0, [ridge] * X.shape[1]], len(start)).astype(LONG)
    for _ in range(12):
        scores = np.c_[np.zeros(len(X), LONG), design @ coef.T + offset[:, None]]
        p = np.exp(scores - scores.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        rest = p @ (1 - np.eye(classes))
        residuals = p * (1 - outcomes) - rest * outcomes
        gradient = ((residuals[:, 1:].T * weight) @ design).ravel() + penalty * coef.ravel()
        rows = [np.diag(np.sqrt(penalty))]
        for k in range(classes):
            contrast = np.where(np.arange(classes) == k, rest, -p)[:, 1:] * np.sqrt(weight * p[:, k])[:, None]
            rows.append((contrast[:, :, None] * design[:, None]).reshape(len(X), -1))
        root = _inverse(triangular_factor(np.vstack(rows)))
        step = (root @ (gradient @ root)).reshape(coef.shape)
        coef -= step
        matters = (p.min(axis=1) > 1e-300) | (np.abs(residuals).max(axis=1) > 1e-300)
        if settled := np.abs(design[matters] @ step.T).max(initial=0) < 1e-4:
            break
    se = np.sqrt(((np.kron(np.eye(len(coef)), to_user) @ root) ** 2).sum(axis=1))
    return coef @ to_user.T, se.reshape(coef.shape), settled


def is_separated(X, outcomes):
    """Whether some direction lowers no row's margin over any class, and raises one."""
    design = np.c_[np.ones(len(X), LONG), X - np.median(X, axis=0).astype(LONG)]
    # Bring every row to a like size first, or outliers would decide the basis.
    typical = np.array([np.median(np.abs(c[c != 0])) if c.any() else 1 for c in design.T])
    design /= np.abs(design / typical).max(axis=1, keepdims=True)
    r = triangular_factor(design)
    independent = r.diagonal() > 1e-11 * np.sqrt((r * r).sum(axis=0))
    design = (design[:, independent] @ _inverse(triangular_factor(design[:, independent]))).astype(float)
    design /= np.abs(design).max(axis=1, keepdims=True)
    unit = np.eye(outcomes.shape[1])[:, 1:]
    pairs = [(own, other) for own in range(len(unit)) for other in range(len(unit)) if own != other]
    margins = np.vstack(
        [np.kron(unit[own] - unit[other], design[outcomes[:, own] > 0]) for own, other in pairs]
    )
    for tolerance in (1e-10, 1e-9, 1e-8):  # rounding in the change of basis can defeat the tightest
        options = {"primal_feasibility_tolerance": tolerance}
        best = linprog(
            -margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1), options=options
        )
        if best.status == 0 and (margins @ best.x).max() > 1e-5:
            return True
    return False
