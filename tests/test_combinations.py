"""Seeded mixes of sources, terms, families and options give the oracle's fit, or a clear error.

The model is then saved and loaded, and every method of it works.
"""

import sqlite3
from contextlib import closing, nullcontext, suppress

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import fastlogit as fl
from fastlogit.inference import contrasts
from fastlogit.inference.scenarios import Rows
from tests.mixes import SPECIAL, Mix, arguments, as_source, draw_mix, draw_rows
from tests.oracle import Oracle, rows_in_use

pytestmark = pytest.mark.filterwarnings("ignore::fastlogit.FastlogitWarning")

QUICK_SEEDS, ALL_SEEDS = 20, 240


def only(options, *names):
    return {name: options[name] for name in names if name in options}


def refused_if(condition):
    return pytest.raises(fl.InputError) if condition else nullcontext()


def check_fit(model, mix, rows, probability):
    oracle = Oracle(mix, rows, model)
    assert model.n_rows == oracle.kept.sum()
    assert_allclose(probability[oracle.kept], oracle.probability, atol=1e-9)
    assert_allclose(oracle.proximal_step(), oracle.coef, atol=1e-6)
    if "firth" not in mix.options:
        assert_allclose(model.log_likelihood, oracle.log_likelihood(), rtol=1e-9)
    if "alpha" in mix.options:
        assert model.covariance is None
    else:
        expected = oracle.covariance()
        se = np.sqrt(expected.diagonal())
        assert_allclose(model.covariance / np.outer(se, se), expected / np.outer(se, se), atol=1e-4)


def check_tables(model, mix):
    summary = model.summary()
    assert "x1" in summary
    assert "nan" not in summary + summary.html
    assert len(model.importance())
    with refused_if(mix.source == "sparse"):
        assert fl.plot.effect(model, "x1", ax=Figure().subplots()).has_data()
    with refused_if(model.covariance is None):
        assert not (model.term_tests()["p_value"] > 1).any()
    # Clusters may be too few for a covariance of full rank.
    with suppress(fl.InputError) if "cluster" in mix.options else refused_if(model.covariance is None):
        assert not (model.vif()["vif"] < 1 - 1e-6).any()


def check_effects(model, mix, rows):
    """Against differences of the model's own probabilities."""

    def mean(some, **changes):
        X, _, options = arguments(mix, some.assign(**changes), "pandas", None)
        p = model.probability(X, **only(options, "offset"))
        return np.atleast_1d(np.average(p, 0, some[mix.options.get("sample_weight", "one")]))

    some = rows[-60:].assign(one=1)
    X, _, options = arguments(mix, some, "pandas", None)
    data, needs_own_probability = only(options, "sample_weight", "offset"), model.strata or model.absorbed
    with refused_if(needs_own_probability):
        effects = model.marginal_effects(X, **data)
        if mix.options.get("transform") in (None, "spline"):
            slope = (mean(some, x0=some.x0 + 1e-5) - mean(some, x0=some.x0 - 1e-5)) / 2e-5
            assert_allclose(effects["effect"][effects["term"] == "x0"], slope, atol=1e-6)
        change = mean(some, x0=1.0) - mean(some, x0=0.0)
        assert_allclose(model.contrast(X, "x0", [0, 1], **data)["estimate"], change, atol=1e-9)
        for name, (first, second, *_) in ((n, own) for n, own in model.levels.items() if len(own) > 1):
            by = some.x0.to_numpy() > 0
            table = model.contrast(X, name, scale="ratio", by=by, **data)
            own = table.take((table["contrast"] == f"{second} vs {first}") & table["group"].astype(bool))
            assert_allclose(
                own["estimate"], mean(some[by], **{name: second}) / mean(some[by], **{name: first})
            )
    with refused_if(needs_own_probability or model.covariance is None):
        interval = model.probability_interval(X, **only(options, "offset"))
        assert_allclose(interval["probability"], model.probability(X, **only(options, "offset")).T.ravel())
        assert not (interval["low"] > interval["high"]).any()
    X, _, options = arguments(mix, rows, "pandas", None)
    with refused_if(needs_own_probability or model.ordinal):
        found = model.diagnostics(X, rows.y.to_numpy(), **only(options, "sample_weight", "offset"))
        if not mix.options.keys() & {"class_weight", "firth"}:
            assert_allclose(np.sum(found["deviance"] ** 2), -2 * model.log_likelihood, rtol=1e-9)


