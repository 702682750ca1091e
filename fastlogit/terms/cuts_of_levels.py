"""Grouping a category's levels: put them in order of their outcomes, and cut the row.

That order is itself taken from y, so the search is in effect over all groupings, and a grouping must pay
for saying which level is in which group.
"""

import math
from collections.abc import Iterator

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.terms.cuts import FALSE_CUT_RATE, Cells, Choice, Limits, Search, better_of, chi_square_above

_FEW_LEVELS = 16  # up to which no level is taken for typical beforehand
_DIRECTIONS = 6  # in which the levels are ordered, for three or more classes
_DIGITS = 10  # of a rate: the order of a sum of weights must not break a tie


def group_levels(cells: Cells, limits: Limits) -> Choice:
    """A cell for each level that has weight."""
    choice = Choice(np.zeros(len(cells.weights), np.int64))
    for positions in _orders(cells):
        distinct, ranks = np.unique(np.round(positions, _DIGITS), return_inverse=True)
        search = Search(cells.grouped(ranks, len(distinct)).weights, limits)
        choice = choice._replace(lacking=choice.lacking or search.lacking)
        for groups, gain in search.partitions():
            price = _price(np.bincount(groups[ranks]), cells.weights.shape[1] - 1)
            choice = better_of(choice, cells, groups[ranks], gain, price)
    return choice


def _orders(cells: Cells) -> Iterator[Array]:
    """Positions of the levels on a line. For two classes, the best groups are runs in order of the rate."""
    totals = cells.weights.sum(axis=1)
    shares = cells.weights.sum(axis=0) / totals.sum()
    residuals = (cells.weights / totals[:, None] - shares) / np.sqrt(np.where(shares > 0, shares, 1))
    if len(shares) == 2:
        lines = [cells.weights[:, 1] / totals - shares[1]]
    else:  # in the plane of the first two axes of a correspondence analysis
        axes = np.linalg.eigh(np.einsum("i,ij,ik->jk", totals, residuals, residuals))[1][:, :-3:-1]
        axes = axes * np.sign(axes[np.abs(axes).round(_DIGITS).argmax(axis=0), [0, 1]])
        angles = np.arange(_DIRECTIONS) * math.pi / _DIRECTIONS
        lines = list(np.einsum("ij,jk,kl->li", residuals, axes, [np.cos(angles), np.sin(angles)]))
    yield from lines
    if len(totals) > _FEW_LEVELS:
        # Many thin levels scatter all along the line, and would hide the few that stand out.
        expected = totals[:, None] * shares
        ratios = np.divide(cells.weights, expected, out=np.ones_like(expected), where=cells.weights > 0)
        deviances = 2 * (cells.weights * np.log(ratios)).sum(axis=1)
        unit = 1.0 if cells.squares is None else cells.squares.sum() / totals.sum()
        stands_out = deviances > unit * chi_square_above(1 / len(totals), len(shares) - 1)
        if stands_out.any() and not stands_out.all():
            yield from (line * stands_out for line in lines)


def _price(sizes: Array, df: int) -> float:
    """The deviance that no grouping with so many levels in each group is likely to gain in noise.

    It is Bonferroni's bound: the entropy of the sizes is the logarithm of the number of such groupings.
    """
    cuts = len(sizes) - 1
    plain = cuts * chi_square_above(FALSE_CUT_RATE, df)
    entropy = -float((sizes * np.log(sizes / sizes.sum())).sum())
    search = 2 * (entropy - math.log(2))  # the order of two groups is no choice
    return plain + search + (df - 1) * cuts * math.log1p(search / plain)  # χ² has a longer tail with more df
