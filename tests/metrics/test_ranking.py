"""AUROC and everything else that is read off the table of counts."""

import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as sklearn

import fastlogit as fl
from tests import r_reference
from tests.metrics import oracles
from tests.metrics.oracles import r_fit, scored

B = [0, 1, 0, 1, 1], np.array([0.1, 0.3, 0.5, 0.7, 0.9])
AWKWARD = [-math.inf, -1e308, -1.0, -5e-324, -0.0, 0.0, 5e-324, 1.0, 1 + 2**-52, 1 + 2**-51, 2.0, math.inf]


@pytest.mark.parametrize(
    ("y", "score", "area", "precision"),
    [
        (*B, 5 / 6, 11 / 12),
        (B[0], -B[1], 1 / 6, 8 / 15),
        ([1, 0, 1, 0, 0, 1], [0.8, 0.8, 0.5, 0.5, 0.5, 0.2], 7 / 18, 7 / 15),
        ([0, 1, 0, 1], [1e-300, 2e-300, 1, 1 + 2**-52], 3 / 4, 5 / 6),
        ([0, 0, 1, 1], [40, 41, 42, 43], 1, 1),
        ([0, 1, 0, 1], [-math.inf, 0.2, math.inf, math.inf], 5 / 8, 7 / 12),
    ],
)
@pytest.mark.parametrize("weight", [None, 3])
def test_small_cases(y, score, area, precision, weight):
    weights = weight and [weight] * len(y)
    assert fl.auroc(y, score, sample_weight=weights) == area
    assert fl.average_precision(y, score, sample_weight=weights) == pytest.approx(precision, rel=1e-15)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from(AWKWARD), st.sampled_from([0, 0.1, 1, 3, 1e6])), max_size=40
    ),
    st.sampled_from(AWKWARD),
    st.booleans(),
)
def test_against_all_pairs(rows, first, weighted):
    y, score, weights = map(np.array, zip((True, first, 1.0), (False, 1.0, 2.0), *rows, strict=True))
    options = {"sample_weight": weights} if weighted else {}
    weights = weights if weighted else np.ones(len(y))
    thresholds, fp, tp = oracles.counts(y, score, weights)
    assert fl.auroc(y, score, **options) == pytest.approx(oracles.auroc(y, score, weights))
    roc, pr = fl.roc_curve(y, score, **options), fl.pr_curve(y, score, **options)
    assert not (score[weights > 0] >= roc["threshold"][0]).any()
    assert_array_equal(roc["threshold"][1:], thresholds)
    assert_array_equal(pr["threshold"], thresholds)
    assert_allclose([roc["fpr"], roc["tpr"]], [[0, *fp / fp[-1]], [0, *tp / tp[-1]]])
    assert_allclose([pr["precision"], pr["recall"]], [tp / (tp + fp), tp / tp[-1]])
    assert fl.ks(y, score, **options) == pytest.approx(abs(tp / tp[-1] - fp / fp[-1]).max())
    steps = np.diff(tp, prepend=0) / tp[-1]
    assert fl.average_precision(y, score, **options) == pytest.approx(steps @ (tp / (tp + fp)))


