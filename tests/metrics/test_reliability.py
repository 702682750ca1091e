import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit

import fastlogit as fl
from tests.metrics.oracles import r_fit, scored


def test_table():
    y, p = scored(5000, decimals=2)
    weights = np.random.default_rng(1).integers(0, 4, 5000)
    bins = np.minimum((p * 100).round().astype(int) // 10, 9)
    count, positives, predicted = (np.bincount(bins, weights * values) for values in (1, y, p))
    result = fl.calibration(y, p, sample_weight=weights)
    assert_array_equal([result["count"], result["positives"]], [count, positives])
    assert_allclose([result["predicted"], result["observed"]], [predicted / count, positives / count])
    assert result.ece == pytest.approx(abs(predicted - positives).sum() / count.sum())


def test_quantile_bins():
    y, p = scored(1000, mean=-4)
    result = fl.calibration(y, p, bins=5, strategy="quantile")
    assert_array_equal(result["count"], [200] * 5)
    assert_allclose(result["observed"], y[np.argsort(p)].reshape(5, -1).mean(axis=1))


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
