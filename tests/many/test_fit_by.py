import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastlogit as fl
from fastlogit.many.general import General
from tests.many.loops import alone, assert_same, quietly, stores


def extended():
    frame, random = stores(), np.random.default_rng(1)
    rows = len(frame)
    return frame.assign(
        count=random.integers(0, 4, rows),
        survey=random.uniform(0.5, 2, rows),
        shift=random.normal(size=rows),
        home=random.integers(0, 40, rows),
        gappy=np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
        word=np.where(frame.y, "yes", "no"),
    )


COLUMNS = ["price", "plan", "age"]
OPTIONS = [
    {},
    {"fit_intercept": False},
    {"alpha": 2.0},
    {"alpha": 2.0, "standardize": True, "penalty_factor": {"age": 3}, "covariance": "classical"},
    {"alpha": 2.0, "l1_ratio": 0.5},
    {"bounds": {"age": (0, None)}},
    {"firth": True},
    {"class_weight": "balanced"},
    {"min_count": 8},
    {"covariance": "robust"},
    {"sample_weight": "count", "weight_kind": "counts", "offset": "shift"},
    {"sample_weight": "survey"},
    {"sample_weight": "survey", "covariance": None},
    {"cluster": "home"},
    {"categorical": {"plan": ["plus", "gold", "basic"]}},
    {"features": [*COLUMNS, "gappy"], "missing": "drop", "offset": "shift"},
    {"features": [*COLUMNS, "gappy"], "missing": "indicator"},
    {"y": "word", "pos_label": "no"},
    {"y": "y ~ age + plan + price", "features": None},
    {"y": "y ~ spline(price, df=2) + age * plan + gappy - gappy", "features": None},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_each_group_is_fitted_as_if_alone(options):
    frame, options = extended(), {"y": "y", "features": COLUMNS} | options
    if "spline" in options["y"] or options.get("missing") == "indicator":
        frame = frame[frame.store < "s06"]
    fits = quietly(fl.fit_by, frame, by="store", **options)
    assert fits.labels.tolist() == sorted(set(frame.store))
    for label, rows in frame.groupby("store"):
        assert_same(fits, label, *alone(rows, **options))


def test_small_groups_need_no_general_solver(monkeypatch):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(3000, 2)), random.random(3000) < 0.1])
    y, by = X[:, 0] * 2 + random.logistic(size=3000) > 1, np.arange(3000) % 150
    monkeypatch.setattr(General, "fit", None)
    fits = quietly(fl.fit_by, X, y, by)
    assert {"ok", "separated"} <= set(fits.status) and np.isnan(fits.se[fits.status == "ok"]).any()
    for label in range(150):
        assert_same(fits, label, *alone(X[by == label], y[by == label]))


def test_one_warning_counts_the_failures():
    X = np.tile(np.arange(6.0), 4)
    y = [0, 1, 0, 1, 1, 0, *[0, 0, 0, 1, 1, 1] * 2, *[1] * 6]
    with pytest.warns(fl.FastlogitWarning) as caught:
        fits = fl.fit_by(X, y, np.repeat(list("abcd"), 6))
    assert fits.status.tolist() == ["ok", "separated", "separated", "one class"] and len(caught) == 1
    assert "3 of 4 fits failed, and have NaN: 2 separated ('b', 'c'), 1 one class" in str(caught[0].message)
    with pytest.raises(fl.SeparationError, match="'b'"):
        fits["b"]
    with pytest.raises(KeyError):
        fits["e"]
    assert np.isnan(fits.probability(X[:2], by=["a", "b"])).tolist() == [False, True]


def test_a_group_that_fit_would_refuse_stops_no_other():
    frame = stores(groups=2).assign(home=lambda d: np.where(d.store == "s00", d.age, 0))
    with pytest.warns(fl.FastlogitWarning, match="cluster has 1 groups"):
        assert fl.fit_by(frame, "y", "store", cluster="home").status.tolist() == ["ok", "unusable"]


def test_groups_may_lack_some_of_many_classes():
    frame = stores(groups=3).drop(columns="plan")
    frame["y"] = np.random.default_rng(0).choice(list("abc"), len(frame))
    frame = frame[(frame.store != "s01") | (frame.y != "a")]
    fits = fl.fit_by(frame, "y", "store")
    assert fits.coef.shape == (3, 3, 2) and np.isnan(fits.coef[1, 0]).all()
    p = fits.probability(frame)
    for label, rows in frame.groupby("store"):
        _, model = alone(rows, "y", exclude=["store"], pos_label="c" if label == "s01" else None)
        assert_same(fits, label, "ok", model)
        np.testing.assert_allclose(p[frame.store == label, 2], np.c_[model.probability(rows)][:, -1])
    np.testing.assert_allclose(fits.coef[0], fits["s00"].coef)
    np.testing.assert_allclose(p.sum(axis=1), 1)
    assert set(fits.coefficients()["class"]) == {"b", "c"}


