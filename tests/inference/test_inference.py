import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special, stats
from scipy.optimize import minimize

import fastlogit as fl
from tests.fitting.oracles import information, probabilities, problem, stacked, with_ones

each_family = pytest.mark.parametrize("classes", [2, 3])
WEIGHT = 1.0 + np.arange(300) % 3


def mixed(classes=2):
    """A frame of a number, a category and a number; its dummy coding; and y."""
    X, y = problem(classes=classes)
    level = np.digitize(X[:, 1], [0, 1])
    frame = pd.DataFrame({"a": X[:, 0] + 10, "g": np.array(list("pqr"))[level], "b": 5 * X[:, 2]})
    return frame, np.column_stack([frame.a, level == 1, level == 2, frame.b]), y


def test_the_coefficient_table():
    model = fl.fit([0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 1, 1, 1])
    coef, se = np.log([1 / 3, 9]), np.sqrt([4 / 3, 8 / 3])
    low, high = stats.norm.interval(0.9, coef, se)
    expected = {"coef": coef, "se": se, "z": coef / se, "p_value": 2 * stats.norm.sf(abs(coef / se))}
    expected |= {"ci_low": low, "ci_high": high, "odds_ratio": [1 / 3, 9]}
    expected |= {"odds_ratio_low": np.exp(low), "odds_ratio_high": np.exp(high)}
    table = model.coefficients(level=0.9)
    assert table.columns == ["term", *expected]
    for name, values in expected.items():
        assert_allclose(table[name], values, rtol=1e-9)
    likelihood = 2 * np.log(1 / 4) + 6 * np.log(3 / 4)
    assert (model.aic, model.bic) == pytest.approx((4 - 2 * likelihood, 2 * np.log(8) - 2 * likelihood))
    assert model.mcfadden_r2 == pytest.approx(1 - likelihood / (8 * np.log(0.5)))


@each_family
@pytest.mark.parametrize("units", [10, -0.5])
def test_odds_ratios_per_chosen_unit(classes, units):
    frame, _, y = mixed(classes)
    table = fl.fit(frame, y).coefficients(per={"b": units})
    rescaled = fl.fit(frame.assign(b=frame.b / units), y).coefficients()
    for name in ("odds_ratio", "odds_ratio_low", "odds_ratio_high"):
        assert_allclose(table[name], rescaled[name], rtol=1e-7)


@pytest.mark.parametrize(
    "options", [{"level": 95}, {"level": 1}, {"per": {"g": 2}}, {"per": {"a": np.nan}}, {"per": 10}]
)
def test_bad_table_options(options):
    frame, _, y = mixed()
    with pytest.raises(fl.InputError, match=next(iter(options))):
        fl.fit(frame, y).coefficients(**options)


@each_family
def test_importance(classes):
    frame, dummies, y = mixed(classes)
    model = fl.fit(frame, y, sample_weight=WEIGHT)
    per_sd = np.atleast_2d(model.coef)[classes > 2 :] * dummies.repeat(WEIGHT.astype(int), 0).std(0, ddof=1)
    order, table = np.argsort(-abs(per_sd.ravel())), model.importance()
    assert_allclose(table["coef_per_sd"], per_sd.ravel()[order], rtol=1e-9)
    assert table["term"].tolist() == [model.terms[1 + place % 4] for place in order]


@each_family
def test_one_wald_test_for_each_column(classes):
    frame, dummies, y = mixed(classes)
    model = fl.fit(frame, y)
    covariance, coef = (
        np.linalg.inv(information(stacked(model), dummies)),
        stacked(model)[classes > 2 :].ravel(),
    )
    table = model.term_tests()
    assert table["term"].tolist() == ["a", "g", "b"]
    for row, columns in enumerate([[1], [2, 3], [4]]):
        at = np.add.outer(5 * np.arange(classes - 1), columns).ravel()
        statistic = coef[at] @ np.linalg.solve(covariance[np.ix_(at, at)], coef[at])
        expected = [statistic, len(at), stats.chi2.sf(statistic, len(at))]
        assert_allclose([table[name][row] for name in ("statistic", "df", "p_value")], expected, rtol=1e-7)


def test_a_symmetric_fit_has_the_tests_of_one_with_a_baseline():
    frame, _, y = mixed(3)
    table, expected = (
        fl.fit(frame, y, alpha=1e-4, covariance="classical").term_tests(),
        fl.fit(frame, y).term_tests(),
    )
    assert table["df"].tolist() == expected["df"].tolist() == [2, 4, 2]
    assert_allclose(table["statistic"], expected["statistic"], rtol=1e-3)


