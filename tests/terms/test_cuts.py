"""The search for bins, on tables of counts."""

from itertools import combinations, product

import numpy as np
import pytest

from fastlogit.terms.cuts import CANDIDATES, Cells, Limits, Search, cut_in_order
from fastlogit.terms.cuts_of_levels import group_levels


def deviance_gained(counts, groups, limits):
    """None if the limits forbid these bins."""
    bins = np.array([counts[groups == group].sum(axis=0) for group in np.unique(groups)])
    sizes = bins.sum(axis=1, keepdims=True)
    if not bins.all() or sizes.min() < limits.least_weight:
        return None
    steps = np.diff(bins[:, 1] / sizes[:, 0])
    up, down = (steps >= 0).all(), (steps <= 0).all()
    if not {None: True, "up": up, "down": down, "auto": up or down}[limits.monotone]:
        return None
    return 2 * (bins * np.log(bins / sizes * bins.sum() / bins.sum(axis=0))).sum()


def best_by_size(counts, groupings, limits):
    best = {}
    for groups in groupings:
        if (gain := deviance_gained(counts, groups, limits)) is not None and groups.any():
            best[len(set(groups))] = max(gain, best.get(len(set(groups)), 0))
    return best


@pytest.mark.parametrize(("classes", "monotone"), [(2, None), (2, "up"), (2, "down"), (2, "auto"), (3, None)])
def test_bins_of_each_number_are_those_of_brute_force(classes, monotone):
    random = np.random.default_rng(classes)
    for _ in range(25):
        counts = random.exponential(20, (9, classes)) * (random.random((9, classes)) < 0.8)
        counts[:, 0] += ~counts.any(axis=1)
        limits = Limits(4, random.choice([0, 0.05, 0.2]) * counts.sum(), monotone)
        every = (
            np.searchsorted(cuts, np.arange(9), "right")
            for size in range(1, 4)
            for cuts in combinations(range(1, 9), size)
        )
        found = {
            groups[-1] + 1: (groups, gain) for groups, gain in Search(counts, limits).partitions(monotone)
        }
        assert {size: gain for size, (_, gain) in found.items()} == pytest.approx(
            best_by_size(counts, every, limits)
        )
        for groups, gain in found.values():
            assert deviance_gained(counts, groups, limits) == pytest.approx(gain)


def test_groups_of_levels_are_the_best_of_all_groupings():
    random, limits = np.random.default_rng(0), Limits(3, 0)
    for _ in range(5):
        counts = random.integers(20, 400, (6, 2)).astype(float)
        best = best_by_size(counts, map(np.array, product(range(3), repeat=6)), limits)
        groups = group_levels(Cells(counts), limits).groups
        assert deviance_gained(counts, groups, limits) == pytest.approx(best[len(set(groups))])


def noise(random, sizes, shares):
    counts = random.multinomial(sizes, shares).astype(float)
    return Cells(counts[counts.any(axis=1)])


def share_cut(search, draw, draws, monotone=None):
    tables = (draw() for _ in range(draws))
    return np.mean([search(t, Limits(10, 0.02 * t.weights.sum(), monotone)).groups.any() for t in tables])


SHARES = [(0.5, 0.5), (0.995, 0.005), (0.6, 0.3, 0.1)]


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize(("cells", "rows"), [(2, 500), (10, 100), (100, 1), (CANDIDATES, 10), (100, 10**6)])
def test_a_number_that_is_noise_is_seldom_cut(cells, rows, shares):
    random = np.random.default_rng(1)
    assert share_cut(cut_in_order, lambda: noise(random, np.full(cells, rows), shares), 150) <= 0.1


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize(("levels", "rows"), [(2, 10**3), (4, 10**3), (12, 10**6), (60, 10**4), (2000, 3000)])
def test_a_category_that_is_noise_is_seldom_cut(levels, rows, shares):
    random, zipf = np.random.default_rng(2), 1 / np.arange(1, levels + 1)

    def draw():
        return noise(random, random.multinomial(rows, zipf / zipf.sum()), shares)

    assert share_cut(group_levels, draw, 150 if len(shares) == 2 else 60) <= 0.1


def test_a_level_that_stands_out_is_found_among_a_thousand_thin_ones():
    random = np.random.default_rng(3)
    counts = np.vstack([[700, 300], random.multinomial(np.full(1000, 10), [0.9, 0.1])]).astype(float)
    groups = group_levels(Cells(counts), Limits(10, 200)).groups
    assert len(set(groups)) == 2
    assert np.count_nonzero(groups == groups[0]) < 10