SHAPES = {
    "shuffled": lambda p: p,
    "float32 logits": lambda p: np.log(p / (1 - p)).astype(np.float32),
    "rising": np.sort,
    "falling": lambda p: np.sort(p)[::-1],
    "tied": lambda p: p.round(1),
    "one large tie": lambda p: np.maximum(p, 0.4),
    "constant": np.ones_like,
    "a few ulps apart": lambda p: 1 + p * 1e-11,
    "integers": lambda p: (p * 1e6).astype(np.int32) - 500_000,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
def test_many_blocks(shape, weighted):
    y, p = scored(280_000)
    score, weights = (
        SHAPES[shape](p),
        np.random.default_rng(1).integers(0, 4, len(y)) / 3 if weighted else None,
    )
    fpr, tpr, thresholds = sklearn.roc_curve(y, score, sample_weight=weights, drop_intermediate=False)
    curve = fl.roc_curve(y, score, sample_weight=weights)
    assert_array_equal(curve["threshold"], thresholds)
    assert_allclose([curve["fpr"], curve["tpr"]], [fpr, tpr], atol=1e-11)
    assert fl.auroc(y, score, sample_weight=weights) == pytest.approx(np.trapezoid(tpr, fpr), rel=1e-10)


@pytest.mark.parametrize(
    "levels",
    [
        2**62 + np.arange(4),
        np.array([-(2**63), -(2**63) + 1, 2**63 - 2, 2**63 - 1]),
        np.arange(4, dtype=np.uint64) + np.uint64(2**63 - 2),
        np.array([10**30 + k for k in range(4)]),
        (2**62 + np.arange(4)).astype(">i8"),
        1 + np.arange(4) * np.finfo(np.longdouble).eps,
    ],
)
@pytest.mark.parametrize("weights", [None, [1, 1, 1, 1]])
def test_scores_finer_than_float64(levels, weights):
    y = [0, 1, 0, 1]
    assert fl.auroc(y, levels, sample_weight=weights) == 0.75
    assert fl.roc_curve(y, levels, sample_weight=weights)["threshold"][1:].tolist() == levels[::-1].tolist()
    best = fl.best_threshold(y, levels, min_recall=1, sample_weight=weights)
    assert best.threshold == levels[1]
    assert fl.confusion(y, levels, best.threshold, sample_weight=weights) == best


def test_wide_types_in_data_frames():
    for score in (
        pd.Series([2**63 + k for k in range(4)]),
        pl.Series([10**30 + k for k in range(4)], dtype=pl.Int128),
    ):
        assert fl.auroc([0, 1, 0, 1], score) == 0.75


def test_fine_probabilities_are_still_probabilities():
    p = [Fraction(1, 4), Fraction(1, 4) + Fraction(1, 10**30)]
    report = fl.evaluate([0, 1], p)
    assert (report.auroc, report.brier) == (1, 5 / 16)
    assert fl.calibration([0, 1], p)["predicted"].tolist() == [0.25]


def test_pair_counts_beyond_float64():
    weights = [3 * 10**14 + 1, 10**14 + 7, 10**14 + 3, 3 * 10**14 + 9]
    a, b, c, d = weights
    expected = Fraction(2 * a * d + a * b + c * d, 2 * (a + c) * (b + d))
    assert fl.auroc([1, 0, 1, 0], [1, 1, 0, 0], sample_weight=weights) == pytest.approx(
        float(expected), rel=1e-15
    )


def test_narrow_scores_count_exactly():
    repeats = np.array([60_000, 20_000, 20_000, 60_000])
    y, score = np.repeat([1, 0, 1, 0], repeats), np.repeat(np.float16([0.75, 0.75, 0.25, 0.25]), repeats)
    assert (fl.auroc(y, score), fl.average_precision(y, score)) == (3 / 4, 11 / 16)
    assert fl.confusion(y, score).mcc == 0.5
    y, score = np.repeat([True, False], [2**24 + 1, 3]), np.zeros(2**24 + 4, np.float32)
    score[: 2**24] = 1
    assert fl.auroc(y, score) == (2**24 + 0.5) / (2**24 + 1)
    assert fl.confusion(y, score, 0).tp == 2**24 + 1


def test_end_points():
    curve = fl.roc_curve([0, 1, 1, 0], [0.2, 1, 0.6, 1])
    assert curve.to_dict() == {
        "threshold": [math.inf, 1, 0.6, 0.2],
        "fpr": [0, 0.5, 0.5, 1],
        "tpr": [0, 0.5, 1, 1],
    }


def test_perfect_scores_give_exactly_one():
    weights = np.random.default_rng(0).random(100_000)
    assert fl.auroc(np.arange(100_000) > 777, np.arange(100_000.0), sample_weight=weights) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_auroc_takes_one_copy_of_the_scores(dtype):
    y, p = scored(4_000_000)
    p = p.astype(dtype)
    fl.set_threads(2)
    fl.auroc(y, p)
    tracemalloc.start()
    fl.auroc(y, p)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    fl.set_threads(None)
    assert peak < 1.3 * p.nbytes


@pytest.mark.parametrize("metric", [fl.auroc, fl.ks, fl.roc_curve, fl.auroc_interval, fl.best_threshold])
def test_one_class_is_an_error(metric):
    with pytest.raises(fl.InputError, match="no positive rows"):
        metric([0, 0, 0], [0.2, 0.5, 0.7])
    with pytest.raises(fl.InputError, match="no negative rows of weight above 0"):
        metric([0, 1, 1], [0.2, 0.5, 0.7], sample_weight=[0, 1, 1])


@pytest.mark.parametrize("case", ["default_balance", "default_full", "birthwt", "menarche"])
def test_against_r(case):
    expected, y, p = r_fit(case)
    options = {"pos_label": expected["positive"]}
    if case == "menarche":
        rows = r_reference.rows(case)
        y, p = np.repeat([1, 0], len(p)), np.tile(p, 2)
        options = {"sample_weight": np.append(rows.reached, rows.total - rows.reached)}
    for name in ("auroc", "ks", "average_precision", "brier"):
        assert getattr(fl, name)(y, p, **options) == pytest.approx(expected[name], rel=1e-9)
    interval = fl.auroc_interval(y, p, weight_kind="counts", **options)
    assert [interval.low, interval.high] == pytest.approx(expected["auroc_delong_ci95"], rel=1e-9)


def test_three_classes_against_r():
    expected, y, P = r_fit("beps")
    assert fl.auroc(y, P) == pytest.approx(expected["auroc"], rel=1e-9)
    assert fl.auroc(y, P, average="ovo") == pytest.approx(expected["auroc_hand_till"], rel=1e-9)
    each = fl.auroc(y, P[:, ::-1], classes=sorted(set(y))[::-1], average=None)
    assert_allclose(each[::-1], list(expected["auroc_per_class"].values()), rtol=1e-9)


def test_weighted_pairs_of_classes():
    rng = np.random.default_rng(0)
    y, S, weights = rng.integers(0, 4, 200), rng.integers(0, 9, (200, 4)), rng.random(200).round(1)
    pairs = [(a, np.isin(y, [a, b])) for a in range(4) for b in range(4) if a != b]
    expected = np.mean([oracles.auroc(y[rows] == a, S[rows, a], weights[rows]) for a, rows in pairs])
    assert fl.auroc(y, S, average="ovo", sample_weight=weights) == pytest.approx(expected, rel=1e-13)
    with pytest.raises(fl.InputError, match="undefined for 2"):
        fl.auroc(y, S, sample_weight=y != 2)


def test_two_columns_stand_for_the_sorted_classes():
    y, p = scored(100)
    assert fl.auroc(np.where(y, "a", "b"), np.column_stack([p, 1 - p]), pos_label="a") == fl.auroc(y, p)
    assert fl.ks(y, np.column_stack([1 - p, p])) == fl.ks(y, p)


@pytest.mark.parametrize(
    "name", [lambda g: g, lambda g: g * 10**12 - 5, lambda g: np.char.zfill(g.astype(str), 3)]
)
@pytest.mark.parametrize("scale", [None, 1.0, 1e-300, 1e300])
def test_by_group(name, scale):
    y, p = scored(900, decimals=1)
    rng = np.random.default_rng(2)
    groups, weights = 2 * rng.integers(0, 150, 900), rng.integers(0, 4, 900) if scale else np.ones(900)
    table = fl.auroc_by_group(
        y, p, name(groups), sample_weight=scale and weights * scale ** (groups % 4 // 2)
    )
    present = np.unique(groups[weights > 0])
    with np.errstate(invalid="ignore"):
        expected = [oracles.auroc(y[groups == g], p[groups == g], weights[groups == g]) for g in present]
    assert np.isnan(expected).any()
    assert table["group"].tolist() == name(present).tolist()
    assert_allclose(table["auroc"], expected, rtol=1e-13)
    if scale in (None, 1):
        assert_array_equal(table["count"], np.bincount(groups, weights)[present])


def test_gains():
    y, p = scored(100_000)
    table, ranked = fl.gains(y, p), y[np.argsort(-p)].reshape(10, -1)
    assert_array_equal(table["count"], [10_000] * 10)
    assert_array_equal(table["positives"], ranked.sum(axis=1))
    assert_allclose(table["lift"], ranked.mean(axis=1) / y.mean())
    assert_allclose(table["gain"], ranked.sum(axis=1).cumsum() / y.sum())
    assert_array_equal(table["threshold"], np.sort(p)[90_000::-10_000])
    assert fl.gains([1, 0, 1, 0], [3, 3, 3, 1], bins=4)["count"].tolist() == [3, 1]