def check_exports(model, mix, rows, probability):
    X, _, options = arguments(mix, rows, "pandas", None)
    offset, needs_own_probability = only(options, "offset"), model.strata or model.absorbed
    with refused_if(needs_own_probability), closing(sqlite3.connect(":memory:")) as database:
        query = model.to_sql("loans", "sqlite", **only(mix.options, "offset"))
        rows[-100:].to_sql("loans", database)
        assert_allclose(np.squeeze(database.execute(query).fetchall()), probability[-100:], atol=1e-9)
    with refused_if(needs_own_probability or mix.classes > 2):
        rest = model.log_odds(X, **offset) - model.contributions(X, **offset).to_pandas().sum(axis=1)
        assert np.ptp(rest) < 1e-9
        assert len(model.reasons(X, top=2)) == len(rows)
    is_binned = mix.options.get("transform") in ("bins", "woe")
    with refused_if(needs_own_probability or mix.classes > 2 or offset or not is_binned):
        points = model.scorecard(600, 1, 100 * np.log(2)).points(X)
        assert_allclose(points, 600 - 100 * model.log_odds(X), atol=len(mix.inputs) / 2)
    with refused_if(mix.source == "sparse"):
        assert not fl.stability(X, X, model)["psi"].any()
    if not mix.is_matrix and not mix.large:
        with refused_if(model.strata):
            assert "Performance" in model.report({"all": rows}, "y")._repr_html_()


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= QUICK_SEEDS)) for seed in range(ALL_SEEDS)],
)
def test_a_mix_of_features(seed, tmp_path):
    print(mix := draw_mix(seed))
    rows = draw_rows(mix, seed)
    X, y, options = arguments(mix, rows, mix.source, tmp_path)
    with refused_if(mix.is_refused):
        fitted = fl.fit(X, y, **options)
    if mix.is_refused:
        return
    fitted.save(tmp_path / "model.json")
    model, rows = fl.load(tmp_path / "model.json"), rows_in_use(mix, rows)
    assert model.summary() == fitted.summary()

    X, _, options = arguments(mix, rows, mix.source, tmp_path)
    probability = np.asarray(model.probability(X, **only(options, "offset", "strata")))
    check_fit(model, mix, rows, probability)
    if not (mix.is_matrix or model.strata):
        assert_allclose(model.probability(rows.iloc[-1].to_dict()), probability[-1:], atol=1e-9)
    check_tables(model, mix)
    check_effects(model, mix, rows)
    check_exports(model, mix, rows, probability)


def plain_rows(classes=2, large=False, gaps=None):
    mix = Mix("pandas", "binary" if classes == 2 else "multinomial", "x0 + x1", gaps, large, {})
    rows = draw_rows(mix, 0).rename(columns={"x0": "a", "x1": "b", "x3": "g", "x4": "h", "x5": "site"})
    return rows.replace({"g": {"g000": "p", "g001": "q", "g002": "r"}})


@pytest.mark.parametrize(
    ("terms", "kind"),
    [
        ("spline(b)", "auto"),
        ("spline(b) * h", "counts"),
        ("spline(b) + woe(g)", "counts"),
        ("bins(b)", "counts"),
    ],
)
def test_a_counted_table_gives_the_model_of_its_rows(terms, kind):
    rows = plain_rows(gaps="indicator").round(1)[["y", "b", "g", "h"]]
    counted = rows.value_counts(dropna=False).reset_index()
    whole = fl.fit(rows, f"y ~ {terms}", missing="indicator")
    model = fl.fit(counted, f"y ~ {terms}", missing="indicator", sample_weight="count", weight_kind=kind)
    np.testing.assert_allclose(model.coef, whole.coef, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"cluster": "family"}, {"sample_weight": "share"}], ids=str)
