import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

import fastlogit as fl
from fastlogit.many.scan_general import GeneralScan

pytestmark = pytest.mark.filterwarnings("ignore::fastlogit.FastlogitWarning")


def plain(seed=0, rows=700, columns=9):
    rng = np.random.default_rng(seed)
    G, Z = rng.binomial(2, 0.3, (rows, columns)).astype(np.int8), rng.normal(size=(rows, 3))
    return G, (rng.random(rows) < special.expit(Z[:, 0] + 0.6 * G[:, 0] - 1)).astype(int), Z


def awkward(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(90, 600))
    Z = rng.normal(size=(rows, seed % 4)) * 100 + 1000
    y = (rng.random(rows) < rng.uniform(0.15, 0.5)).astype(int)
    x, few = rng.normal(size=rows), rng.random(rows) < 0.08
    columns = [
        *(
            x,
            x + 2 * y,
            x * 1e-7,
            x + 1e7,
            np.exp(3 * x),
            few,
            few * y,
            2 - few * (1 - y),
            y + 0.1 * np.tanh(x),
        ),
        *(np.full(rows, 3.0), np.zeros(rows), np.full(rows, np.nan), np.where(y, np.nan, x)),
        *(np.where(few, np.nan, x + y), np.where(x > 1, np.nan, few * y), np.r_[1e6, x[1:]]),
        *(Z.sum(axis=1), Z.sum(axis=1) + 1e-3 * x, Z.sum(axis=1) + 50 * y),
    ]
    return np.array(columns, float).T, y, Z


def one_fit(g, y, Z, **options):
    """The status, the last row of the coefficients and the likelihood ratio."""
    used = ~np.isnan(g)
    if len(set(y[used])) < 2:
        return "one class", None, None
    options = {name: v[used] if isinstance(v, np.ndarray) else v for name, v in options.items()}
    X = np.c_[Z, g][used]
    try:
        model = fl.fit(X, y[used], **options)
    except fl.SeparationError:
        model = fl.fit(X, y[used], **options | {"firth": True})
    if model.terms[-1] in model.aliased:
        return "collinear", None, None
    null = fl.fit(Z[used], y[used], **options).log_likelihood if Z.size else model.null_log_likelihood
    row = {name: values[-1] for name, values in model.coefficients().to_dict().items()}
    return "firth" if model.method == "Firth" else "ok", row, max(2 * (model.log_likelihood - null), 0)


def check_against_loop(G, y, Z, test, **options):
    table = fl.scan(G, y, Z, test, **options)
    for j, g in enumerate(G.T.astype(float)):
        status, row, ratio = one_fit(g, y, Z, **options)
        assert table["status"][j] == status, j
        if row is None:
            assert np.isnan([table[name][j] for name in ("coef", "se", "z", "p_value", "p_adjusted")]).all()
            continue
        assert abs(table["coef"][j] - row["coef"]) <= 1e-6 * row["se"], j
        assert table["se"][j] == pytest.approx(row["se"], rel=1e-6), j
        if test == "lr":
            assert table["z"][j] ** 2 == pytest.approx(ratio, abs=1e-5), j
    return table


@pytest.mark.parametrize("seed", range(8))
def test_awkward_columns_match_a_loop_over_fit(seed):
    G, y, Z = awkward(seed)
    table = check_against_loop(G, y, Z, "lr" if seed < 4 else "wald")
    assert_array_equal(table["n"], (~np.isnan(G)).sum(axis=0))


@pytest.mark.parametrize(
    "options",
    [
        {"sample_weight": np.arange(700) % 4, "weight_kind": "counts", "offset": np.arange(700) / 900},
        {"sample_weight": np.arange(700) % 4 + 0.5},
        {"cluster": np.arange(700) % 60},
        {"class_weight": "balanced"},
        {"class_weight": {0: 1, 1: 3}},
        {"covariance": "robust"},
        {"fit_intercept": False},
        {"firth": True},
    ],
)
def test_options_of_fit(options):
    G, y, Z = plain(columns=3)
    G = np.where(np.arange(2100).reshape(700, 3) % 30 == 1, np.nan, G)
    table = check_against_loop(G, y, Z, "wald", **options)
    assert table["p_value"][0] == pytest.approx(one_fit(G[:, 0], y, Z, **options)[1]["p_value"], rel=1e-4)


