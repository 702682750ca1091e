"""What a scan finds for each column, and the tests that follow from it."""

import numpy as np

from fastlogit.errors import warn
from fastlogit.inputs.arrays import Array
from fastlogit.many.general import OK, STATUSES, UNDECIDED, failures
from fastlogit.table import Table

FIRTH = len(STATUSES)
NOTABLE_Z = 2.0  # beyond it, a Wald or score test is checked against the likelihood
# A Wald z exceeds the likelihood ratio's root r by about skewness · r² / 6. This much skewness is that of
# a mark on rows among which some 15 events are expected.
_MOST_SKEWNESS = 0.2


class Findings:
    """An entry for each column; NaN for what has not been found."""

    def __init__(self, names: list[str], rows: int, null_loss: float) -> None:
        self.names, count = names, len(names)
        self.coef, self.se, self.score_z, self.loss, self.sandwich_p = np.full((5, count), np.nan)
        self.null_loss, self.rows = np.full(count, null_loss), np.full(count, rows)
        self.status = np.full(count, UNDECIDED, np.int8)

    def table(self, test: str, classical: bool) -> Table:
        from scipy.special import ndtr

        failed = ~np.isin(self.status, (OK, FIRTH))
        if failed.any():
            warn(failures(self.status, self.names))
        coef, se = np.where(failed, np.nan, self.coef), np.where(failed, np.nan, self.se)
        root = np.sqrt(2 * np.maximum(self.null_loss - self.loss, 0))
        if test == "wald":
            z = coef / se
            skewed = (abs(z) > NOTABLE_Z) & (abs(z) - root > _MOST_SKEWNESS * root**2 / 6)
            tail = np.where(skewed, root, abs(z))
        else:
            z = np.sign(coef) * root
            if test == "score":
                z = np.where(np.isnan(self.score_z) | failed, z, self.score_z)
            tail = np.where(abs(z) > NOTABLE_Z, np.fmin(abs(z), root), abs(z))
        p = 2 * ndtr(-tail) if classical else self.sandwich_p
        columns = {
            "column": np.array(self.names, object),
            "coef": coef,
            "se": se,
            "z": z,
            "p_value": p,
            "n": self.rows,
            "status": np.array([*STATUSES, "firth"])[self.status],
            "p_adjusted": benjamini_hochberg(p),
        }
        return Table(columns, {"z": ".2f", "p_value": "#.2g", "p_adjusted": "#.2g"})


def benjamini_hochberg(p: Array) -> Array:
    """The least false discovery rate at which each test is a discovery. NaN does not count as a test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted, scaled = np.full(len(p), np.nan), p[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted
