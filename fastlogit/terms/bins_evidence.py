"""From each bin's counts to its weight of evidence and its step, with no infinite score for any."""

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.terms.bins import Bin
from fastlogit.terms.cuts import Cells

_ABSENT_ROWS = 0.5  # what a class counts for in a bin that has none of it
_PLENTY = 10


def weigh_bins(cells: Cells, intervals: int, as_woe: bool) -> tuple[Bin, ...]:
    """The first `intervals` bins are neighbours.

    A bin that lacks a class would have an infinite coefficient, so it takes another bin's. In a column of
    weights of evidence it can keep a value of its own, if two bins with both classes pin down the slope.
    """
    counts = cells.weights
    filled, complete = counts.any(axis=1), counts[:, counts.any(axis=0)].min(axis=1) > 0
    woe = _weights_of_evidence(cells)
    hosts = _hosts(counts, complete, intervals)
    if as_woe and len(set(woe[complete].round(9).tolist())) > 1:
        hosts = np.where(filled, np.arange(len(counts)), hosts)
    elif as_woe:
        hosts, woe = np.zeros_like(hosts), np.zeros_like(woe)
    if as_woe:  # an empty interval continues its neighbour, and any other empty bin is neutral
        woe[:intervals] = woe[hosts[:intervals]]
        hosts[intervals:] = np.where(filled | ~woe.any(), hosts, np.arange(len(counts)))[intervals:]
    steps = np.unique(hosts, return_inverse=True)[1]
    return tuple(map(Bin, map(tuple, counts.tolist()), woe.tolist(), steps.tolist()))


def loses_separated_bin(bins: tuple[Bin, ...]) -> bool:
    """Whether all the bins share a score, though one lacks a class that it should have plenty of."""
    if any(own.step for own in bins):
        return False
    counts = np.array([own.counts for own in bins])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return bool((expected[counts == 0] > _PLENTY).any())


def _weights_of_evidence(cells: Cells) -> Array:
    counts, totals = cells.weights, cells.weights.sum(axis=0)
    if len(totals) > 2 or not totals.all():
        return np.zeros(len(counts))
    row_weights = 1.0 if cells.squares is None else cells.squares.sum(axis=0) / totals
    shares = np.where(counts > 0, counts, _ABSENT_ROWS * row_weights) / totals
    woe = np.log(shares[:, 1] / shares[:, 0])
    # In a small bin the half row could outweigh the real ones. No events is no evidence for events.
    return np.clip(woe, np.where(counts[:, 0] > 0, -np.inf, 0), np.where(counts[:, 1] > 0, np.inf, 0))


def _hosts(counts: Array, complete: Array, intervals: int) -> Array:
    """For each bin, the one whose coefficient it takes: its own, a neighbour's, or the most like it."""
    able = np.flatnonzero(complete)
    hosts = np.where(complete, np.arange(len(counts)), able[0] if len(able) else 0)
    for place in np.flatnonzero(~complete).tolist() if len(able) else ():
        choices = able
        if place < intervals and able[0] < intervals:
            before, after = able[able < place][-1:], able[(able > place) & (able < intervals)][:1]
            choices = np.concatenate([before, after])
        own = counts[place] if counts[place].any() else counts.sum(axis=0)
        shares = counts[choices] / counts[choices].sum(axis=1, keepdims=True)
        hosts[place] = choices[np.round(((shares - own / own.sum()) ** 2).sum(axis=1), 14).argmin()]
    return hosts