@pytest.mark.parametrize(("classes", "large"), [(2, False), (3, False), (2, True)])
def test_a_few_gaps_with_one_outcome_get_no_term(classes, large, options, tmp_path):
    rows, category = plain_rows(classes, large), "site" if large else "g"
    first, second, third = rows.index[rows.y == 1][-3:]
    gapped, filled = rows.copy(), rows.copy()
    gapped.loc[first, "a"], gapped.loc[second, "b"], gapped.loc[third, category] = np.nan, SPECIAL, None
    weight = rows[options["sample_weight"]] if "sample_weight" in options else rows.y * 0 + 1
    for row, name in [(first, "a"), (second, "b")]:
        filled.loc[row, name] = np.average(rows[name].drop(row), weights=weight.drop(row))
    filled.loc[third, category] = rows[category].min()
    formula = f"y ~ a + b + {category}"
    with pytest.warns(fl.FastlogitWarning, match="few rows"):
        model = fl.fit(gapped, formula, missing="indicator", special={"b": [SPECIAL]}, **options)
    expected = fl.fit(filled, formula, **options)
    assert set(model.aliased) == {"a[(missing)]", "b[-999]", f"{category}[(missing)]"}
    assert "too rare" in str(model.summary())
    model.save(tmp_path / "model.json")
    model = fl.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.probability(gapped), expected.probability(filled), atol=1e-7)
    assert np.isnan(model.contrast(rows[:20], category)["se"][-1])
    table = model.coefficients()
    kept = ~np.isin(table["term"], model.aliased)
    np.testing.assert_allclose(table["se"][kept], expected.coefficients()["se"], rtol=1e-5)


def test_many_gaps_with_one_outcome_are_a_leak():
    rows = plain_rows()
    rows.loc[rows.index[rows.y == 1][:30], "a"] = np.nan
    with pytest.raises(fl.SeparationError, match=r"a\[\(missing"):
        fl.fit(rows, "y ~ a + b", missing="indicator")


def test_a_tiny_pool_that_lacks_one_of_three_classes_grows():
    rows = plain_rows(3)
    rows.loc[[0, 1], "g"], rows.loc[[0, 1], "y"] = ["odd", "odder"], [0, 1]
    assert len(fl.fit(rows, "y ~ a + g", min_count=20).levels["g"]) == 3


def test_a_bare_column_of_text_is_the_category_that_the_formula_declares():
    rows = plain_rows()
    mixed = fl.fit(rows, "y ~ g * a + C(g, baseline='q')")
    np.testing.assert_array_equal(mixed.coef, fl.fit(rows, "y ~ C(g, baseline='q') * a").coef)


@pytest.mark.parametrize(("source", "labels"), [("csv", [0, 1]), ("csv", ["no", "yes"]), ("parquet", [1, 2])])
def test_effects_take_the_files_that_the_fit_took(source, labels, tmp_path):
    rows = plain_rows()
    rows["y"], rows.loc[:40, "b"], rows.loc[30:70, "g"] = np.take(labels, rows.y), np.nan, None
    files, weighted = as_source(rows, source, tmp_path), {"sample_weight": "share"}
    formula = "y ~ spline(b) + a * g"
    model = fl.fit(files, formula, pos_label=labels[1], offset="shift", missing="indicator", **weighted)
    for method in [
        lambda X: model.marginal_effects(X, **weighted),
        lambda X: model.contrast(X, "a", by="h"),
        lambda X: model.probability_interval(X),
        lambda X: model.effect_curve("b", X=X),
        lambda X: model.diagnostics(X, "y", **weighted),
    ]:
        pd.testing.assert_frame_equal(method(files).to_pandas(), method(rows).to_pandas())