def test_a_bound_may_name_a_level_that_a_group_lacks():
    frame = stores(groups=2).query("store == 's00' or plan != 'plus'")
    fits = fl.fit_by(frame, "y", "store", bounds={"plan[plus]": (1, None)})
    assert fits.coef[0, fits.terms.index("plan[plus]") - 1] == 1 and fits.status[1] == "ok"


def test_a_large_group_between_small_ones():
    random = np.random.default_rng(0)
    by = np.repeat([0, 1, 2], [200, 140_000, 300])
    X, y = random.normal(size=(len(by), 3)), random.random(len(by)) < 0.3
    fits = fl.fit_by(X, y, by)
    for label in range(3):
        assert_same(fits, label, *alone(X[by == label], y[by == label]))


def test_rows_are_scored_by_their_own_group():
    frame = extended().query("store < 's07'")
    for options in ({}, {"firth": True}):
        fits = quietly(
            fl.fit_by, frame, "y", "store", features=COLUMNS, offset="shift", alpha=not options, **options
        )
        p = fits.probability(frame)
        for label, rows in frame.groupby("store"):
            np.testing.assert_allclose(p[frame.store == label], fits[label].probability(rows), rtol=1e-12)
    new = frame.head(3).assign(store=["s00", "new", None])
    with pytest.raises(fl.InputError, match="no fit for the groups 'new'"):
        fits.probability(new)
    assert np.isnan(fits.probability(new, unseen_group="nan")).tolist() == [False, True, True]
    with pytest.raises(fl.InputError, match=r"'age' of X has 1 missing value .* in row 2"):
        fits.probability(frame.head(3).assign(age=[1, 2, np.nan]))


def test_a_level_that_only_other_groups_had_is_unseen():
    frame = stores(groups=2)
    fits = fl.fit_by(frame.query("store == 's00' or plan != 'plus'"), "y", "store")
    with pytest.raises(fl.InputError, match=r"In the fit for 's01'.*'plus'"):
        fits.probability(frame)
    with pytest.warns(fl.FastlogitWarning, match="scored as 'basic'"):
        assert np.isfinite(fits.probability(frame, unseen="baseline")).all()


def test_several_keys_in_any_frame_or_file(tmp_path):
    frame = stores(groups=2).assign(month=lambda d: pd.to_datetime(np.where(d.age % 2, "2020-01", "2020-02")))
    frame.to_csv(path := tmp_path / "stores.csv", index=False)
    fits = fl.fit_by(frame, "y", ["store", "month"])
    assert list(fits)[1] == ("s00", "2020-02-01")
    assert fits["s00", pd.Timestamp("2020-02")].n_rows == len(frame.query("store == 's00' and age % 2 == 0"))
    assert fits.coefficients().columns[:3] == ["store", "month", "term"]
    for X in (pl.from_pandas(frame), pl.from_pandas(frame).lazy(), pl.from_pandas(frame).to_arrow(), path):
        np.testing.assert_allclose(fl.fit_by(X, "y", ["store", "month"]).coef, fits.coef, rtol=1e-9)
        np.testing.assert_allclose(fits.probability(X), fits.probability(frame), rtol=1e-9)
    by_formula = [fl.fit_by(X, "y ~ log(price) + plan", "store").coef for X in (frame, path)]
    np.testing.assert_allclose(*by_formula, rtol=1e-9)


def test_the_table_has_each_models_rows():
    fits = quietly(
        fl.fit_by, extended().query("store < 's04'"), "y", "store", features=COLUMNS, cluster="home"
    )
    table, own = fits.coefficients(0.9), fits["s03"].coefficients(0.9)
    for column in ("term", "coef", "se", "p_value", "ci_low"):
        np.testing.assert_array_equal(table[column][table["store"] == "s03"], own[column])


def test_threads_change_no_bit():
    random = np.random.default_rng(0)
    X, y, by = (
        random.normal(size=(300_000, 3)),
        random.random(300_000) < 0.4,
        random.integers(0, 900, 300_000),
    )
    try:
        fl.set_threads(1)
        first = fl.fit_by(X, y, by)
        fl.set_threads(3)
        np.testing.assert_array_equal(fl.fit_by(X, y, by).se, first.se)
    finally:
        fl.set_threads(None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"by": "shop"}, "no column 'shop'"),
        ({"by": None}, "by is missing"),
        ({"by": [1, 2], "exclude": ["store"]}, "by has 2"),
        ({"by": np.r_[np.nan, np.ones(1499)]}, "by has 1 missing"),
        ({"X": stores().assign(age=np.r_[np.inf, np.ones(1499)])}, "1 infinite value, in row 0"),
        ({"by": stores().store.sample(frac=1, random_state=0)}, "different pandas indexes"),
        ({"alpha": -1}, "alpha must be"),
    ],
)
def test_bad_input_is_an_error_not_a_status(change, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit_by(**{"X": stores(), "y": "y", "by": "store"} | change)


def test_a_start_changes_nothing():
    frame = stores(groups=2)
    fits = fl.fit_by(frame, "y", "store", start=fl.fit(frame, "y", exclude=["store"]))
    np.testing.assert_array_equal(fits.coef, fl.fit_by(frame, "y", "store").coef)