@pytest.mark.parametrize("test", ["wald", "lr", "score"])
def test_usual_columns_need_no_general_solver(test, monkeypatch):
    monkeypatch.delattr(GeneralScan, "settle")
    G, y, Z = plain()
    G = np.c_[G, np.where(G[:, 1] == 2, np.nan, G[:, 0]), (G[:, 1] == 2) * y, np.ones(700)]
    assert fl.scan(G, y, Z, test)["status"].tolist() == ["ok"] * 10 + ["firth", "collinear"]


def test_score_statistic_is_raos():
    G, y, Z = plain()
    G = np.c_[G, np.where(G[:, 1] == 2, np.nan, G[:, 2])]
    for g, z in zip(G.T, fl.scan(G, y, Z, "score")["z"], strict=True):
        used = ~np.isnan(g)
        p, X = fl.fit(Z[used], y[used]).probability(Z[used]), np.c_[np.ones(700), Z, g][used]
        variance = np.linalg.inv(X.T * (p * (1 - p)) @ X)[-1, -1]
        assert z == pytest.approx(g[used] @ (y[used] - p) * variance**0.5, abs=1e-6)


@pytest.mark.parametrize("test", ["wald", "score"])
def test_every_form_of_the_columns_gives_one_answer(test, tmp_path):
    G, y, Z = plain(columns=140)
    np.save(tmp_path / "G.npy", G)
    frame, expected = pd.DataFrame(G).add_prefix("x"), fl.scan(G.astype(float), y, Z, test)
    frame.to_csv(tmp_path / "G.csv", index=False)
    for form in (
        *(G, np.asfortranarray(G, "f4"), G.astype("f2"), G.tolist(), np.load(tmp_path / "G.npy", "r")),
        *(sparse.csr_array(G), sparse.csc_matrix(G), frame.astype(pd.SparseDtype("i1", 0))),
        *(frame, frame.astype("Int8"), pl.from_numpy(G, list(frame.columns))),
    ):
        table = fl.scan(form, y, Z, test)
        assert_array_equal(table["column"], expected["column"])
        assert_allclose(table["p_value"], expected["p_value"], rtol=1e-7)


def test_names_formulas_marks_and_dropped_rows(tmp_path):
    G, y, Z = plain(columns=2)
    frame = pd.DataFrame(
        {"a": G[:, 0], "b": G[:, 1], "age": Z[:, 0], "site": np.where(Z[:, 1] > 0, "n", "s")}
    )
    frame = frame.assign(y=np.where(y, "ill", "well"), w=1 + np.arange(700) % 2)
    frame.loc[::9, "age"], frame.loc[::7, "b"] = np.nan, -9
    frame.to_csv(tmp_path / "all.csv", index=False)
    options = {
        "pos_label": "ill",
        "missing": "drop",
        "na": "-9",
        "sample_weight": "w",
        "weight_kind": "counts",
    }
    models = [fl.fit(frame, "y", features=["age", "site", name], **options) for name in "ab"]
    for arguments in (
        (frame, "y", ["age", "site"]),
        (frame, "y ~ age + site"),
        (tmp_path / "all.csv", "y", ["age", "site"]),
        (tmp_path / "all.csv", "y ~ age + site"),
        (frame[["a", "b", "y"]], "y", frame[["age", "site", "w"]]),
        (frame[["a", "b"]].to_numpy(), "y ~ age + site", frame),
    ):
        table = fl.scan(*arguments, **options)
        assert_allclose(table["coef"], [model.coef[-1] for model in models], rtol=1e-6)
        assert table["n"].tolist() == [model.n_rows for model in models]
    alone = fl.scan(frame, "y", features=["a"], pos_label="ill")
    assert_allclose(alone["coef"], fl.fit(frame, "y", features=["a"], pos_label="ill").coef)


