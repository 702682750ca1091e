import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from scipy.stats import binomtest

import fastlogit as fl
from tests.metrics.oracles import r_fit, scored


def test_table():
    y, p = scored(5000, decimals=2)
    weights = np.random.default_rng(1).integers(0, 4, 5000)
    bins = np.minimum((p * 100).round().astype(int) // 10, 9)
    count, positives, predicted = (np.bincount(bins, weights * values) for values in (1, y, p))
    result = fl.calibration(y, p, strategy="uniform", sample_weight=weights)
    assert_array_equal([result["count"], result["positives"]], [count, positives])
    assert_allclose([result["predicted"], result["observed"]], [predicted / count, positives / count])
    assert result.ece == pytest.approx(abs(predicted - positives).sum() / count.sum())


@pytest.mark.parametrize("bins", [7, 77])
def test_quantile_bins(bins):
    y, p = scored(3003, mean=-4)
    result = fl.calibration(y, p, bins)
    assert_array_equal(result["count"], [3003 // bins] * bins)
    assert_allclose(result["observed"], y[np.argsort(p)].reshape(bins, -1).mean(axis=1))
    assert_allclose(result["predicted"], np.sort(p).reshape(bins, -1).mean(axis=1))


def test_a_fitted_model_is_calibrated_on_its_own_rows():
    _, y, p = r_fit("default_full")
    result = fl.calibration(y, expit((logit(p) - 0.7) / 2.5), pos_label="Yes")
    assert (result.slope, result.intercept) == pytest.approx((2.5, 0.7), rel=1e-9)


@pytest.mark.parametrize("n", [40, 300_000])
@pytest.mark.parametrize("mean", [-1, -9])
@pytest.mark.parametrize(
    "distort", [lambda z: z, lambda z: -z, lambda z: 20 * z - 300, lambda z: 3 + z / 1e6]
)
def test_the_line_solves_the_score_equations(n, mean, distort):
    y, p = scored(n, mean=mean)
    p = expit(distort(logit(p)))
    result, z = fl.calibration(y, p), logit(p)
    residuals = y - expit(result.intercept + result.slope * z)
    assert_allclose([residuals.sum(), residuals @ (z - z.mean()) / z.std()], 0, atol=1e-7 * y.sum())


def test_certain_rows_and_separation():
    y, p = scored(200)
    assert fl.calibration([*y, True, False], [*p, 0, 1]).slope == pytest.approx(fl.calibration(y, p).slope)
    for p in ([0.1, 0.2, 0.8, 0.9], [0.1, 0.5, 0.5, 0.9], [0.3] * 4, [0, 0, 1, 1]):
        assert np.isnan(fl.calibration([0, 0, 1, 1], p).slope)


def test_logits_are_refused():
    with pytest.raises(fl.InputError, match="probabilities from 0 to 1"):
        fl.calibration([0, 1], [-1.0, 2.0])


@pytest.fixture(scope="module")
def rare():
    return scored(200_000, mean=-5.6)


def test_rare_events_at_half_their_probability(rare):
    y, p = rare[0], rare[1] / 2
    report = fl.evaluate(y, p)
    result = report.calibration
    assert_array_equal(result["count"], [20_000] * 10)
    wilson = binomtest(result["positives"][-1], 20_000).proportion_ci(method="wilsoncc")
    assert (result["ci_low"][-1], result["ci_high"][-1]) == pytest.approx(wilson)
    assert result.observed_over_expected == pytest.approx(y.sum() / p.sum())
    assert 1.8 < result.ratio_low < 2 < result.ratio_high < 2.2
    assert "probabilities are too low" in report.remarks[0]
    assert "No score reaches the threshold 0.5" in report.remarks[1] and "nan" not in str(report).split()
    assert f"Rates at threshold {report.best_youden.threshold:.6g}" in str(report)
    assert "Rates at threshold 0.02" in str(fl.evaluate(y, p, threshold=0.02))
    chart = report.contents().charts[0]
    assert chart.x_range == chart.y_range == (0, pytest.approx(result["ci_high"].max(), rel=0.06))


def test_remarks_say_how_the_probabilities_are_off(rare):
    y, p = rare
    assert fl.calibration(y, p).remarks == []
    assert "too high" in fl.calibration(~y, 1 - p / 2).remarks[0]
    assert "too low" in fl.calibration(y, p / 2, sample_weight=np.full(len(y), 3)).remarks[0]
    y, p = scored(5000, mean=0)
    assert "too extreme" in fl.calibration(y, expit(2 * logit(p))).remarks[0]
    assert "too cautious" in fl.calibration(y, expit(logit(p) / 2)).remarks[0]
