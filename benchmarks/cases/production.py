"""Points and four reasons for each loan of the book."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks.book import LEVELS
from benchmarks.cases.bins import BinnedBook
from benchmarks.spec import Case, Peer

TOP, BLOCK_ROWS = 4, 16_384


@dataclass(frozen=True)
class ScoredBook(BinnedBook):
    @cached_property
    def card(self):
        return self.model.scorecard()

    @cached_property
    def lookups(self):
        """For each column: its cuts, and the points and the contribution of each bin or level."""
        found, table = {}, self.card.table
        for term in self.model.spec.terms:
            points = table["points"][table["column"] == term.column]
            counts = np.array([sum(own.counts) for own in term.bins])
            slope = self.model.coef[self.model.terms.index(term.name) - 1] if term.width else 0.0
            shares = slope * (term.by_bin - counts @ term.by_bin / counts.sum())
            if term.category is not None:
                levels = self.X[term.column].cat.categories
                bins = [term.bin_of_level[term.category.place_of(level) or 0] for level in levels]
                points, shares = points[bins], shares[bins]
            found[term.column] = term.cuts, points, shares
        return found


def _bins(values, cuts):
    """With so few cuts, counting them is several times quicker than searchsorted."""
    bins = np.isnan(values).view(np.uint8) * np.uint8(len(cuts) + 1)
    for cut in cuts:
        bins += (values >= cut).view(np.uint8)
    return bins.astype(np.intp)


def _numpy(lookups, X):
    """In blocks that stay in the cache. Four rounds of argmax are quicker than argpartition and a sort."""
    columns = [X[name].cat.codes.to_numpy() if name in LEVELS else X[name].to_numpy() for name in lookups]
    points, places = np.zeros(len(X), np.int64), np.empty((TOP, len(X)), np.intp)
    for start in range(0, len(X), BLOCK_ROWS):
        span = slice(start, start + BLOCK_ROWS)
        rows = np.arange(len(points[span]))
        shares = np.empty((len(columns), len(rows)))
        for j, (name, (cuts, own_points, own_shares)) in enumerate(lookups.items()):
            bins = columns[j][span].astype(np.intp) if name in LEVELS else _bins(columns[j][span], cuts)
            points[span] += own_points.take(bins, mode="clip")
            own_shares.take(bins, out=shares[j], mode="clip")
        shares = np.ascontiguousarray(shares.T)
        for rank in range(TOP):
            best = shares.argmax(axis=1)
            cells = rows * len(columns) + best
            places[rank, span] = np.where(shares.take(cells) > 1e-12, best, len(columns))
            shares.put(cells, 0)
    return points, list(np.array([*lookups, None], object).take(places))


def _ours(model, card, X):
    reasons = model.reasons(X, TOP)
    return card.points(X), [reasons[name] for name in reasons.columns]


def _checksums(data, result):
    points, reasons = result
    number_of = {name: j for j, name in enumerate([None, *data.X.columns])}
    return [points.mean(), *(np.mean([number_of[name] for name in own[::97]]) for own in reasons)]


CASES = [
    Case(
        "scorecard.points_and_reasons.book",
        ScoredBook(),
        _ours,
        (Peer("NumPy", _numpy),),
        target=3,
        answer=_checksums,
        sizes=(),
    )
]