def test_adjusted_p_values_and_the_warning():
    G, y, Z = plain()
    with pytest.warns(fl.FastlogitWarning, match=r"1 of 10 fits failed.*collinear \('x9'\)"):
        table = fl.scan(np.c_[G, np.ones(700)], y, Z)
    assert_allclose(table["p_adjusted"][:9], stats.false_discovery_control(table["p_value"][:9]))


def test_refusals():
    G, y, Z = plain()
    for message, arguments, options in [
        ("takes no 'alpha'", (G, y), {"alpha": 1}),
        ("two classes", (G, G[:, 0]), {}),
        ("699 rows", (G[1:], y), {}),
        ("'x9' of G has an infinite", (np.c_[G, np.r_[np.inf, y[1:]]], y, Z, "score"), {}),
        ("plain likelihood", (G, y, Z, "lr"), {"covariance": "robust"}),
        ("kind of weight", (G, y), {"sample_weight": 1 + y}),
        ("Only numbers", ({"a": np.where(y, "u", "v")}, y), {}),
        ("no column names", (G, y, ["age"]), {}),
    ]:
        with pytest.raises(fl.InputError, match=message):
            fl.scan(*arguments, **options)


def test_threads_change_no_bit():
    G, y, Z = plain(columns=400)
    try:
        tables = [fl.set_threads(count) or fl.scan(G, y, Z, "lr").to_dict() for count in (1, 3)]
    finally:
        fl.set_threads(None)
    assert tables[0] == tables[1]


def test_the_columns_are_not_copied():
    G, y, Z = plain(rows=4000, columns=128)
    G = np.tile(G, 40)
    fl.scan(G[:, :2], y, Z, "score")
    fl.set_threads(1)
    tracemalloc.start()
    try:
        fl.scan(G, y, Z, "score")
        assert tracemalloc.get_traced_memory()[1] < G.nbytes / 4
    finally:
        tracemalloc.stop()
        fl.set_threads(None)


@pytest.mark.slow
@pytest.mark.parametrize("test", ["wald", "lr", "score"])
def test_rare_columns_with_rare_events_give_no_false_alarms(test):
    rng, rows, columns = np.random.default_rng(0), 5000, 20_000
    Z = rng.normal(size=(rows, 2))
    y = rng.random(rows) < special.expit(0.5 * Z[:, 0] - 4.72)
    shares = np.exp(rng.uniform(np.log(5e-4), np.log(0.5), columns))
    G = np.array([rng.random(rows, "f4") < share for share in shares]).T
    with warnings.catch_warnings(action="ignore"):
        p = fl.scan(G, y, Z, test)["p_value"]
    assert np.isfinite(p).mean() > 0.98
    assert np.mean(p[np.isfinite(p)] < 0.001) <= 0.002


@pytest.mark.parametrize("rows", [1500, 30_000])
def test_columns_near_the_null_fit_and_far_from_it_match_their_own_fits(rows):
    random = np.random.default_rng(rows)
    Z, G = random.normal(size=(rows, 4)), random.normal(size=(rows, 12))
    G[:, ::2] += Z[:, :1] * [1, 3, 10, 1, 3, 10]  # these overlap a covariate
    G[:, 1] = random.random(rows) < 0.02
    y = Z @ [1, -1, 0.5, 0] + G[:, 8:] @ [0.01, 0.05, 0.1, 0.5] - 1 + random.logistic(size=rows) > 0
    wald, ratio, null = fl.scan(G, y, Z), fl.scan(G, y, Z, "lr"), fl.fit(Z, y).log_likelihood
    for j, column in enumerate(G.T):
        own = fl.fit(np.c_[Z, column], y, tol=1e-10)
        assert wald["se"][j] == pytest.approx(own.coefficients()["se"][-1], rel=1e-6)
        assert wald["coef"][j] == pytest.approx(own.coef[-1], abs=1e-7 * wald["se"][j])
        assert ratio["z"][j] ** 2 == pytest.approx(2 * (own.log_likelihood - null), abs=1e-7)