def test_an_aliased_column_is_not_tested():
    frame, _, y = mixed()
    with pytest.warns(fl.FastlogitWarning):
        model = fl.fit(frame.assign(copy=frame.a), y)
    assert model.term_tests()["df"].tolist() == [1, 2, 1, 0] and np.isnan(model.term_tests()["p_value"][3])
    assert model.likelihood_ratio_test().df == 4
    assert np.isnan(model.marginal_effects(frame.assign(copy=frame.a))["se"]).tolist() == [False] * 4 + [True]
    assert np.isnan(model.profile_intervals(frame.assign(copy=frame.a), y)["ci_low"]).tolist() == [
        False
    ] * 5 + [True]


@each_family
def test_the_likelihood_ratio_test_of_a_category_is_the_g_test(classes):
    frame, _, y = mixed(classes)
    g_test = stats.chi2_contingency(pd.crosstab(frame.g, y), lambda_="log-likelihood")
    test = fl.fit(frame[["g"]], y).likelihood_ratio_test()
    assert test == pytest.approx((g_test.statistic, g_test.dof, g_test.pvalue), rel=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 1},
        {"bounds": (0, 9)},
        {"sample_weight": WEIGHT / 2},
        {"class_weight": "balanced"},
        {"cluster": WEIGHT},
    ],
    ids=lambda options: next(iter(options)),
)
def test_likelihood_methods_refuse_fits_that_have_no_likelihood(options):
    X, y = problem()
    model = fl.fit(X, y, **options)
    with pytest.raises(fl.InputError, match="likelihood-ratio test needs"):
        model.likelihood_ratio_test()
    with pytest.raises(fl.InputError, match="Profile intervals need"):
        model.profile_intervals(X, y)


def test_wald_tests_need_a_covariance():
    with pytest.raises(fl.InputError, match="penalised"):
        fl.fit(*problem(), alpha=1).term_tests()


def numeric_effects(coef, dummies, weight, offset):
    def mean(columns, values):
        X = dummies.copy()
        X[:, columns] = values
        return np.average(probabilities(coef, X, offset), axis=0, weights=weight)

    a, b = ((mean(j, dummies[:, j] + 1e-3) - mean(j, dummies[:, j] - 1e-3)) / 2e-3 for j in (0, 3))
    q, r = (mean([1, 2], level) - mean([1, 2], 0) for level in np.eye(2))
    return np.column_stack([a, q, r, b]).ravel()


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"offset": np.linspace(-1, 1, 300)}),
        (3, {}),
        (3, {"baseline": 1, "covariance": "robust"}),
        (3, {"alpha": 2, "covariance": "classical"}),
        (4, {"cluster": np.arange(300) % 50}),
    ],
)
def test_marginal_effects_against_finite_differences(classes, options):
    frame, dummies, y = mixed(classes)
    model, offset = (
        fl.fit(frame, y, sample_weight=WEIGHT, weight_kind="counts", **options),
        options.get("offset"),
    )
    table = model.marginal_effects(frame.assign(w=WEIGHT), sample_weight="w", offset=offset)

    def effects(change):
        return numeric_effects(stacked(model) + change, dummies, WEIGHT, 0 if offset is None else offset)

    steps = 1e-4 * np.eye(stacked(model).size).reshape(-1, 5, *stacked(model).shape)[model.estimated_scores]
    jacobian = np.array([(effects(step) - effects(-step)) / 2e-4 for step in np.concatenate(steps)]).T
    assert_allclose(table["effect"], effects(0), atol=1e-7)
    assert_allclose(table["se"], np.sqrt(np.diag(jacobian @ model.covariance @ jacobian.T)), rtol=1e-3)


@pytest.mark.parametrize(("classes", "columns"), [(2, 5), (3, 12), (12, 2)])
def test_marginal_effects_of_many_columns_or_classes(classes, columns):
    X, y = problem(600, columns, classes)
    model = fl.fit(X, y)

    def effects(coef):
        p, slopes = probabilities(coef, X), coef[:, 1:]
        return np.mean(p[:, :, None] * (slopes - (p @ slopes)[:, None]), axis=0).ravel()

    coef = stacked(model)
    steps = 1e-5 * np.eye(coef.size).reshape(-1, *coef.shape)[(classes > 2) * (columns + 1) :]
    jacobian = np.array([(effects(coef + step) - effects(coef - step)) / 2e-5 for step in steps]).T
    table = model.marginal_effects(X)
    assert_allclose(table["effect"], effects(coef), atol=1e-12)
    assert_allclose(table["se"], np.sqrt(np.diag(jacobian @ model.covariance @ jacobian.T)), rtol=1e-6)


def test_marginal_effects_of_very_many_levels_take_little_memory():
    rows = np.arange(20_000)
    X = {"g": rows % 10_000, "x": np.sin(rows)}
    model = fl.fit(X, rows % 3 == 0, categorical=["g"], alpha=1)
    few = {name: values[:100] for name, values in X.items()}
    model.probability(few)
    tracemalloc.start()
    try:
        table = model.marginal_effects(few)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    base = model.intercept + model.coef[-1] * few["x"]
    expected = np.mean(special.expit(base + model.coef[:-1, None]) - special.expit(base), axis=1)
    assert_allclose(table["effect"][:-1], expected, atol=1e-12)


