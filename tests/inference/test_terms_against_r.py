"""Effects, intervals, tests and diagnostics of models with terms, against R."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastlogit as fl
from tests import r_reference

R = r_reference.answers("birthwt_terms")
BIRTHS = r_reference.rows("birthwt").assign(w=lambda d: d.ftv + 1, o=lambda d: d.ui / 2)
WEIGHTED = {"sample_weight": "w", "weight_kind": "counts", "offset": "o"}
# R's ns ignores weights, where counts move our knots.
KNOTS = np.quantile(BIRTHS.lwt, [1 / 3, 2 / 3]).tolist()
FORMULAS = {
    "plain": ("age + lwt + race + smoke", "lwt + smoke"),
    "terms": ("spline(age, df=3) * smoke + log(lwt) * race", "age + smoke + log(lwt)"),
    "weighted": (f"spline(lwt, knots={KNOTS}) + age * race + I(age**2) + smoke", "lwt + smoke"),
}
pytestmark = pytest.mark.parametrize("case", FORMULAS)


@cache
def fit(case, small=False, **options):
    return fl.fit(
        BIRTHS, f"low ~ {FORMULAS[case][small]}", **options, **WEIGHTED if case == "weighted" else {}
    )


def weights(case):
    return {"sample_weight": "w"} if case == "weighted" else {}


def agree(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-6)


def test_probability_intervals(case):
    table = fit(case).probability_interval(BIRTHS)
    assert table.columns == list(R[case]["interval"])
    for name, expected in R[case]["interval"].items():
        agree(table[name][R["rows"]], expected)


@pytest.mark.parametrize("covariance", ["auto", "robust", None])
def test_diagnostics_whichever_errors_were_asked_for(case, covariance):
    table = fit(case, covariance=covariance).diagnostics(BIRTHS, "low", **weights(case))
    assert table.columns == list(R[case]["diagnostics"])
    for name, expected in R[case]["diagnostics"].items():
        agree(table[name][R["rows"]], expected)


def test_variance_inflation_and_whole_term_tests(case):
    agree(np.sort(fit(case).vif()["vif"]), sorted(R[case]["vif"].values()))
    agree(np.sort(fit(case).term_tests()["statistic"]), sorted(R[case]["wald"].values()))


def test_anova(case):
    table = fl.anova(fit(case, small=True), fit(case))
    for name, expected in R[case]["anova"].items():
        agree(table[name][1], expected)


def test_marginal_effects(case):
    table = fit(case).marginal_effects(BIRTHS, **weights(case)).to_pandas().set_index("term")
    assert sorted(table.index) == ["age", "lwt", "race[other]", "race[white]", "smoke"]
    expected = R[case]["slopes"] | {("race[other]", "race[white]"): R[case]["race"]["difference"]}
    for names, theirs in expected.items():
        rows = table.loc[np.atleast_1d(names)]
        agree(rows["effect"], theirs["estimate"])
        agree(rows["se"], theirs["se"])


@pytest.mark.parametrize("scale", ["ratio", "odds_ratio"])
def test_ratios_are_tested_as_logarithms(case, scale):
    table, theirs = fit(case).contrast(BIRTHS, "race", scale=scale, **weights(case)), R[case]["race"][scale]
    assert table["contrast"].tolist() == ["other vs black", "white vs black"]
    agree(np.log(table["estimate"]), theirs["estimate"])
    agree(table["se"] / table["estimate"], theirs["se"])
    agree(np.log(table["ci_high"] / table["estimate"]), 1.959963985 * np.array(theirs["se"]))


def test_contrasts_of_a_flag_and_of_two_ages_by_group(case):
    flag = fit(case).contrast(BIRTHS, "smoke", **weights(case))
    ages = fit(case).contrast(BIRTHS, "age", [20, 30], by="race", **weights(case))
    assert flag["contrast"].tolist() == ["1 vs 0"] and ages["race"].tolist() == ["black", "other", "white"]
    for table, theirs in ((flag, R[case]["smoke"]), (ages, R[case]["age_20_to_30_by_race"])):
        agree(table["estimate"], theirs["estimate"])
        agree(table["se"], theirs["se"])
