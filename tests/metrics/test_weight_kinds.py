"""Intervals under each kind of weight, and how often they are wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastlogit as fl
from tests.metrics.oracles import pair_wins, scored

Y, P = scored(2000)
OTHER = P + np.random.default_rng(1).normal(0, 0.2, len(P))
SURVEY = np.random.default_rng(2).integers(500, 3000, len(P))

INTERVALS = {
    "auroc_interval": lambda y, p, other, **options: fl.auroc_interval(y, p, **options).low,
    "compare_auroc": lambda y, p, other, **options: fl.compare_auroc(y, p, other, **options).z,
    "confusion": lambda y, p, other, **options: fl.confusion(y, p, **options).interval("precision"),
    "best_threshold": lambda y, p, other, **options: fl.best_threshold(y, p, **options).interval("recall"),
    "evaluate": lambda y, p, other, **options: fl.evaluate(y, p, **options).confusion.interval("accuracy"),
}


@pytest.mark.parametrize("interval", INTERVALS.values(), ids=INTERVALS)
def test_whole_weights_need_a_kind_and_each_kind_works(interval):
    counts = SURVEY // 1000
    with pytest.raises(fl.InputError, match=r'weight_kind="counts".*weight_kind="sampling"'):
        interval(Y, P, OTHER, sample_weight=counts)
    repeated = interval(*(column.repeat(counts) for column in (Y, P, OTHER)))
    assert_allclose(interval(Y, P, OTHER, sample_weight=counts, weight_kind="counts"), repeated)
    fractional = interval(Y, P, OTHER, sample_weight=SURVEY / SURVEY.sum())
    for scale in (1, 1e-200, 1e200):
        assert_allclose(
            interval(Y, P, OTHER, sample_weight=SURVEY * scale, weight_kind="sampling"), fractional
        )
    equal = interval(Y, P, OTHER, sample_weight=np.full(len(Y), 700), weight_kind="sampling")
    assert_allclose(equal, interval(Y, P, OTHER))
    kept = counts > 0
    assert_allclose(interval(Y, P, OTHER, sample_weight=kept), interval(Y[kept], P[kept], OTHER[kept]))
    with pytest.raises(fl.InputError, match="weight_kind must be one of"):
        interval(Y, P, OTHER, weight_kind="survey")


def test_a_report_withholds_only_the_intervals():
    report = fl.evaluate(Y, P, sample_weight=SURVEY)
    told = fl.evaluate(Y, P, sample_weight=SURVEY, weight_kind="sampling")
    assert (report.auroc, report.confusion) == (told.auroc, told.confusion)
    ends = report.calibration["ci_low"], report.confusion.rates()["ci_high"]
    assert np.isnan([report.auroc_interval.se, report.calibration.ratio_low, *ends[0], *ends[1]]).all()
    assert str(report).count("weight_kind=") == 2 and "nan" not in str(report).split()
    assert told.remarks == [] and "ci_low" in str(told)
    for result in (fl.confusion(Y, P, sample_weight=SURVEY), fl.calibration(Y, P, sample_weight=SURVEY)):
        assert "weight_kind=" in str(result) and "ci_low" not in str(result)
    by_class = fl.evaluate(SURVEY % 3, np.c_[P, 1 - P, 0 * P], sample_weight=SURVEY)
    assert np.isnan(by_class.per_class["ci_low"]).all() and "weight_kind=" in str(by_class)


def linearised(values, weights):
    """The variance of a weighted mean under sampling with replacement."""
    scores = weights * (values - np.average(values, weights=weights)) / weights.sum()
    return len(values) * scores.var(ddof=1)


def test_sampling_variances_are_the_linearised_ones():
    options = {"sample_weight": SURVEY, "weight_kind": "sampling"}
    wins, positive, negative = pair_wins(Y, P), SURVEY[Y], SURVEY[~Y]
    variance = linearised(np.average(wins, 1, negative), positive)
    variance += linearised(np.average(wins, 0, positive), negative)
    assert fl.auroc_interval(Y, P, **options).se ** 2 == pytest.approx(variance)
    low, high = fl.confusion(Y, P, **options).interval("recall")
    assert (high - low) / 2 == pytest.approx(1.96 * linearised(P[Y] >= 0.5, positive) ** 0.5, rel=0.01)


def test_a_chosen_threshold_prints_no_intervals():
    best = fl.best_threshold(Y, P)
    assert "ci_low" not in str(best) and "chosen on these rows" in str(best)
    assert "ci_low" in str(fl.confusion(Y, P, best.threshold))


def test_classes_apart_still_have_an_interval():
    assert fl.auroc_interval([0, 0, 0, 1, 1], range(5)).low == pytest.approx(0.025**0.5)
    assert fl.auroc_interval([1, 1, 0, 0, 0], range(5)).high == pytest.approx(1 - 0.025**0.5)


def plain(random, rows, rate):
    return random.random(rows) < rate, random.random((2, rows)), {}


def counted(random, rows, rate):
    y, scores, _ = plain(random, rows, rate)
    cells, counts = np.unique(np.vstack([y, (np.floor(scores * 4) + 0.5) / 4]), axis=1, return_counts=True)
    return cells[0] == 1, cells[1:], {"sample_weight": counts, "weight_kind": "counts"}


def surveyed(random, rows, rate):
    options = {"sample_weight": random.integers(500, 3000, rows), "weight_kind": "sampling"}
    return *plain(random, rows, rate)[:2], options


def skewed(random, rows, rate):
    return *plain(random, rows, rate)[:2], {"sample_weight": random.lognormal(0, 1, rows)}


def undersampled(random, rows, rate):
    y, scores, _ = plain(random, 5 * rows, rate)
    kept = y | (random.random(len(y)) < 0.1)
    return y[kept], scores[:, kept], {"sample_weight": np.where(y, 1, 10)[kept], "weight_kind": "sampling"}


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "rate"), [(60, 0.4), (600, 0.01), (1000, 0.1)])
@pytest.mark.parametrize("draw", [plain, counted, surveyed, skewed, undersampled])
def test_under_noise_few_intervals_are_wrong(draw, rows, rate):
    random, wrong = np.random.default_rng(0), {}

    def note(name, low, truth, high):
        wrong.setdefault(name, []).append(np.mean((truth < low) | (truth > high)))

    for _ in range(1000):
        y, (score, other), options = draw(random, rows, rate)
        if y.sum() < 2:
            continue
        report = fl.evaluate(y, rate * (0.9995 + score / 1000), threshold=rate, **options)
        interval, calibration, rates = report.auroc_interval, report.calibration, report.confusion.rates()
        note("auroc", interval.low, 0.5, interval.high)
        note("comparison", 0.05, fl.compare_auroc(y, score, other, **options).p_value, 1)
        truths = {"precision": rate, "npv": 1 - rate}
        for name, low, high in zip(rates["rate"], rates["ci_low"], rates["ci_high"], strict=True):
            note(name, low, truths.get(name, 0.5), high)
        note("bins", calibration["ci_low"], rate, calibration["ci_high"])
        note("ratio", calibration.ratio_low, 1, calibration.ratio_high)
        note("remark", 0, len(calibration.remarks), 0)
    shares = {str(name): round(float(np.mean(found)), 3) for name, found in wrong.items()}
    assert max(shares.values()) <= 0.08, shares
