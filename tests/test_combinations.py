"""Seeded mixes of sources, terms and options give the right fit, and a model whose every method works.

The oracle builds the design in NumPy and checks the conditions for an optimum, and the covariance. Terms that
are learned from the rows are compared with the fit to a pandas frame.
"""

import contextlib
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import fastlogit as fl

pytestmark = pytest.mark.filterwarnings("ignore::fastlogit.FastlogitWarning")

SOURCES = ["pandas", "polars", "arrow", "csv", "parquet", "dask"]
FIXED_TERMS = ["a + b + g", "a * g + b", "a * b + log(c) + g", "a + I(b**2) + g * h"]
LEARNED_TERMS = [
    "spline(b, df=3) + a + g",
    "spline(b, df=2) * h + a",
    "a + bins(b) + g",
    "a + woe(b) + woe(g)",
]
SPECIAL, LEVELS = -999.0, 130
QUICK_SEEDS, ALL_SEEDS = 18, 150


class Mix(NamedTuple):
    source: str
    terms: str
    classes: int
    gaps: str | None
    large: bool
    options: dict

    @property
    def formula(self):
        return f"y ~ {self.terms}" + " + site" * self.large


def draw_mix(seed):
    random = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    terms = one_of(*FIXED_TERMS, *LEARNED_TERMS)
    classes = 2 if "woe" in terms else one_of(2, 2, 3)
    options = one_of(
        {}, {}, {}, {"alpha": 2.0}, {"alpha": 2.0, "l1_ratio": one_of(0.5, 1.0)}, {"firth": True}
    )
    if classes > 2:
        options.pop("firth", None)
    if "firth" not in options:
        options |= one_of({}, {}, {}, {"bounds": {"a": (-0.1, one_of(0.1, 5.0))}})
    options |= one_of(
        {},
        {"sample_weight": "count", "weight_kind": "counts"},
        {"sample_weight": "share", "weight_kind": "sampling"},
    )
    if classes == 2:
        options |= one_of({}, {}, {"offset": "shift"})
    if not options.keys() & {"alpha", "firth"}:
        options |= one_of({}, {"cluster": "family"})
    gaps = one_of(None, None, "drop", "indicator", "special")
    options |= {"special": {"b": [SPECIAL]}} if gaps == "special" else {"missing": gaps or "error"}
    return Mix(SOURCES[seed % len(SOURCES)], terms, classes, gaps, one_of(False, False, True), options)


