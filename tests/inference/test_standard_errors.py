import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastlogit as fl
from tests.fitting.oracles import information, problem, sandwich, stacked

ROWS = np.arange(300)
ONES, COUNTS, SAMPLING, CLUSTERS = np.ones(300), 1.0 + ROWS % 3, 0.5 + ROWS % 7 / 3, ROWS * 7 % 41


@pytest.fixture(params=[2, 3], ids=["binary", "multinomial"])
def data(request):
    return problem(classes=request.param)


def assert_covariance(model, kind, expected):
    assert model.covariance_kind == kind
    assert_allclose(model.covariance, expected, rtol=1e-7, atol=1e-12)


def test_counts_get_classical_errors(data):
    model = fl.fit(*data, sample_weight=COUNTS, weight_kind="counts")
    assert_covariance(model, "classical", np.linalg.inv(information(stacked(model), data[0], COUNTS)))


def test_robust(data):
    model = fl.fit(*data, covariance="robust")
    assert_covariance(model, "robust", sandwich(stacked(model), *data, ONES, ROWS))


@pytest.mark.parametrize("scale", [1, 1e-6, 1e6 + 0.1])
def test_sampling_weights_get_robust_errors_whatever_their_scale(data, scale):
    model = fl.fit(*data, sample_weight=SAMPLING * scale)
    assert_covariance(model, "robust", sandwich(stacked(model), *data, SAMPLING, ROWS))
    assert (model.weight_kind, model.n_observations) == ("sampling", 300)


def test_weight_kind_overrides_the_look_of_the_weights(data):
    model = fl.fit(*data, sample_weight=COUNTS, weight_kind="sampling")
    assert_covariance(model, "robust", sandwich(stacked(model), *data, COUNTS, ROWS))
    model = fl.fit(*data, sample_weight=SAMPLING, weight_kind="counts")
    assert_covariance(model, "classical", np.linalg.inv(information(stacked(model), data[0], SAMPLING)))


def test_class_weights_get_robust_errors(data):
    X, y = data
    model, weight = fl.fit(X, y, class_weight={1: 4}), np.where(y == 1, 4.0, 1.0)
    assert_allclose(stacked(model), stacked(fl.fit(X, y, sample_weight=weight)), rtol=1e-8)
    assert_covariance(model, "robust", sandwich(stacked(model), X, y, weight, ROWS))


@pytest.mark.parametrize("weight", [ONES, COUNTS, SAMPLING], ids=["plain", "counts", "sampling"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_clustered(data, weight, form):
    X, y = data
    model = fl.fit(form(X), y, sample_weight=weight, cluster=[f"clinic {number}" for number in CLUSTERS])
    assert_covariance(model, "clustered", sandwich(stacked(model), X, y, weight, CLUSTERS) * 41 / 40)


def test_a_cluster_without_weight_is_not_counted(data):
    X, y = data
    kept = CLUSTERS > 4
    model = fl.fit(X, y, sample_weight=kept, cluster=CLUSTERS)
    assert_covariance(model, "clustered", fl.fit(X[kept], y[kept], cluster=CLUSTERS[kept]).covariance)


def test_a_penalised_fit_has_errors_only_on_request():
    X, y = problem()
    assert np.isnan(fl.fit(X, y, alpha=5).coefficients()["se"]).all()
    model = fl.fit(X, y, alpha=5, covariance="classical")
    expected = np.linalg.inv(information(stacked(model), X) + np.diag([0, 5, 5, 5, 5]))
    assert_covariance(model, "classical", expected)


@pytest.mark.parametrize("covariance", ["classical", "robust"])
def test_an_aliased_column_has_no_error_and_changes_no_other(data, covariance):
    X, y = data
    with pytest.warns(fl.FastlogitWarning, match="'x4'") as caught:
        model = fl.fit(np.column_stack([X, 1 + X[:, 0] - X[:, 1]]), y, covariance=covariance)
    assert caught[0].filename == __file__
    table, without = model.coefficients(), fl.fit(X, y, covariance=covariance)
    aliased = table["term"] == "x4"
    assert np.isnan(table["se"][aliased]).all() and not table["coef"][aliased].any()
    assert_allclose(table["se"][~aliased], without.coefficients()["se"], rtol=1e-7)
    assert model.aic == pytest.approx(without.aic)


@pytest.mark.parametrize("options", [{}, {"covariance": "robust"}, {"cluster": CLUSTERS}])
def test_bounds_that_do_not_bind_change_no_error(data, options):
    bounded, free = fl.fit(*data, bounds=(-9, 9), **options), fl.fit(*data, **options)
    assert_covariance(bounded, free.covariance_kind, free.covariance)
    assert "note" not in bounded.coefficients().columns


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_term_at_its_bound_is_marked_and_the_others_take_it_as_known(form):
    X, y = problem()
    model = fl.fit(form(X), y, bounds={3: (2, None)})
    table, known = model.coefficients(), fl.fit(X[:, :3], y, offset=2 * X[:, 3]).coefficients()
    assert_allclose(table["se"], [*known["se"], np.nan], rtol=1e-7)
    assert table["note"].tolist() == [""] * 4 + ["at its bound"]
    assert "At its bound" in model.summary()
    for other in (model.term_tests(), model.marginal_effects(X)):
        assert np.isnan(other["p_value"]).tolist() == [False] * 3 + [True]


def test_every_term_may_be_at_a_bound_and_bounded_columns_may_be_collinear():
    X, y = problem()
    assert np.isnan(fl.fit(X, y, bounds=(5, 6), fit_intercept=False).coefficients()["se"]).all()
    assert "collinear" in fl.fit(X[:, [0, 0]], y, bounds=(-9, 9)).covariance_note


def test_too_large_a_covariance_is_left_out_and_the_summary_says_why():
    X = sparse.vstack([sparse.eye_array(6000)] * 3)
    model = fl.fit(X, np.repeat([0, 1, 1], 6000), fit_intercept=False)
    assert_allclose(model.coef, np.log(2), rtol=1e-7)
    assert model.covariance is None and "too large" in model.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariance": "HC3"}, "covariance must be one of"),
        ({"covariance": "classical", "cluster": CLUSTERS}, "clustered errors"),
        ({"cluster": ONES}, "1 groups"),
        ({"covariance": "robust", "alpha": 1, "l1_ratio": 1}, "L1"),
        ({"covariance": "robust", "sample_weight": COUNTS}, "weight_kind="),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit(*problem(), **options)


@pytest.mark.parametrize("clustered", [False, True])
def test_a_few_heavy_rows_are_noticed_among_many_wide_ones(clustered):
    """Leverage is first looked for in a few random directions."""
    random = np.random.default_rng(0)
    X, y, weight = random.normal(size=(120_000, 33)), random.random(120_000) < 0.5, np.full(120_000, 0.5)
    options = {"sample_weight": weight} | ({"cluster": np.arange(len(y)) // 2} if clustered else {})
    assert fl.fit(X, y, **options).supported_df is None
    weight[:3] = 1000
    assert fl.fit(X, y, **options).supported_df.min() < 10