@pytest.mark.parametrize("by", [None, "h"])
@pytest.mark.parametrize(
    ("classes", "terms", "column", "values", "options"),
    [
        (2, "spline(a) + site", "site", None, {}),
        (2, "site + a - 1", "site", None, {}),
        (2, "g + site + a - 1", "g", None, {}),
        (2, "woe(g) + a", "g", None, {}),
        (2, "b + spline(a) + bins(a, cuts=[0])", "a", np.linspace(-2, 2, 150), {"offset": "shift"}),
        (3, "a + site", "site", ["s005", "s001", "s129"], {}),
        (3, "a + site", "site", None, {"ordinal": True}),
        (3, "log(x2) + g", "x2", [2, 1, 3], {"ordinal": True, "cluster": "family"}),
    ],
)
def test_contrasts_by_shifting_the_scores_are_those_of_a_pass_for_each_value(
    classes, terms, column, values, options, by, monkeypatch
):
    rows = plain_rows(classes, large=True)
    model, some = fl.fit(rows, f"y ~ {terms}", sample_weight="share", **options), rows[:200]
    scale, passes = "difference" if by else "odds_ratio", []
    with monkeypatch.context() as patch:
        patch.setattr(Rows, "total", lambda *a, total=Rows.total: passes.append(1) or total(*a))
        shifted = model.contrast(some, column, values, scale, by, sample_weight="share")
    assert len(passes) == 1

    def pass_by_pass(model, rows, name, values, scale):
        return contrasts._pass_by_pass(model, rows, name, [], values, scale)

    monkeypatch.setattr(contrasts, "compare", pass_by_pass)
    expected = model.contrast(some, column, values, scale, by, sample_weight="share")
    pd.testing.assert_frame_equal(shifted.to_pandas(), expected.to_pandas(), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("large", [False, True])
def test_the_intervals_of_ordered_classes_are_those_of_the_delta_method(large):
    rows = plain_rows(3, large)
    model = fl.fit(rows, "y ~ a + " + ("site" if large else "g"), ordinal=True)
    row = rows.iloc[[5]]
    x = np.array(
        [row.a.item(), *(t in (f"g[{row.g.item()}]", f"site[{row.site.item()}]") for t in model.terms[3:])]
    )

    def log_odds(coef):
        return logit(np.diff(expit(coef[:2] - x @ coef[2:]), prepend=0, append=1))

    coef = model.coefficients()["coef"]
    slopes = (
        np.array([log_odds(coef + step) - log_odds(coef - step) for step in 1e-6 * np.eye(len(coef))]) / 2e-6
    )
    se = np.sqrt(np.diag(slopes.T @ model.covariance @ slopes))
    assert_allclose(model.probability_interval(row)["high"], expit(log_odds(coef) + 1.959964 * se), rtol=1e-6)


@pytest.mark.parametrize("levels", [["p", "q", "r"], [1, 2, 3]])
def test_a_gap_in_a_category_that_had_none_is_named_as_such(levels):
    rows = plain_rows()
    rows["g"] = rows.g.map(dict(zip("pqr", levels, strict=True)))
    model, row = fl.fit(rows, "y ~ a + C(g)", missing="indicator"), {"a": 1.0, "g": None}
    for unseen in ["error", "other"]:
        with pytest.raises(fl.InputError, match=r"'g' has missing values, but had none.*unseen=\"baseline\""):
            model.probability(row, unseen=unseen)
    with pytest.warns(fl.FastlogitWarning, match="1 of 1 rows have a missing value in 'g', which no row"):
        assert model.probability(row, unseen="baseline") == pytest.approx(
            model.probability(row | {"g": levels[0]})
        )


@pytest.mark.parametrize("term", ["b", "spline(b)", "bins(b)", "woe(b)"])
def test_a_special_value_is_found_in_a_column_of_float32(term):
    code, rows = 99_999_999, plain_rows(gaps="special")
    rows["b"] = rows.b.astype(np.float32).astype(float).replace(SPECIAL, code)
    narrow, formula = rows.astype({"b": np.float32}), f"y ~ a + {term}"
    model, expected = (fl.fit(own, formula, special={"b": [code]}) for own in (narrow, rows))
    assert model.terms == expected.terms
    p, row = expected.probability(rows), rows.b.idxmax()
    assert_allclose(model.probability(narrow), p, atol=1e-9)
    assert_allclose(model.probability(narrow.loc[row].to_dict()), p[row], atol=1e-9)
    assert_allclose(
        model.contrast(narrow, "b")["estimate"], expected.contrast(rows, "b")["estimate"], atol=1e-9
    )
    with closing(sqlite3.connect(":memory:")) as database:
        narrow.to_sql("loans", database)
        assert_allclose(np.ravel(database.execute(model.to_sql("loans", "sqlite")).fetchall()), p, atol=1e-9)