def draw_rows(mix, seed):
    random, n = np.random.default_rng(seed), 2600 if mix.large else 700
    rows = pd.DataFrame(
        {
            "a": random.normal(size=n),
            "b": random.normal(0.5, 1, n),
            "c": random.lognormal(size=n),
            "g": random.choice(["p", "q", "r"], n),
            "h": random.choice(["u", "v"], n),
            "site": [f"s{i % LEVELS:03}" for i in range(n)],
            "count": random.integers(1, 4, n),
            "share": random.uniform(0.5, 2, n),
            "shift": random.normal(0, 0.3, n),
            "family": random.integers(0, n // 4, n),
        }
    )
    signal = 0.5 * rows.a - 0.6 * rows.b + 0.6 * (rows.g == "q") + 0.1
    y = (np.outer(signal, [0, 1, -0.5][: mix.classes]) + random.gumbel(size=(n, mix.classes))).argmax(axis=1)
    whole = LEVELS * mix.classes * mix.large  # complete rows that give each site every class
    y[:whole] = np.arange(whole) // LEVELS
    if mix.gaps:
        rows.loc[whole + random.choice(n - whole, 60), "b"] = SPECIAL if mix.gaps == "special" else np.nan
    return rows.assign(y=y)


def as_source(rows, source, folder):
    if source == "csv":
        rows.to_csv(folder / "rows.csv", index=False)
        return folder / "rows.csv"
    if source == "parquet":
        rows[:300].to_parquet(folder / "0.parquet", index=False)
        rows[300:].to_parquet(folder / "1.parquet", index=False)
        return str(folder / "*.parquet")
    if source == "dask":
        return dd.from_pandas(rows, npartitions=2)
    return {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.table}[source](rows)


def design(terms, rows, weight):
    """A column for each name in `terms`."""
    gap = (rows.b.isna() | (rows.b == SPECIAL)).to_numpy()
    b = np.where(gap, np.average(rows.b[~gap], weights=weight[~gap]), rows.b)
    columns = {terms[0]: np.ones(len(rows)), "a": rows.a, "b": b, "I(b**2)": b**2, "log(c)": np.log(rows.c)}
    columns |= {"b[(missing)]": gap, "b[-999]": gap}
    for name in ["g", "h", "site"]:
        values = rows[name].to_numpy(str)
        columns |= {f"{name}[{level}]": values == level for level in np.unique(values)}
    return np.column_stack([np.prod([columns[part] for part in term.split(":")], axis=0) for term in terms])


def check_against_numpy(model, mix, rows):
    options = mix.options
    weight = (
        rows[options["sample_weight"]].to_numpy(float) if "sample_weight" in options else np.ones(len(rows))
    )
    X = design(model.terms, rows, weight)
    coef = np.column_stack([np.atleast_1d(model.intercept), np.atleast_2d(model.coef)])
    scores = X @ coef.T + (rows[["shift"]].to_numpy() if "offset" in options else 0)
    odds = np.exp(np.column_stack([0 * weight, scores]) if mix.classes == 2 else scores)
    p = odds / odds.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.probability(rows), p[:, 1] if mix.classes == 2 else p, atol=1e-9)

    # The classes whose coefficients are estimated: a penalty on three leaves no baseline.
    own = slice(0 if mix.classes > 2 and "alpha" in options else 1, None)
    coef = coef if mix.classes == 2 else coef[own]
    residual = (p - np.eye(mix.classes)[rows.y])[:, own] * weight[:, None]
    p = p[:, own]
    hessian = np.block(
        [
            [(X.T * weight * p[:, j] * ((j == k) - p[:, k])) @ X for k in range(len(coef))]
            for j in range(len(coef))
        ]
    )
    if options.get("firth"):
        leverage = weight * p[:, 0] * (1 - p[:, 0]) * np.sum(X @ np.linalg.inv(hessian) * X, axis=1)
        residual = residual + leverage[:, None] * (p - 0.5)
    alpha = options.get("alpha", 0) * (np.arange(X.shape[1]) > 0)
    l1 = alpha * options.get("l1_ratio", 0)
    moved = coef - (residual.T @ X + (alpha - l1) * coef) / 100
    moved = np.sign(moved) * np.maximum(np.abs(moved) - l1 / 100, 0)
    if "bounds" in options:
        a = list(model.terms).index("a")
        moved[:, a] = np.clip(moved[:, a], *options["bounds"]["a"])
    np.testing.assert_allclose(moved, coef, atol=1e-6, err_msg="a proximal step leaves the optimum")

    if not options.keys() & {"alpha", "firth", "bounds"}:
        se = np.sqrt(np.diag(covariance(hessian, residual, X, rows, options)))
        np.testing.assert_allclose(
            model.coefficients()["se"], se, rtol=1e-2 if "weight_kind" in options else 1e-4
        )


def covariance(hessian, residual, X, rows, options):
    bread = np.linalg.inv(hessian)
    scores = (residual[:, :, None] * X[:, None, :]).reshape(len(X), -1)
    if "cluster" in options:
        scores = pd.DataFrame(scores).groupby(rows.family.to_numpy()).sum().to_numpy()
        return bread @ scores.T @ scores @ bread * len(scores) / (len(scores) - 1)
    return bread @ scores.T @ scores @ bread if options.get("weight_kind") == "sampling" else bread