def test_marginal_effects_of_a_very_wide_model():
    X = sparse.csr_array((np.ones(4000), (np.arange(4000) % 200, 50 * np.arange(4000))), shape=(200, 200_000))
    model = fl.fit(X, np.arange(200) % 2, alpha=1)
    p, table = model.probability(X), model.marginal_effects(X)
    assert_allclose(table["effect"], model.coef * np.mean(p * (1 - p)), rtol=1e-10)
    assert np.isnan(table["se"]).all()


@pytest.mark.parametrize("case", ["weights and offset", "multinomial", "firth"])
def test_at_the_end_of_a_profile_the_deviance_has_risen_by_the_quantile(case):
    X, y = problem(rows=50, columns=2, classes=3 if case == "multinomial" else 2)
    if case == "firth":
        X[:, 0] = y * (X[:, 0] > 1)
    data = {"sample_weight": WEIGHT[:50], "offset": np.linspace(0, 1, 50)} if "weights" in case else {}
    model = fl.fit(X, y, firth=case == "firth", weight_kind="counts", **data)
    best = stacked(model)[model.estimated_scores].ravel()

    def loss(free):
        coef = np.vstack([np.zeros(3), free.reshape(-1, 3)])
        z = with_ones(X) @ coef.T + np.reshape(data.get("offset", 0), (-1, 1)) * np.sign(range(len(coef)))
        losses = np.logaddexp.reduce(z, axis=1) - z[np.arange(50), y]
        prior = np.linalg.slogdet(information(coef[1:], X))[1] / 2 if case == "firth" else 0
        return np.sum(losses * data.get("sample_weight", 1)) - prior

    def rise(place, end):
        refit = minimize(
            lambda rest: loss(np.insert(rest, place, end)), np.delete(best, place), method="SLSQP", tol=1e-12
        )
        return 2 * (refit.fun - loss(best))

    table = model.profile_intervals(X, y, level=0.9, **data)
    assert ((table["ci_low"] < best) & (best < table["ci_high"])).all()
    rises = [rise(*end) for side in ("ci_low", "ci_high") for end in enumerate(table[side])]
    assert_allclose(rises, stats.chi2.ppf(0.9, 1), rtol=1e-5)


def test_profile_intervals_refuse_other_data():
    X, y = problem()
    model = fl.fit(X, y, sample_weight=WEIGHT, weight_kind="counts")
    for other in [(X, y), (X[:200], y[:200]), (X, 1 - y), (X[:, :3], y), (X, y + (X[:, 0] > 1))]:
        with pytest.raises(fl.InputError, match=r"not the data|two classes"):
            model.profile_intervals(*other)


def test_profile_intervals_read_the_data_as_the_fit_did():
    frame, _, y = mixed(3)
    frame = frame.assign(y=y, a=frame.a.mask(frame.index < 5), w=1 * (frame.index > 9))
    frame.loc[7, "g"] = "without weight"
    with pytest.warns(fl.FastlogitWarning):
        model = fl.fit(frame, "y", missing="drop", sample_weight="w", baseline=2)
    kept = frame[10:].drop(columns="w")
    expected = fl.fit(kept, "y", baseline=2).profile_intervals(kept, "y")
    assert_allclose(
        model.profile_intervals(frame, "y", sample_weight="w")["ci_low"], expected["ci_low"], rtol=1e-6
    )


def firth_loss(coef, design, y):
    scores = design @ coef
    curvature = np.exp(-np.logaddexp(0, scores) - np.logaddexp(0, -scores))
    sign, log_determinant = np.linalg.slogdet((design.T * curvature) @ design)
    return np.sum(np.logaddexp(0, scores) - y * scores) - log_determinant / 2 if sign > 0 else 1e10


@pytest.mark.parametrize("seed", [7, 12, 16, 89])
def test_a_firth_profile_takes_the_highest_of_several_peaks(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(random.integers(15, 60), random.integers(1, 4)))
    y = X @ random.normal(size=X.shape[1]) + 0.3 * random.normal() > 0
    table, design = fl.fit(X, y, firth=True).profile_intervals(X, y), with_ones(X)
    least = firth_loss(table["coef"], design, y)

    def held(others, place, value):
        return firth_loss(np.insert(others, place, value), design, y)

    for place in range(len(table)):
        others = np.delete(table["coef"], place)
        starts = others * random.uniform(0, 6, (25, 1)) + 2 * random.normal(size=(25, len(others)))
        for end in (table["ci_low"][place], table["ci_high"][place]):
            best = min(minimize(held, start, args=(place, end)).fun for start in starts)
            assert 2 * (best - least) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)
