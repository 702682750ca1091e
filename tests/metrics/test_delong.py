import numpy as np
import pytest

import fastlogit as fl
from tests.metrics.oracles import delong_variance, pair_wins, r_fit, scored


def test_small_case():
    interval = fl.auroc_interval([0, 1, 0, 1, 1], [0.1, 0.3, 0.5, 0.7, 0.9])
    assert (interval.value, interval.se**2, interval.high) == pytest.approx((5 / 6, 1 / 18, 1))


@pytest.mark.parametrize("decimals", [None, 1])
def test_against_all_pairs(decimals):
    y, a = scored(500, decimals=decimals)
    b = (a + np.random.default_rng(1).normal(0, 0.2, 500)).round(2)
    interval = fl.auroc_interval(y, a, level=0.9)
    assert interval.se**2 == pytest.approx(delong_variance(pair_wins(y, a)), rel=1e-12)
    assert interval.high - interval.value == pytest.approx(1.6448536269514722 * interval.se)
    gaps, test = pair_wins(y, a) - pair_wins(y, b), fl.compare_auroc(y, a, b)
    assert (test.difference, test.se**2) == pytest.approx((gaps.mean(), delong_variance(gaps)), rel=1e-12)


def test_paired_test_against_r():
    expected, y, full = r_fit("default_full")
    test, paired = (
        fl.compare_auroc(y, full, r_fit("default_balance")[2], pos_label="Yes"),
        expected["delong_paired"],
    )
    wanted = [paired["difference"], paired["z"], paired["p_value"], *paired["ci95"]]
    assert [test.difference, test.z, test.p_value, test.low, test.high] == pytest.approx(wanted, rel=1e-9)


def test_many_blocks_by_row_and_by_score_agree():
    y, p = scored(200_000, decimals=4)
    se = fl.auroc_interval(y, p).se
    assert fl.compare_auroc(y, p, np.zeros(len(y))).se == pytest.approx(se, rel=1e-10)
    assert fl.auroc_interval(y, p, sample_weight=np.full(len(y), 0.001)).se == pytest.approx(se, rel=1e-10)


def test_sampling_weights_give_the_spread_over_samples():
    weights = np.random.default_rng(0).lognormal(0, 0.7, 600)
    intervals = [fl.auroc_interval(*scored(600, seed), sample_weight=weights) for seed in range(1, 600)]
    assert np.mean([i.se for i in intervals]) == pytest.approx(np.std([i.value for i in intervals]), rel=0.08)


def test_equal_rankings_do_not_differ():
    y, p = scored(50)
    test = fl.compare_auroc(y, p, np.log(p))
    assert (test.difference, test.z, test.p_value) == (0, 0, 1)


def test_refusals():
    with pytest.raises(fl.InputError, match="two rows of each class"):
        fl.auroc_interval([0, 0, 1], [1, 2, 3])
    with pytest.raises(fl.InputError, match="level"):
        fl.auroc_interval(*scored(20), level=95)
    with pytest.raises(fl.InputError, match="score_b has 19"):
        fl.compare_auroc(*scored(20), np.ones(19))
