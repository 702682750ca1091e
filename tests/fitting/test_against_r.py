"""Each of R's answers, from an array and from each kind of frame."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastlogit as fl
from tests.r_reference import answers, dummy_coded, rows

FRAMES = {
    "pandas": lambda frame: frame,
    "pandas nullable": lambda frame: frame.convert_dtypes(),
    "pandas Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
}
BINARY = ["default_balance", "default_full", "birthwt", "menarche"]


class Case:
    def __init__(self, name, form):
        self.r, self.frame, self.named = answers(name), rows(name), form != "array"
        self.labels, weights = self.frame[self.r["target"]].to_numpy(), self.r["weights"]
        self.options = {"pos_label": self.r["positive"]}
        if self.named:
            self.X, self.y = FRAMES[form](self.frame), self.r["target"]
            self.options |= {"features": self.r["features"], "categorical": self.r["categorical"]}
        else:
            self.X, self.y = dummy_coded(name)
        self.weights = weights and self.column(weights)

    def column(self, name):
        return name if self.named else self.frame[name].to_numpy()

    def fit(self, **options):
        return fl.fit(self.X, self.y, sample_weight=self.weights, **self.options, **options)


@pytest.fixture(params=["array", *FRAMES])
def form(request):
    return request.param


def assert_same(actual, by_term, rtol=1e-8):
    assert_allclose(actual, list(by_term.values()), rtol=rtol)


def assert_likelihoods(model, r):
    for name in ("log_likelihood", "null_log_likelihood", "aic"):
        assert getattr(model, name) == pytest.approx(r[name], rel=1e-10)


@pytest.mark.parametrize("name", BINARY)
def test_binary_fit_and_its_scores(name, form):
    case = Case(name, form)
    model, r = case.fit(), case.r
    assert_same(model.coefficients()["coef"], r["coef"])
    assert_same(model.coefficients()["se"], r["se"])
    assert_likelihoods(model, r)
    assert not case.named or model.terms == list(r["coef"])

    y, p, options = case.labels, model.probability(case.X), {"pos_label": r["positive"]}
    if r["weights"]:
        people = np.concatenate([case.frame.reached, case.frame.total - case.frame.reached])
        y, p = np.repeat(np.repeat([1, 0], len(p)), people), np.repeat(np.tile(p, 2), people)
    for metric in ("auroc", "ks", "average_precision", "brier"):
        assert getattr(fl, metric)(y, p, **options) == pytest.approx(r[metric], rel=1e-8)
    interval = fl.auroc_interval(y, p, **options)
    assert_allclose([interval.low, interval.high], r["auroc_delong_ci95"], rtol=1e-8)
    assert len(np.unique(p)) == r["distinct_scores"]


@pytest.mark.parametrize("name", ["default_balance", "default_full"])
def test_thresholds(name, form):
    case = Case(name, form)
    model, actual = case.fit(), case.labels == "Yes"
    best = fl.best_threshold(actual, model.probability(case.X))
    assert best.threshold == pytest.approx(case.r["youden"]["threshold"], rel=1e-8)
    for threshold, counts in [*case.r["confusion"].items(), (best.threshold, case.r["youden"])]:
        called = model.with_threshold(float(threshold)).predict(case.X) == "Yes"
        assert np.bincount(2 * actual + called).tolist() == [counts[key] for key in ("tn", "fp", "fn", "tp")]


def test_paired_delong(form):
    full, small = Case("default_full", form), Case("default_balance", form)
    test = fl.compare_auroc(
        full.labels, *(case.fit().log_odds(case.X) for case in (full, small)), pos_label="Yes"
    )
    r = full.r["delong_paired"]
    expected = [r["difference"], r["z"], r["p_value"], *r["ci95"]]
    assert_allclose([test.difference, test.z, test.p_value, test.low, test.high], expected, rtol=1e-8)


@pytest.mark.parametrize("name", ["default_full", "birthwt"])
def test_robust_errors_profile_intervals_and_marginal_effects(name, form):
    case = Case(name, form)
    model, r = case.fit(), case.r
    assert_same(case.fit(covariance="robust").coefficients()["se"], r["se_hc0"])
    profile = model.profile_intervals(case.X, case.y)
    assert_same(np.column_stack([profile["ci_low"], profile["ci_high"]]), r["profile_ci95"], 1e-7)
    effects = model.marginal_effects(case.X)
    # In an array, a level is a number like any other, and so gets a slope.
    comparable = [case.named or "[" not in term for term in r["average_marginal_effects"]["se"]]
    for column, expected in r["average_marginal_effects"].items():
        assert_allclose(effects[column][comparable], np.array([*expected.values()])[comparable], rtol=1e-8)


def test_clustered_errors(form):
    case = Case("birthwt", form)
    model, r = case.fit(cluster=case.column("age")), case.r["cluster_robust"]
    assert model.n_clusters == r["clusters"]
    assert_same(model.coefficients()["se"], r["se_g_adjusted"])


@pytest.mark.parametrize("r", answers("birthwt")["penalised"], ids=lambda r: f"{r['l1_ratio']}-{r['lambda']}")
def test_glmnet(r, form):
    model = Case("birthwt", form).fit(alpha=189 * r["lambda"], l1_ratio=r["l1_ratio"])
    assert_same(model.coefficients()["coef"], r["coef"], 1e-7)  # so zeros are exact
    penalty = r["l1_ratio"] * abs(model.coef).sum() + (1 - r["l1_ratio"]) / 2 * (model.coef**2).sum()
    assert -model.log_likelihood / 189 + r["lambda"] * penalty == pytest.approx(r["objective"], rel=1e-10)


def test_multinomial(form):
    case = Case("beps", form)
    model, r = case.fit(), case.r
    table, classes = model.coefficients(), r["classes"]
    assert model.classes.tolist() == classes
    assert not model.coef[0].any() and model.intercept[0] == 0
    assert set(table["class"]) == set(r["coef"])
    for label in r["coef"]:
        assert_same(table["coef"][table["class"] == label], r["coef"][label])
        assert_same(table["se"][table["class"] == label], r["se"][label])
    assert_likelihoods(model, r)
    p = model.probability(case.X)
    for average, key in [("ovr", "auroc"), ("ovo", "auroc_hand_till")]:
        assert fl.auroc(case.labels, p, classes=classes, average=average) == pytest.approx(r[key], rel=1e-8)
    assert_same(fl.auroc(case.labels, p, classes=classes, average=None), r["auroc_per_class"])
    counts = fl.confusion_matrix(case.labels, model.predict(case.X), classes=classes).counts
    assert counts.tolist() == [list(row.values()) for row in r["confusion_argmax"].values()]
