"""Each Python equivalent in docs/migrating.md, and each difference that it lists.

scikit-learn's are in test_sklearn.py.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats

import fastlogit as fl

ROWS, CLUSTERS = 400, 20
random = np.random.default_rng(0)
X = random.normal(size=(ROWS, 3))
DESIGN = sm.add_constant(X)
Y = (random.logistic(size=ROWS) < X @ [1, -0.5, 0]).astype(int)
COUNTS = random.integers(1, 6, ROWS)
EVENTS = random.binomial(COUNTS, special.expit(X[:, 0]))
FRAME = pd.DataFrame(
    {"y": Y, "a": X[:, 0], "g": random.choice(list("abc"), ROWS), "id": np.arange(ROWS) % CLUSTERS}
)
FORMULA, TERMS = "y ~ C(g) + a", {"features": ["g", "a"], "categorical": ["g"]}
SLOPES_ONLY = np.array([0, 1, 1, 1])


def glm(y=Y, **options):
    return sm.GLM(y, DESIGN, sm.families.Binomial(), **options)


def logit(formula=FORMULA, **options):
    return smf.logit(formula, FRAME).fit(disp=False, **options)


def estimates(model):
    return np.r_[model.intercept, model.coef]


def assert_same_fit(model, theirs):
    table = model.coefficients()
    assert_allclose(table["coef"], np.asarray(theirs.params).T.ravel(), atol=1e-7)
    assert_allclose(table["se"], np.asarray(theirs.bse).T.ravel(), rtol=1e-6)


@pytest.mark.parametrize("weights", [None, COUNTS])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_glm_s_penalty_is_divided_by_the_rows(l1_ratio, weights):
    theirs = glm(freq_weights=weights).fit_regularized(
        alpha=0.02 * SLOPES_ONLY, L1_wt=l1_ratio, cnvrg_tol=1e-10
    )
    ours = fl.fit(X, Y, sample_weight=weights, alpha=ROWS * 0.02, l1_ratio=l1_ratio)
    assert_allclose(estimates(ours), theirs.params, atol=2e-4)


def test_logit_s_penalty():
    theirs = sm.Logit(Y, DESIGN).fit_regularized(alpha=8.0 * SLOPES_ONLY, disp=False, acc=1e-12)
    assert_allclose(estimates(fl.fit(X, Y, alpha=8, l1_ratio=1)), theirs.params, atol=1e-5)


def test_glum_s_penalty_is_divided_by_the_total_weight():
    glum = pytest.importorskip("glum")
    theirs = glum.GeneralizedLinearRegressor(family="binomial", alpha=0.02, l1_ratio=0.5, gradient_tol=1e-9)
    theirs.fit(X, Y, sample_weight=COUNTS)
    ours = fl.fit(X, Y, sample_weight=COUNTS, alpha=COUNTS.sum() * 0.02, l1_ratio=0.5)
    assert_allclose(estimates(ours), np.r_[theirs.intercept_, theirs.coef_], atol=1e-6)


def test_a_formula_s_table_tests_and_predictions():
    ours, theirs = fl.fit(FRAME, "y", **TERMS), logit()
    assert_same_fit(ours, theirs)
    table = ours.coefficients()
    assert_allclose(np.c_[table["ci_low"], table["ci_high"]], theirs.conf_int(), atol=1e-6)
    assert_allclose(ours.term_tests()["p_value"], theirs.wald_test_terms(scalar=True).pvalues[1:], rtol=1e-5)
    assert_allclose(ours.probability(FRAME), theirs.predict(FRAME))


def test_a_chosen_baseline():
    ours = fl.fit(FRAME, "y", features=["g", "a"], categorical={"g": ["b", "a", "c"]})
    assert_same_fit(ours, logit('y ~ C(g, Treatment("b")) + a'))


def test_several_classes():
    assert_same_fit(fl.fit(X, FRAME.g, baseline="a"), sm.MNLogit(FRAME.g, DESIGN).fit(disp=False))


@pytest.mark.parametrize("weights", [COUNTS, COUNTS + 0.5])
def test_frequency_weights_are_counts(weights):
    assert_same_fit(
        fl.fit(X, Y, sample_weight=weights, weight_kind="counts"), glm(freq_weights=weights).fit()
    )


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_fractional_weights_are_sampling_weights():
    weights = COUNTS + 0.5
    assert_same_fit(fl.fit(X, Y, sample_weight=weights), glm(var_weights=weights).fit(cov_type="HC0"))


def test_successes_and_failures_differ_by_the_binomial_constant():
    ours, theirs = fl.fit(X, EVENTS / COUNTS, sample_weight=COUNTS), glm(np.c_[EVENTS, COUNTS - EVENTS]).fit()
    assert_same_fit(ours, theirs)
    assert_allclose(ours.log_likelihood + np.log(special.comb(COUNTS, EVENTS)).sum(), theirs.llf)


def test_robust_errors():
    assert_same_fit(fl.fit(FRAME, "y", covariance="robust", **TERMS), logit(cov_type="HC0"))


def test_robust_errors_of_grouped_rows_take_each_trial_for_a_row():
    shares, grouped = EVENTS / COUNTS, glm(np.c_[EVENTS, COUNTS - EVENTS]).fit(cov_type="HC0")
    trials = np.concatenate([np.arange(count) < events for events, count in zip(EVENTS, COUNTS, strict=True)])
    expanded = sm.Logit(trials, DESIGN.repeat(COUNTS, axis=0)).fit(disp=False, cov_type="HC0")
    assert_same_fit(fl.fit(X, shares, sample_weight=COUNTS, covariance="robust"), expanded)
    by_row = fl.fit(X, shares, sample_weight=COUNTS, cluster=np.arange(ROWS))
    assert_allclose(by_row.covariance * (ROWS - 1) / ROWS, grouped.cov_params(), rtol=1e-5)


def test_clustered_errors_differ_by_a_factor():
    ours = fl.fit(FRAME, "y", cluster="id", **TERMS)
    theirs = logit(cov_type="cluster", cov_kwds={"groups": FRAME.id})
    assert_allclose(ours.covariance * (ROWS - 1) / (ROWS - 4), theirs.cov_params(), rtol=1e-5)


def test_clustered_tests_use_t():
    table = fl.fit(FRAME, "y", cluster="id", **TERMS).coefficients()
    assert_allclose(table["p_value"], 2 * stats.t.sf(abs(table["coef"] / table["se"]), CLUSTERS - 1))


def test_marginal_effects_of_numbers_agree_and_those_of_levels_are_changes_from_the_baseline():
    ours, theirs = fl.fit(FRAME, "y", **TERMS).marginal_effects(FRAME), logit()
    slopes = theirs.get_margeff()
    assert_allclose([ours["effect"][2], ours["se"][2]], [slopes.margeff[2], slopes.margeff_se[2]], rtol=1e-5)
    means = np.array([theirs.predict(FRAME.assign(g=level)).mean() for level in "abc"])
    assert_allclose(ours["effect"][:2], means[1:] - means[0], rtol=1e-6)


def test_the_marginal_effect_of_one_of_two_levels_is_that_of_a_dummy():
    frame = FRAME.assign(g=FRAME.g.replace("c", "a"))
    ours = fl.fit(frame, "y", **TERMS).marginal_effects(frame)
    theirs = smf.logit(FORMULA, frame).fit(disp=False).get_margeff(dummy=True)
    assert_allclose(np.c_[ours["effect"], ours["se"]], np.c_[theirs.margeff, theirs.margeff_se], rtol=1e-5)
