"""Population stability of a book of loans against a later one, with the same bins in NumPy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks.book import LEVELS, NUMBERS, Book
from benchmarks.spec import Case, Peer

DECILES = np.arange(1, 10) / 10


@dataclass(frozen=True)
class TwoBooks(Book):
    @cached_property
    def later(self):
        """As many rows, in which every number has grown by 3%."""
        return self.X.assign(**{name: 1.03 * self.X[name] for name in NUMBERS})


def _psi(before, after):
    rows = before.sum(), after.sum()
    p, q = before / rows[0], after / rows[1]
    p, q = np.where(p > 0, p, np.minimum(0.5 / rows[0], q)), np.where(q > 0, q, np.minimum(0.5 / rows[1], p))
    return ((q - p)[p > 0] * np.log(q[p > 0] / p[p > 0])).sum()


def _counts(values, cuts):
    """The gaps, then each interval. Nine comparisons take half the time of `searchsorted` and `bincount`."""
    present = len(values) - np.count_nonzero(np.isnan(values))
    return -np.diff([len(values), present, *(np.count_nonzero(values >= cut) for cut in cuts), 0])


def _number_counts(before, after):
    cuts = np.quantile(before[~np.isnan(before)], DECILES, overwrite_input=True)
    return _counts(before, cuts), _counts(after, cuts)


def _numpy(X, later):
    counts = [_number_counts(X[name].to_numpy(), later[name].to_numpy()) for name in NUMBERS]
    for name, size in LEVELS.items():
        counts.append([np.bincount(own[name].array.codes + 1, minlength=size + 1) for own in (X, later)])
    return np.array([_psi(*pair) for pair in counts])


CASES = [
    Case(
        "stability.book",
        TwoBooks(),
        lambda X, later: fl.stability(X, later)["psi"],
        (Peer("NumPy", _numpy),),
        target=3,
        sizes=(),
        group="headline",
    ),
]
