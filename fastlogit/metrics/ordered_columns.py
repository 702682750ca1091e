"""An ordinal model's probabilities that have lost their classes, as they do in a saved copy.

Unnamed columns are taken to be in sorted order, but an ordinal model's run from its lowest class to its
highest. Its probabilities can be told from any others, and y then shows whether the two orders are the same.
"""

from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.metrics.inputs import Rows

_SAMPLE_ROWS = 200
_ROUNDING = 2e-3  # relative; it allows for a file with four decimals
# The least step from one class to the next, in standard errors. Words must show their order, whereas
# numbers are trusted unless they plainly run against it.
_LEAST_Z_OF_WORDS, _LEAST_Z_OF_NUMBERS = 2.0, -4.0


def check_order(rows: Rows, codes: Array, classes: list[Any]) -> None:
    """Refuse to pair an ordinal model's unnamed columns with the sorted `classes`, unless y agrees."""
    if len(classes) < 3 or not _may_be_ordinal(rows.values):
        return
    with np.errstate(all="ignore"):  # bad values are the metric's to name
        if not _are_ordinal(rows.values[:: len(codes) // _SAMPLE_ROWS + 1].astype(float)):
            return
        least = _LEAST_Z_OF_WORDS if isinstance(classes[0], str) else _LEAST_Z_OF_NUMBERS
        if (_steps(rows, codes, len(classes)) < least).any():
            raise InputError(
                f"{rows.name} has an ordinal model's probabilities, from its lowest class to its highest, "
                f"but without their names, and y does not show that order to be {listing(classes)}. "
                "Give the label of each column, in order, with classes= (a model's .classes)."
            )


def _may_be_ordinal(p: Array) -> bool:
    """`_are_ordinal` on two rows, which rules out most input in a microsecond."""
    (a, b, *c), (d, e, *f) = p[0].tolist(), p[-1].tolist()
    return abs(b * d * sum(f) - e * a * sum(c)) < _ROUNDING


def _are_ordinal(p: Array) -> bool:
    """Under proportional odds, p[k] / (P(below k) P(above k)) is the same in every row."""
    middle = p.shape[1] // 2
    below, own, above = p[:, :middle].sum(axis=1), p[:, middle], p[:, middle + 1 :].sum(axis=1)
    product = below * above
    misfit = (own / own.mean() - product / product.mean()).std()
    return bool(misfit < _ROUNDING * np.minimum(below.std() / below.mean(), above.std() / above.mean()))


def _steps(rows: Rows, codes: Array, size: int) -> Array:
    """By how many standard errors each class that has rows outscores the one before."""
    score, weights = np.einsum("ik,k->i", rows.values, np.arange(float(size))), rows.weights
    totals: Array
    counts: Array
    if weights is None:
        totals = counts = np.bincount(codes, minlength=size)
    else:
        weights = weights / weights.max()
        totals = np.bincount(codes, weights, size)
        counts = totals**2 / np.bincount(codes, weights**2, size)  # Kish's effective rows
    present = totals > 0
    means = np.bincount(codes, score if weights is None else score * weights, size)[present] / totals[present]
    variances = score.var() / counts[present]
    return np.diff(means) / np.sqrt(variances[1:] + variances[:-1])
