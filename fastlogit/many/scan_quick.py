"""A scan's quick route. What it cannot prove right stays undecided, for the general solver."""

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.many.general import COLLINEAR, OK, ONE_CLASS, UNDECIDED
from fastlogit.many.scan_columns import Dense, Loaded, Sparse, infinite_error, spread
from fastlogit.many.scan_newton import Newton
from fastlogit.many.scan_null import NullFit
from fastlogit.many.scan_results import FIRTH, NOTABLE_Z, Findings

_LOADED_NUMBERS = 1 << 21  # of the columns that one thread fits together, or of their Hessians
_SMALL_SHARE, _FAR_Z = 0.15, 3.0  # that much skewness changes a two-sided p-value by a fifth at this z


def settle(null: NullFit, part: Dense | Sparse, span: slice, test: str, found: Findings) -> None:
    """Fill in the findings in `span`, whose columns `part` holds."""
    steps, found.se[span], reach = _first_steps(null, part)
    found.coef[span] = steps[:, -1]
    found.score_z[span] = steps[:, -1] / found.se[span]
    if test == "score":
        found.status[span][_is_near_normal(found.score_z[span], reach * found.se[span])] = OK
    left = np.flatnonzero(found.status[span] == UNDECIDED)
    most = max(1, _LOADED_NUMBERS // max(null.rows, 4 * steps.shape[1] ** 2))
    for places in np.array_split(left, -(-len(left) // most)) if len(left) else ():
        _fit(null, part.load(null, places), steps[places], span.start + places, test, found)


def _first_steps(null: NullFit, part: Dense | Sparse) -> tuple[Array, Array, Array]:
    """Each column's Newton step from the null fit, its error and its range.

    The first two are NaN if it has gaps or may be collinear.
    """
    products = part.products(null)
    score, overlap, squares = products[0], products[1:-2], products[-2]
    information = squares - np.einsum("jf,jf->f", overlap, overlap)
    information[~(information > WEAK_PIVOT * squares) | np.isinf(squares)] = np.nan
    step = (score - np.einsum("j,jf->f", null.gradient, overlap)) / information
    return np.vstack([-overlap * step, step]).T, information**-0.5, products[-1]


def _is_near_normal(z: Array, largest_share: Array) -> Array:
    """Whether a score's tail needs no check. One row's largest share of it bounds its skewness."""
    return abs(z) <= np.where(largest_share < _SMALL_SHARE, _FAR_Z, NOTABLE_Z)


def _fit(null: NullFit, columns: Loaded, steps: Array, numbers: Array, test: str, found: Findings) -> None:
    """`numbers` are the columns' places in the findings."""
    for number in numbers[((columns.low == -np.inf) | (columns.high == np.inf)).any(axis=1)]:
        raise infinite_error(found.names[number])
    found.rows[numbers], has_gaps = columns.counts, columns.counts < null.used_rows
    low, high = columns.low.min(axis=1), columns.high.max(axis=1)
    found.status[numbers[(low == high) & (null.intercept | (low == 0))]] = COLLINEAR
    found.status[numbers[np.isinf(columns.low).any(axis=1)]] = ONE_CLASS
    found.null_loss[numbers[has_gaps]] = np.nan
    newton = Newton(null, columns)

    def undecided(mask: Array) -> Array:
        return np.flatnonzero(mask & (found.status[numbers] == UNDECIDED))

    if test == "score":
        places = undecided(has_gaps)
        own = numbers[places]
        found.coef[own], found.se[own], found.null_loss[own] = newton.fit_null(places)
        found.score_z[own] = found.coef[own] / found.se[own]
        largest_share = spread(low, high, null.intercept)[places] * found.se[own]
        found.status[own[_is_near_normal(found.score_z[own], largest_share)]] = OK
    by_firth = _separates(columns, null.intercept) | null.firth
    plain, penalised = undecided(~by_firth), undecided(by_firth)
    for places, estimates, status in (
        (plain, newton.fit(plain, steps[plain]), OK),
        (penalised, newton.fit_firth(penalised), FIRTH),
    ):
        own = numbers[places]
        found.coef[own], found.se[own], found.loss[own] = estimates
        found.status[own[np.isfinite(estimates.loss)]] = status
    compared = np.isfinite(found.loss[numbers]) & np.isnan(found.null_loss[numbers])
    if test == "wald":
        compared &= abs(found.coef[numbers]) > NOTABLE_Z * found.se[numbers]
    own = numbers[compared]
    found.null_loss[own] = newton.fit_null(np.flatnonzero(compared)).loss
    found.status[own[np.isnan(found.null_loss[own])]] = UNDECIDED


def _separates(columns: Loaded, intercept: bool) -> Array:
    """Whether a threshold has all the events on one side of it or at it, and all the others on the other."""
    below, above = columns.high, columns.low[:, ::-1]
    return np.any(below <= above if intercept else (below <= 0) & (above >= 0), axis=1)
