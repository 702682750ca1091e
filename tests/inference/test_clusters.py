"""Which distribution a clustered or weighted test is read against, and when there is none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastlogit as fl
from fastlogit.inference import support


def noise(clusters, size=60, levels=3):
    random, rows = np.random.default_rng(0), clusters * size
    X = {"x": random.normal(size=rows), "g": np.array(list("abcdefghijkl"))[np.arange(rows) % levels]}
    return X | {"site": np.arange(rows) // size}, random.random(rows) < 0.4


@pytest.mark.parametrize("clusters", [5, 20, 400])
def test_t_and_hotellings_f_on_one_less_than_the_clusters(clusters):
    X, y = noise(clusters, 240)
    model = fl.fit(X, y, cluster="site")
    for table, name in ((model.coefficients(0.9), "coef"), (model.marginal_effects(X, level=0.9), "effect")):
        law = stats.t(clusters - 1)
        assert_allclose(table["p_value"], 2 * law.sf(abs(table[name] / table["se"])))
        assert_allclose(table["ci_high"], table[name] + law.ppf(0.95) * table["se"])
        assert (table["df"] == clusters - 1).all()
    tests = model.term_tests()
    q = tests["df"]
    f = tests["statistic"] * (clusters - q) / (q * (clusters - 1))
    assert q.tolist() == [1, 2]
    assert_allclose(tests["p_value"], stats.f.sf(f, q, clusters - q))
    assert " t " in model.summary() and " z " not in model.summary()


def test_a_term_wider_than_the_clusters_has_no_joint_test():
    tests = fl.fit(*noise(10, levels=12), cluster="site").term_tests()
    assert np.isnan(tests["p_value"]).tolist() == [False, True] and "too many" in tests["note"][1]


@pytest.mark.parametrize(("treated", "has_error", "has_test"), [(1, 0, 0), (2, 1, 0), (6, 1, 1), (20, 1, 1)])
def test_a_column_that_few_clusters_carry(treated, has_error, has_test, tmp_path):
    X, y = noise(40)
    fl.fit(X | {"treated": X["site"] < treated}, y, cluster="site").save(tmp_path / "model.json")
    table = fl.load(tmp_path / "model.json").coefficients()
    assert np.isfinite([table["se"][-1], table["p_value"][-1]]).tolist() == [has_error, has_test]
    assert table["df"][1] == 39 and (table["df"][-1] == 39) == (treated == 20)
    assert has_test or "clusters" in table["note"][-1]


@pytest.mark.parametrize("others", [[], ["x"]])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_clusters_own_effects_have_no_error(others, classes, intercept):
    X, y = noise(8)
    y = y + (classes == 3) * (np.arange(len(y)) % 2)
    options = {"features": ["site", *others], "categorical": ["site"], "fit_intercept": intercept}
    model = fl.fit(X, y, cluster="site", **options)
    for table in (model.coefficients(), model.term_tests(), model.marginal_effects(X)):
        assert_array_equal(np.isfinite(table["p_value"]), table["term"] == "x")
        assert all("no variation" in note for note in table["note"][table["term"] != "x"])
        assert "se" not in table.columns or np.isnan(table["se"][table["term"] != "x"]).all()
    assert "no variation between the clusters" in model.summary()


def test_clusters_that_are_copies_of_each_other_give_no_error():
    X, y = noise(1)
    model = fl.fit(np.tile(X["x"], 10), np.tile(y, 10), cluster=np.arange(600) // 60)
    assert np.isnan(model.coefficients()["se"]).all()


def test_clustered_results_do_not_depend_on_the_kind_of_weight():
    X, y = noise(12)
    options = {"cluster": "site", "sample_weight": 1 + np.arange(len(y)) % 7}
    first, *others = (fl.fit(X, y, weight_kind=k, **options) for k in ("auto", "counts", "sampling"))
    assert np.isfinite(first.coefficients()["p_value"]).all()
    for other in others:
        assert_allclose(other.coefficients()["p_value"], first.coefficients()["p_value"], equal_nan=False)


def test_even_sampling_weights_keep_the_normal_tests_and_a_few_huge_ones_get_none():
    X, y = noise(10)
    weight = 0.5 + np.arange(600) % 4
    table = fl.fit(X["x"], y, sample_weight=weight).coefficients()
    assert_allclose(table["p_value"], 2 * stats.norm.sf(abs(table["coef"] / table["se"])))
    weight[:3] = 3000
    table = fl.fit(X["x"], y, sample_weight=weight).coefficients()
    assert np.isnan(table["p_value"]).all() and all("rows" in note for note in table["note"])


def test_the_estimate_for_wide_models_is_near_the_exact_one_or_more_cautious(monkeypatch):
    monkeypatch.setattr("fastlogit.fitting.fitter.large_category", lambda *_: None)
    random = np.random.default_rng(0)
    X, y = {"g": np.arange(12_000) % 300}, random.random(12_000) < 0.5
    options = {"categorical": ["g"], "sample_weight": random.lognormal(0, 1, 12_000)}
    exact = fl.fit(X, y, **options).supported_df
    monkeypatch.setattr(support, "_DEAR", 0)
    ratio = fl.fit(X, y, **options).supported_df / exact
    assert 0.4 < np.median(ratio) < 1 and ratio.max() < 1.3


def test_batches_give_the_tests_of_the_whole():
    X, y = noise(12)
    X |= {"y": y, "w": np.random.default_rng(1).lognormal(0, 1.5, len(y))}
    for options in ({"cluster": "site"}, {"features": ["x", "g"]}):
        whole, parts = (
            fl.fit(data, "y", sample_weight="w", **options)
            for data in (X, lambda: ({k: v[i : i + 250] for k, v in X.items()} for i in (0, 250, 500)))
        )
        assert_allclose(parts.supported_df, whole.supported_df, rtol=1e-8)
