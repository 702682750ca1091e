"""The radix sort and the selection of quantiles, against NumPy's sort."""

import numpy as np
import pytest
from scipy.stats import rankdata

import fastlogit as fl
from fastlogit.kernels.runtime.threads import SPAN_ROWS
from fastlogit.metrics.inputs import Rows
from fastlogit.metrics.keys import Keys
from fastlogit.metrics.sorting import keys_at, sort_by_class

SHAPES = {
    "probabilities": lambda z: 1 / (1 + np.exp(-z)),
    "both signs": lambda z: z,
    "float32": lambda z: z.astype(np.float32),
    "strided": lambda z: np.c_[z, z][::-1, 1],
    "near 0 and 1": lambda z: 1 / (1 + np.exp(-15 * z)),
    "every size": lambda z: np.sign(z) * 10 ** (z * 1e6 % 600 - 300),
    "a cluster and outliers": lambda z: np.where(abs(z) > 2.5, z * np.inf, 0.5 + 1e-12 * z),
    "long ties": lambda z: z.round(),
    "short ties": lambda z: z.round(3),
    "one value": np.zeros_like,
    "rising": np.sort,
    "falling ties": lambda z: np.sort(z.round(2))[::-1],
    "rising but for one row": lambda z: np.insert(np.sort(z[1:]), 1001, 9.0),
    "rising float32, backwards": lambda z: np.sort(z.astype(np.float32))[::-1],
    "a period that hides from the sample": lambda z: z * (np.arange(len(z)) % 2),
    "int32": lambda z: (z * 50).astype(np.int32),
    "all of int64": lambda z: np.r_[-(2**63), 2**63 - 1, (z[2:] * 1e18).astype(np.int64)],
}


@pytest.mark.parametrize("rows", [3000, 131_072])
@pytest.mark.parametrize("shape", SHAPES)
def test_any_spread_of_scores_is_sorted(shape, rows):
    random = np.random.default_rng(rows)
    score, y = SHAPES[shape](random.normal(size=rows)), random.random(rows) < 0.3
    keys, positives = Keys(Rows(y, score, None, "score")), int(y.sum())
    found = keys.scores(sort_by_class(keys, y, positives).astype(np.int64))
    assert np.array_equal(found, np.r_[np.sort(score[~y])[::-1], np.sort(score[y])[::-1]])
    ranks = np.array([0, 1, rows // 3, rows - 1])
    assert np.array_equal(keys.scores(keys_at(keys, ranks)), np.sort(score)[::-1][ranks])
    places = rankdata(np.unique(score, return_inverse=True)[1])
    expected = pytest.approx((places[y].mean() - (positives + 1) / 2) / (rows - positives), rel=1e-12)
    assert fl.auroc(y, score) == expected
    assert fl.auroc(y, score, sample_weight=np.ones(rows)) == expected


@pytest.mark.parametrize(("rows", "bins"), [(7, 10), (1000, 7), (100_003, 3)])
@pytest.mark.parametrize("decimals", [1, 15])
def test_selected_quantiles_are_those_of_the_full_table(rows, bins, decimals):
    random = np.random.default_rng(0)
    p = random.random(rows).round(decimals)
    y = random.random(rows) < p
    assert np.array_equal(fl.calibration(y, p, bins)["low"], fl.gains(y, p, bins)["threshold"][::-1])


def test_nan_is_refused_among_many_rows():
    score = np.random.default_rng(0).random(100_000)
    score[54_321] = np.nan
    with pytest.raises(fl.InputError, match="54321"):
        fl.auroc(score > 0.5, score)


@pytest.mark.parametrize("swapped", [False, True])
def test_sorted_scores_over_several_spans(swapped):
    rows = 2 * SPAN_ROWS + 5
    score, y = np.arange(rows, dtype=float), np.random.default_rng(0).random(rows) < 0.3
    if swapped:
        seam = [SPAN_ROWS - 1, SPAN_ROWS]
        score[seam], y[seam] = seam[::-1], True
    for values in (score, -score):
        keys = Keys(Rows(y, values, None, "score"))
        found = keys.scores(sort_by_class(keys, y, int(y.sum())))
        assert np.array_equal(found, np.r_[np.sort(values[~y])[::-1], np.sort(values[y])[::-1]])


def test_a_nan_among_sorted_scores_is_refused():
    score = np.arange(100_000.0)
    score[777] = np.nan
    with pytest.raises(fl.InputError, match="777"):
        fl.auroc(np.arange(100_000) % 2, score)