def check_methods(model, mix, rows):
    """Each works. Only a model with no errors, or with a term at a bound, may refuse."""
    some, axes = rows[-40:], Figure().subplots
    data = {name: mix.options[name] for name in ["sample_weight", "offset"] if name in mix.options}
    assert "a" in str(model.summary())
    assert len(model.importance()["term"])
    assert np.isfinite(model.diagnostics(rows, "y", **data)["deviance"]).all()
    assert fl.plot.effect(model, "b", ax=axes()).has_data()

    def mean(a):
        return np.atleast_1d(model.probability(some.assign(a=a)).mean(axis=0))

    effects = model.marginal_effects(some)
    slope = (mean(some.a + 1e-5) - mean(some.a - 1e-5)) / 2e-5
    np.testing.assert_allclose(effects["effect"][effects["term"] == "a"], slope, atol=1e-6)
    np.testing.assert_allclose(model.contrast(some, "a", [0, 1])["estimate"], mean(1) - mean(0), atol=1e-9)
    may_refuse = mix.options.keys() & {"alpha", "bounds"}
    with contextlib.suppress(fl.InputError) if may_refuse else contextlib.nullcontext():
        interval = model.probability_interval(some)
        np.testing.assert_allclose(interval["probability"], model.probability(some).T.ravel(), atol=1e-9)
        assert not (interval["low"] > interval["high"]).any()
        assert not (model.term_tests()["p_value"] > 1).any()
        assert not (model.vif()["vif"] < 1 - 1e-6).any()
        assert mix.large or fl.plot.odds_ratios(model, ax=axes()).has_data()


@pytest.mark.parametrize(
    "seed",
    [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= QUICK_SEEDS)) for seed in range(ALL_SEEDS)],
)
def test_a_mix_of_features(seed, tmp_path):
    mix = draw_mix(seed)
    print(mix)
    rows = draw_rows(mix, seed)
    model = fl.fit(as_source(rows, mix.source, tmp_path), mix.formula, **mix.options)
    is_binned = "bins(b)" in mix.terms or "woe(b)" in mix.terms  # its gaps then get a bin
    kept = rows.dropna() if mix.gaps == "drop" and not is_binned else rows
    if mix.terms in FIXED_TERMS:
        check_against_numpy(model, mix, kept)
    else:
        in_memory = fl.fit(rows[::-1], mix.formula, **mix.options)
        assert list(model.terms) == list(in_memory.terms)
        np.testing.assert_allclose(model.probability(kept), in_memory.probability(kept), atol=1e-5)

    model.save(tmp_path / "model.json")
    loaded = fl.load(tmp_path / "model.json")
    assert str(loaded.summary()) == str(model.summary())
    scored = loaded.probability(as_source(kept, mix.source, tmp_path))
    scored = scored.compute() if mix.source == "dask" else scored
    np.testing.assert_allclose(scored, model.probability(kept), atol=1e-12)
    one_row = loaded.probability(kept.iloc[-1].to_dict())
    np.testing.assert_allclose(np.ravel(one_row), np.ravel(np.asarray(scored)[-1]), atol=1e-9)
    check_methods(loaded, mix, kept)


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
    rows = draw_rows(Mix("pandas", terms, 2, "indicator", False, {}), 0).round(1)[["y", "b", "g", "h"]]
    counted = rows.value_counts(dropna=False).reset_index()
    whole = fl.fit(rows, f"y ~ {terms}", missing="indicator")
    model = fl.fit(counted, f"y ~ {terms}", missing="indicator", sample_weight="count", weight_kind=kind)
    np.testing.assert_allclose(model.coef, whole.coef, atol=1e-6)


def plain_rows(classes=2, large=False):
    return draw_rows(Mix("pandas", "", classes, None, large, {}), 0)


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


@pytest.mark.parametrize("scale", ["difference", "ratio", "odds_ratio"])
@pytest.mark.parametrize(
    ("classes", "terms"), [(2, "spline(a) + site"), (3, "a + site"), (2, "site + a - 1")]
)
def test_the_contrasts_of_all_levels_are_those_of_a_few_by_name(classes, terms, scale):
    rows = plain_rows(classes, large=True)
    model = fl.fit(rows, f"y ~ {terms}", sample_weight="share")
    options = {"scale": scale, "sample_weight": "share"}
    few = model.contrast(rows[:200], "site", ["s000", "s001", "s129"], **options).to_pandas()
    every = model.contrast(rows[:200], "site", **options).to_pandas()
    pd.testing.assert_frame_equal(
        every[every.contrast.isin(few.contrast)].reset_index(drop=True), few, rtol=1e-8
    )
