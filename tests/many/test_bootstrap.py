import tracemalloc

import numpy as np
import pytest

import fastlogit as fl
from fastlogit.many.general import General
from fastlogit.many.plan import Plan
from fastlogit.metrics.draws import Draws
from tests.many.loops import alone, assert_same, quietly, stores

COLUMNS = ["price", "plan", "age"]


def weighted():
    frame, random = stores(600), np.random.default_rng(1)
    trials = random.integers(1, 9, 600)
    return frame.assign(
        count=trials,
        share=random.binomial(trials, 0.3 + 0.3 * frame.y) / trials,
        survey=random.uniform(0.5, 2, 600),
        shift=random.normal(size=600),
        home=random.integers(0, 60, 600),
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"offset": "shift", "alpha": 1.0, "standardize": True},
        {"covariance": "robust"},
        {"sample_weight": "survey"},
        {"firth": True},
        {"transform": "spline"},
        {"y": "plan", "features": ["age"]},
    ],
    ids=str,
)
def test_each_draw_is_a_fit_to_rows_drawn_with_replacement(options):
    frame, options = weighted(), {"y": "y", "features": COLUMNS} | options
    fits = fl.bootstrap(frame, draws=3, seed=5, **options)
    for draw in fits:
        rows = np.repeat(np.arange(600), Draws(draw + 1, 5).copies(draw, 600))
        assert len(rows) == 600 > len(set(rows))
        assert_same(fits, draw, *alone(frame.iloc[rows], **options))
    np.testing.assert_array_equal(fits.intervals()["coef"], fl.fit(frame, **options).coefficients()["coef"])


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "home"},
        {"cluster": "home", "sample_weight": "survey", "offset": "shift"},
        {"sample_weight": "count", "weight_kind": "counts"},
        {"y": "share", "sample_weight": "count", "pos_label": 1, "covariance": "robust"},
    ],
    ids=str,
)
def test_both_routes_agree(options, monkeypatch):
    options = {"y": "y", "features": COLUMNS, "draws": 4} | options
    with monkeypatch.context() as patch:
        patch.setattr(General, "fit", None)
        quick = fl.bootstrap(weighted(), **options)
    monkeypatch.setattr(Plan, "of", lambda *_, **__: None)
    general = fl.bootstrap(weighted(), **options)
    for draw in quick:
        assert_same(quick, draw, "ok", general[draw])


def test_the_spread_matches_the_theory():
    """Counts, proportions and repeated rows in clusters all carry the information of the same 600 rows."""
    frame = weighted()[["plan", "y"]]
    se = fl.fit(frame, "y").coefficients()["se"]
    counts = frame.value_counts().reset_index()
    shares = frame.groupby("plan").y.agg(["mean", "size"]).reset_index()
    repeated = frame.loc[frame.index.repeat(4)].reset_index(names="person")
    for fits in (
        fl.bootstrap(frame, "y"),
        fl.bootstrap(counts, "y", sample_weight="count", weight_kind="counts"),
        fl.bootstrap(shares, "mean", sample_weight="size"),
        fl.bootstrap(repeated, "y", cluster="person"),
    ):
        table = fits.intervals(0.9)
        np.testing.assert_allclose(table["se"], se, rtol=0.1)
        np.testing.assert_allclose(table["ci_low"][1:], np.quantile(fits.coef, 0.05, axis=0))


def test_a_draw_without_the_baseline_does_not_count_for_its_contrasts():
    frame = stores(200).assign(plan=["a", "a", *["b", "c"] * 99], y=[0, 1, *[0, 0, 1, 1] * 49, 0, 1])
    for options in ({"alpha": 1.0}, {"firth": True}):
        fits = quietly(fl.bootstrap, frame, "y", features=["plan", "age"], draws=40, **options)
        having = sum("a" in fits[draw].levels["plan"] for draw in fits)
        assert having < 40 and fits.intervals()["draws"].tolist() == [having, having, having, 40]


def test_the_seed_alone_fixes_the_draws():
    def coef(threads, **options):
        fl.set_threads(threads)
        return fl.bootstrap(stores(), "y", features=COLUMNS, **{"draws": 200} | options).coef

    try:
        first = coef(1)
        np.testing.assert_array_equal(coef(3), first)
        np.testing.assert_allclose(coef(2, draws=7), first[:7], rtol=1e-9)
        assert (coef(2, seed=1) != first).all() and (coef(2, seed=None) != coef(2, seed=None)).all()
    finally:
        fl.set_threads(None)


def test_memory_does_not_grow_with_rows_times_draws():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30_000, 2)), random.random(30_000) < 0.5
    fl.bootstrap(X, y, draws=2)
    fl.set_threads(1)
    tracemalloc.start()
    try:
        fl.bootstrap(X, y, draws=600)
        assert tracemalloc.get_traced_memory()[1] < 30_000 * 600 / 3
    finally:
        tracemalloc.stop()
        fl.set_threads(None)


def test_whole_weights_need_their_kind():
    with pytest.raises(fl.InputError, match="weight_kind"):
        fl.bootstrap(weighted(), "y", features=COLUMNS, sample_weight="count")


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="no option 'n'"):
        fl.bootstrap(np.arange(6.0)[:, None], [0, 1, 0, 0, 1, 1], n=30)
