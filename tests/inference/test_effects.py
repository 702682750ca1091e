"""Effects, intervals and diagnostics where R has no answer: against differences, refits and simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

import fastlogit as fl


def table(rows=600, classes=2, levels=3, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.normal(size=rows), "b": random.lognormal(size=rows)})
    frame["g"] = [f"g{i:03}" for i in random.permutation(rows) % levels]
    scores = np.outer(frame.a + np.log(frame.b) / 2, np.linspace(0, 1, classes))
    return frame.assign(y=(scores + random.gumbel(size=scores.shape)).argmax(axis=1))


def delta_errors(model, quantity):
    """By central differences in each coefficient, through the public scoring alone."""
    spec, columns = model.spec, []
    for score in model.estimated_scores:
        for column in spec.fitted:
            step = np.zeros(model.centred_coef.shape)
            step[score, column] = 1e-4
            step[score, 0] += 1e-4 * spec.centres[column]
            up, down = (quantity(replace(model, centred_coef=model.centred_coef + s)) for s in (step, -step))
            columns.append(np.ravel(up - down) / 2e-4)
    jacobian = np.array(columns).T
    return np.sqrt(np.einsum("ij,jk,ik->i", jacobian, model.covariance, jacobian, optimize=True))


def mean_at(model, frame, **values):
    return np.atleast_1d(model.probability(frame.assign(**values)).mean(axis=0))


@pytest.mark.parametrize(
    ("classes", "formula", "options"),
    [
        (3, "spline(a, df=3) + log(b) * g + a:b", {}),
        (3, "spline(a, df=3) + sqrt(b) + g", {"alpha": 1, "covariance": "classical"}),
        (2, "a * b + g - 1", {"covariance": "robust"}),
    ],
)
def test_effects_go_through_all_the_terms(classes, formula, options):
    frame = table(classes=classes)
    model = fl.fit(frame, f"y ~ {formula}", **options)

    def effects(model):
        found = [
            (mean_at(model, frame, **{n: frame[n] + 1e-4}) - mean_at(model, frame, **{n: frame[n] - 1e-4}))
            / 2e-4
            for n in "ab"
        ]
        found += [mean_at(model, frame, g=g) - mean_at(model, frame, g="g000") for g in ("g001", "g002")]
        return np.array(found).T.ravel()

    ours = model.marginal_effects(frame).to_pandas().query("term != 'g[g000]'")
    ours = ours.sort_values(["class", "term"] if classes > 2 else "term")
    assert_allclose(ours["effect"], effects(model), rtol=1e-5)
    assert_allclose(ours["se"], delta_errors(model, effects), rtol=1e-4)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1e-9), (0, 1e9), (1.7e9, 1e4)])
def test_a_slope_does_not_depend_on_the_units(shift, unit):
    frame = table()
    moved = frame.assign(a=frame.a * unit + shift)
    plain, scaled = (fl.fit(f, "y ~ spline(a, df=4)").marginal_effects(f) for f in (frame, moved))
    assert_allclose(scaled["effect"] * unit, plain["effect"], rtol=1e-6)
    assert_allclose(scaled["se"] * unit, plain["se"], rtol=1e-6)


def test_missing_and_special_values_have_no_slope_and_stay_as_they_are():
    frame = table()
    frame.loc[:59, "a"], frame.loc[60:119, "a"] = np.nan, -999
    model = fl.fit(frame, "y ~ spline(a, df=3) + b", missing="indicator", special={"a": [-999]})
    moves = frame.index >= 120
    slope = (
        mean_at(model, frame, a=frame.a + 1e-5 * moves) - mean_at(model, frame, a=frame.a - 1e-5 * moves)
    ) / 2e-5
    effects = model.marginal_effects(frame)
    assert effects["term"].tolist() == ["a", "b"]
    assert_allclose(effects["effect"][0], slope, rtol=1e-6)
    assert_allclose(
        model.contrast(frame, "a")["estimate"],
        mean_at(model, frame, a=frame.a + moves) - mean_at(model, frame),
    )
    gap = model.contrast(frame, "a", [0, None])
    assert_allclose(gap["estimate"], mean_at(model, frame, a=np.nan) - mean_at(model, frame, a=0.0))
    curve = model.effect_curve("a")
    assert np.nanmin(curve["x"]) == frame.a[moves].min()
    assert sorted(curve["label"][curve["kind"] == "level"]) == ["(missing)", "-999"]


def test_rows_on_a_step_add_no_slope():
    frame = table().assign(a=lambda d: d.a.round())
    model = fl.fit(frame, "y ~ a + I(a > 0)")
    p = model.probability(frame)
    assert_allclose(model.marginal_effects(frame)["effect"], model.coef[0] * np.mean(p * (1 - p)), rtol=1e-7)


@pytest.mark.parametrize(
    ("term", "labels", "values"),
    [
        ("I(a > 0)", ["a(0, inf)"], [-1, 1]),
        ("bins(a, cuts=[-0.5, 0.25])", ["a[-0.5, 0.25)", "a[0.25, inf)"], [-1, 0, 1]),
    ],
)
def test_a_step_function_has_a_row_for_each_step(term, labels, values):
    frame = table()
    model = fl.fit(frame, f"y ~ {term}")
    effects, rates = model.marginal_effects(frame), np.ravel([mean_at(model, frame, a=v) for v in values])
    assert effects["term"].tolist() == labels and np.isfinite(effects["p_value"]).all()
    assert_allclose(effects["effect"], rates[1:] - rates[0])
    assert_allclose(model.effect_curve("a")["probability"], np.repeat(rates, 2))


def test_an_infinite_slope_is_withheld():
    frame = table().assign(b=lambda d: d.b.round())
    effects = fl.fit(frame, "y ~ a + sqrt(b)").marginal_effects(frame)
    assert np.isnan(effects["effect"]).tolist() == [False, True] and "domain" in effects["note"][1]


@pytest.mark.parametrize(("classes", "levels"), [(2, 150), (3, 40)])
def test_the_effects_of_many_levels_equal_their_contrasts(classes, levels):
    frame = table(9000, classes, levels)
    model = fl.fit(frame, "y")
    effects, contrasts = model.marginal_effects(frame[:300]), model.contrast(frame[:300], "g")
    of_levels = ~np.isin(effects["term"], ["a", "b"])
    assert_allclose(effects["effect"][of_levels], contrasts["estimate"], atol=1e-13)
    assert_allclose(effects["se"][of_levels], contrasts["se"], rtol=1e-9)


@pytest.mark.parametrize(("classes", "levels"), [(3, 3), (2, 140), (3, 130)])
def test_intervals_are_those_of_each_class_against_the_rest(classes, levels):
    frame = table(60 * levels + 500, classes, levels)
    model, few = fl.fit(frame, "y"), frame[:20]
    ours = model.probability_interval(few, level=0.9)
    log_odds = special.logit(model.probability(few).T.ravel())
    half = stats.norm.ppf(0.95) * delta_errors(model, lambda m: special.logit(m.probability(few).T))
    assert_allclose(special.logit([ours["low"], ours["high"]]), [log_odds - half, log_odds + half], atol=1e-6)


def test_sparse_rows_give_what_dense_ones_do():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3000, 140)) * (random.random((3000, 140)) < 0.1), random.random(3000) < 0.5
    model, thin = fl.fit(X, y), sparse.csr_array(X)
    for call in (
        lambda X: model.probability_interval(X)["low"],
        lambda X: model.diagnostics(X, y)["cook"],
        lambda X: model.contrast(X, 3, [0, 2])["se"],
    ):
        assert_allclose(call(thin), call(X), rtol=1e-9)
    with pytest.raises(fl.InputError, match="X="):
        fl.fit(thin, y).effect_curve(3)
    assert fl.fit(thin, y).effect_curve(3, X=thin)["x"].max() == X[:, 3].max()


def test_clusters_widen_intervals_to_t():
    frame = table().assign(site=np.arange(600) % 8)
    model = fl.fit(frame, "y ~ a", cluster="site")
    t, zero = stats.t.ppf(0.975, 7), {"a": 0.0}
    assert_allclose(
        special.logit(model.probability_interval(zero)["high"]), model.coefficients()["ci_high"][0]
    )
    contrast = model.contrast(frame, "a")
    assert_allclose(contrast["ci_high"], contrast["estimate"] + t * contrast["se"])
    assert contrast["df"].tolist() == [7]


@pytest.mark.parametrize("covariance", ["auto", "robust"])
def test_cooks_distance_of_three_classes_is_close_to_leaving_the_row_out(covariance):
    frame = table(classes=3)
    model = fl.fit(frame, "y ~ a + g")
    ours = fl.fit(frame, "y ~ a + g", covariance=covariance).diagnostics(frame, "y")
    assert_allclose(ours["leverage"].sum(), model.n_parameters)
    assert_allclose(np.sum(ours["deviance"] ** 2), -2 * model.log_likelihood)
    for row in range(3):
        change = fl.fit(frame.drop(row), "y ~ a + g").coefficients()["coef"] - model.coefficients()["coef"]
        assert_allclose(ours["cook"][row], change @ np.linalg.solve(model.covariance, change) / 8, rtol=0.03)


def test_residuals_of_proportions_and_of_labels():
    rows = pd.DataFrame({"x": [0, 1, 2, 3.0], "share": [0, 0.4, 0.5, 0.9], "n": [5, 10, 8, 10]})
    model = fl.fit(rows, "share", sample_weight="n")
    ours, p = model.diagnostics(rows, "share", sample_weight="n"), model.probability(rows)
    divergence = special.rel_entr(rows.share, p) + special.rel_entr(1 - rows.share, 1 - p)
    assert_allclose(ours["deviance"], np.sign(rows.share - p) * np.sqrt(2 * rows.n * divergence))
    with pytest.raises(fl.InputError, match="sample_weight"):
        model.diagnostics(rows, "share")
    frame = table().assign(y=lambda d: np.where(d.y, "bad", "good"))
    residuals = fl.fit(frame, "y", pos_label="bad").diagnostics(frame, "y")["pearson"]
    assert_array_equal(residuals > 0, frame.y == "bad")


def test_a_penalised_fit_has_estimates_and_residuals_but_no_errors():
    frame = table()
    model = fl.fit(frame, "y ~ spline(a) + b * g", alpha=1)
    for result, name in ((model.contrast(frame, "g"), "estimate"), (model.marginal_effects(frame), "effect")):
        assert np.isfinite(result[name]).all() and np.isnan(result["se"]).all()
    assert np.isnan(model.effect_curve("a")["low"]).all()
    with pytest.warns(fl.FastlogitWarning, match="penalty"):
        assert np.isfinite(model.diagnostics(frame, "y")["deviance"]).all()
    for call in (model.vif, lambda: model.probability_interval(frame), lambda: fl.anova(model, model)):
        with pytest.raises(fl.InputError, match="penal"):
            call()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("c",), "no input column 'c'"),
        (("g", ["g000", "h"]), "'h'"),
        (("a", [1]), "two or more"),
        (("a", ["low", "high"]), "holds numbers"),
        (("a", [0, None]), "missing"),
        (("b", [-1, 1]), "log"),
        (("a", None, "risk"), "scale"),
        (("a", None, "ratio", [1, 2]), "by"),
    ],
)
def test_a_contrast_names_what_is_wrong(arguments, message):
    frame = table()
    with pytest.raises(fl.InputError, match=message):
        fl.fit(frame, "y ~ a + log(b) + g").contrast(frame, *arguments)


def test_anova_refuses_other_rows_and_withholds_what_is_not_nested():
    frame = table()
    small = fl.fit(frame, "y ~ a")
    for other in (frame[1:], frame.assign(y=table(seed=1).y), frame.assign(a=table(seed=1).a)):
        with pytest.raises(fl.InputError, match="same rows"):
            fl.anova(small, fl.fit(other, "y ~ a + b"))
    for formula in ("y ~ b", "y ~ spline(a) + g"):
        result = fl.anova(fl.fit(frame, "y ~ log(b)"), fl.fit(frame, formula))
        assert np.isnan(result["p_value"]).all() and result["note"][1] and np.isfinite(result["aic"]).all()


def test_variance_inflation_does_not_depend_on_the_baseline_class():
    frame = table(classes=3)
    first, second = (fl.fit(frame, "y ~ a * g + b", baseline=k).vif() for k in (0, 2))
    assert_allclose(first["vif"], second["vif"], rtol=1e-7)
    assert first["df"].sum() == 12


@pytest.mark.parametrize("term", ["bins", "woe"])
def test_what_was_learned_from_y_gets_no_test(term):
    frame = table(3000)
    model = fl.fit(frame, f"y ~ {term}(a) + b")
    for result in (model.coefficients(), model.term_tests(), model.marginal_effects(frame)):
        rows = result.to_pandas().query("term != 'intercept'")
        assert_array_equal(np.isfinite(rows.p_value), rows.term == "b")
        assert rows.note[rows.term != "b"].str.contains("learned from y").all()
    assert np.isnan(model.contrast(frame, "a")["p_value"]).all()
    assert np.isnan(fl.anova(fl.fit(frame, "y ~ b"), model)["p_value"][1])
    assert fl.anova(fl.fit(frame, f"y ~ {term}(a)"), model)["p_value"][1] < 0.01
    assert np.isnan(model.profile_intervals(frame, "y")["ci_low"][1:-1]).all()
    assert "Likelihood ratio" not in model.summary() and "Learned from y" in model.summary()
    with pytest.raises(fl.InputError, match="learned from y"):
        model.likelihood_ratio_test()


def test_ranges_are_saved_and_an_earlier_file_takes_them_from_rows(tmp_path):
    frame = table()
    frame.loc[:99, "g"] = "g001"
    model = fl.fit(frame, "y")
    model.save(tmp_path / "model.json")
    curve = fl.load(tmp_path / "model.json").effect_curve("a")
    assert (curve["x"][0], curve["x"][-1]) == (frame.a.min(), frame.a.max())
    typical = pd.DataFrame({"a": curve["x"], "b": frame.b.mean(), "g": "g001"})
    assert_allclose(curve["high"], model.probability_interval(typical)["high"])
    earlier = replace(model, extents=None)
    with pytest.raises(fl.InputError, match="X="):
        earlier.effect_curve("a")
    assert_allclose(earlier.effect_curve("a", X=frame)["high"], curve["high"])


def test_a_spline_is_summarised_whole(tmp_path):
    frame = table()
    fl.fit(frame, "y ~ spline(a, df=3) + b").save(tmp_path / "model.json")
    model = fl.load(tmp_path / "model.json")
    importance = model.importance()
    assert importance["term"].tolist() == ["spline(a, df=3)", "b"]
    assert_allclose(importance["coef_per_sd"][0], model.log_odds(frame.assign(b=0)).std(ddof=1))
    assert np.isnan(model.coefficients()["odds_ratio"]).tolist() == [False, True, True, True, False]
    assert f"{model.term_tests()['statistic'][0]:.2f}" in model.summary().partition("whole term")[2]


def test_slopes_and_intervals_of_a_number_times_many_levels():
    frame = table(5000, levels=70)
    model, few = fl.fit(frame, "y ~ a * g + b"), frame[:30]

    def slope(model):
        return (mean_at(model, few, a=few.a + 1e-4) - mean_at(model, few, a=few.a - 1e-4)) / 2e-4

    effects, interval = model.marginal_effects(few), model.probability_interval(few)
    assert_allclose(
        [effects["effect"][:1], effects["se"][:1]], [slope(model), delta_errors(model, slope)], rtol=1e-5
    )
    half = special.logit(interval["high"]) - model.log_odds(few)
    assert_allclose(half, stats.norm.ppf(0.975) * delta_errors(model, lambda m: m.log_odds(few)), rtol=1e-6)


def test_a_profile_of_terms_equals_that_of_their_columns():
    frame = table()
    frame.loc[:59, "a"] = np.nan
    model = fl.fit(frame, "y ~ a + log(b)", missing="indicator")
    columns = np.column_stack([frame.a.fillna(frame.a.mean()), frame.a.isna(), np.log(frame.b)])
    ours, expected = (
        model.profile_intervals(frame, "y"),
        fl.fit(columns, frame.y).profile_intervals(columns, frame.y),
    )
    assert_allclose(ours["ci_low"], expected["ci_low"], rtol=1e-5)


@pytest.mark.parametrize("transform", ["bins", "woe"])
def test_a_column_of_noise_that_ends_as_one_bin_has_no_effect(transform):
    frame = table().assign(y=table(seed=1).y)
    model = fl.fit(frame, "y", transform=transform)
    assert model.terms == ["intercept"] and not model.marginal_effects(frame)["effect"].any()
    assert_allclose(model.effect_curve("a")["probability"], frame.y.mean())
    assert np.isnan(model.term_tests()["p_value"]).all() and np.isnan(model.vif()["vif"]).all()
    assert "intercept" in model.summary()
