import math

import numpy as np
import pytest

import fastlogit as fl
from tests.metrics import oracles

CRITERIA = [
    ({}, lambda fp, tp: tp * fp[-1] - fp * tp[-1]),
    ({"by": "f1"}, lambda fp, tp: 2 * tp / (tp + fp + tp[-1])),
    ({"by": "accuracy"}, lambda fp, tp: tp - fp),
    ({"cost_fp": 1, "cost_fn": 7}, lambda fp, tp: 7 * tp - fp),
    ({"min_recall": 0.8}, lambda fp, tp: tp / tp[-1] >= 0.8),
    ({"min_precision": 0.6}, lambda fp, tp: tp * (tp / (tp + fp) >= 0.6)),
    ({"max_fpr": 0.1}, lambda fp, tp: tp * (fp / fp[-1] <= 0.1)),
]


@pytest.mark.parametrize(("options", "merit"), CRITERIA)
@pytest.mark.parametrize(("n", "decimals"), [(300, None), (300, 1), (70_000, 2)])
def test_against_every_threshold(options, merit, n, decimals):
    y, p = oracles.scored(n, decimals=decimals)
    weights = np.random.default_rng(1).integers(0, 4, n)
    thresholds, fp, tp = oracles.counts(y, p, weights)
    best = fl.best_threshold(y, p, sample_weight=weights, **options)
    assert best.threshold == thresholds[np.argmax(merit(fp, tp))]
    assert best == fl.confusion(y, p, best.threshold, sample_weight=weights)


def test_no_threshold_falls_inside_a_tie():
    assert (
        fl.best_threshold([1, 0, 1, 0, 0, 1], [0.8, 0.8, 0.5, 0.5, 0.5, 0.2], by="accuracy").accuracy == 0.5
    )


def test_calling_nothing_positive_may_be_best():
    best = fl.best_threshold([0, 0, 0, 1], [4, 3, 2, 1], by="accuracy")
    assert (best.threshold, best.accuracy) == (math.inf, 0.75)
    assert fl.best_threshold([0, 0, 0, 1], [math.inf, 3, 2, 1], by="accuracy").accuracy == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_precision": 0.9}, "best on offer is 0.666667, at a threshold of 2"),
        ({"max_fpr": 0.1}, "best on offer is 0.5"),
        ({"min_recall": 80}, "from 0 to 1"),
        ({"by": "mcc"}, "by must be"),
        ({"cost_fp": 1}, "both"),
        ({"cost_fp": 0, "cost_fn": 0}, "not both 0"),
        ({"by": "f1", "min_recall": 0.5}, "one criterion"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.best_threshold([0, 1, 1, 0], [4, 3, 2, 1], **options)
