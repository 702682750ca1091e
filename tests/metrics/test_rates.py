import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import metrics as sklearn

import fastlogit as fl
from tests.metrics.oracles import r_fit, scored


def cells(result):
    return {name: getattr(result, name) for name in ("tn", "fp", "fn", "tp")}


@pytest.mark.parametrize("case", ["default_balance", "default_full"])
def test_against_r(case):
    expected, y, p = r_fit(case)
    for threshold, counts in expected["confusion"].items():
        assert cells(fl.confusion(y, p, float(threshold), pos_label="Yes")) == counts
    best = fl.best_threshold(y, p, pos_label="Yes")
    assert cells(best).items() <= expected["youden"].items()
    assert best.threshold == pytest.approx(expected["youden"]["threshold"], rel=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
def test_rates(weighted):
    y, p = scored(3001, decimals=1)
    options = {"sample_weight": np.random.default_rng(1).random(3001) if weighted else None}
    result = fl.confusion(y, p, threshold=0.3, **options)
    assert isinstance(result.tp, float if weighted else int)
    assert_allclose(result.matrix().counts, sklearn.confusion_matrix(y, p >= 0.3, **options))
    for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1"):
        assert getattr(result, name) == pytest.approx(
            getattr(sklearn, f"{name}_score")(y, p >= 0.3, **options)
        )
    assert result.mcc == pytest.approx(sklearn.matthews_corrcoef(y, p >= 0.3, **options))
    assert result.specificity == pytest.approx(sklearn.recall_score(~y, p < 0.3, **options))
    assert result.fpr == pytest.approx(1 - result.specificity)


def test_one_class_has_a_full_table():
    result = fl.confusion([0, 0, 0], [0.2, 0.5, 0.7])
    assert cells(result) == {"tn": 1, "fp": 2, "fn": 0, "tp": 0}
    assert np.isnan([result.recall, result.mcc, *result.interval("recall")]).all()
    assert "called positive" in repr(result)


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_wilson_interval(hits):
    result = fl.confusion([1] * 20, np.arange(20) < hits)
    assert result.interval("recall", level=0.9) == pytest.approx(
        binomtest(hits, 20).proportion_ci(0.9, "wilson")
    )


@pytest.mark.parametrize(
    "names", [np.arange(5), np.array([7, 0, 3, 200, 1]), np.array(list("dbeca")), np.arange(5) - 2.0]
)
def test_matrix(names):
    rng = np.random.default_rng(0)
    y, predicted, weights = names[rng.integers(0, 5, 999)], names[rng.integers(0, 5, 999)], rng.random(999)
    result = fl.confusion_matrix(y, predicted, sample_weight=weights)
    assert result.classes == sorted(names)
    assert_allclose(result.counts, sklearn.confusion_matrix(y, predicted, sample_weight=weights))
    for average, rates in (("macro", result.macro), ("weighted", result.weighted)):
        expected = sklearn.precision_recall_fscore_support(
            y, predicted, average=average, sample_weight=weights
        )
        assert list(rates.values()) == pytest.approx(expected[:3])
    ordered = fl.confusion_matrix(y, predicted, classes=names).counts
    assert ordered.dtype == np.int64
    assert_array_equal(ordered, sklearn.confusion_matrix(y, predicted, labels=names))


@pytest.mark.parametrize("late", [-1, 15, 16, 2**62])
@pytest.mark.parametrize("side", [0, 1])
def test_matrix_with_one_late_label_among_small_integers(late, side):
    labels = np.random.default_rng(0).integers(0, 3, (2, 300_000))
    labels[side, -1] = late
    assert_array_equal(fl.confusion_matrix(*labels).counts, sklearn.confusion_matrix(*labels))


def test_matrix_classes():
    assert fl.confusion_matrix(["b", "c"], ["a", "b"]).classes == ["a", "b", "c"]
    assert fl.confusion_matrix(["a", "b"], ["a", "a"], pos_label="a").counts.tolist() == [[0, 1], [0, 1]]
    assert fl.confusion_matrix([0, 1, 2], [0, 1, 2], sample_weight=[1, 0, 1]).classes == [0, 2]
    assert fl.confusion_matrix(pd.Categorical(["a", "b"], ["b", "c", "a"]), ["a", "a"]).classes == ["b", "a"]
    result = fl.confusion_matrix([0, 1], [0, 0], classes=[0, 1, 2])
    assert result.counts.shape == (3, 3)
    assert_array_equal(result.precision, [0.5, math.nan, math.nan])


@pytest.mark.parametrize(
    ("y", "predicted", "classes", "message"),
    [
        ([0, 1], [0.2, 0.7], None, "labels, not scores"),
        (["0", "1"], [0, 1], None, "same labels"),
        ([0, 1], [0, 2], [0, 1], "predicted has 2"),
        ([0, 1], [0], None, "equally long"),
        (np.arange(10_001), np.arange(10_001), None, "up to 10,000 classes"),
    ],
)
def test_matrix_refusals(y, predicted, classes, message):
    with pytest.raises(fl.InputError, match=message):
        fl.confusion_matrix(y, predicted, classes)
