import numpy as np
import pandas as pd
import pytest

import fastlogit as fl
from fastlogit.many.general import General
from tests.many.loops import alone, assert_same, quietly, stores

COLUMNS, TARGETS = ["price", "plan", "age"], ["y", "rare", "gappy", "nullable", "no_gold", "split", "flat"]


def targets():
    frame, random = stores(800), np.random.default_rng(1)
    rows = len(frame)
    return frame.assign(
        rare=random.random(rows) < 0.05,
        gappy=np.where(random.random(rows) < 0.4, np.nan, frame.y),
        nullable=pd.array(np.where(random.random(rows) < 0.2, None, 1 - frame.y), "Int64"),
        no_gold=np.where(frame.plan == "gold", np.nan, frame.y),
        split=frame.age > 50,
        flat=0,
        count=random.integers(0, 4, rows),
        shift=random.normal(size=rows),
        holed=np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
        twice=2 * frame.price,
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fit_intercept": False, "offset": "shift"},
        {"alpha": 3.0, "standardize": True},
        {"alpha": 3.0, "l1_ratio": 1.0},
        {"firth": True},
        {"class_weight": {0: 2}},
        {"pos_label": 0},
        {"sample_weight": "count"},
        {"sample_weight": "count", "weight_kind": "counts", "offset": "shift"},
        {"cluster": "store"},
        {"features": [*COLUMNS, "twice"]},
        {"features": [*COLUMNS, "holed"]},
        {"transform": "spline"},
    ],
    ids=str,
)
def test_each_target_is_fitted_as_if_alone(options):
    frame, options = targets(), {"features": COLUMNS, "missing": "drop"} | options
    fits = quietly(fl.fit_each, frame, TARGETS, **options)
    for name in TARGETS:
        assert_same(fits, name, *alone(frame, name, **options))
    assert fits["y"].target == "y"


def test_plain_targets_need_no_general_solver(monkeypatch):
    random = np.random.default_rng(0)
    X = random.lognormal(size=(40_000, 15))
    Y = (np.log(X) @ random.normal(size=(15, 30)) / 3 + random.logistic(size=(40_000, 30)) > 1).astype(float)
    Y[:, 1], Y[::3, :3] = random.random(40_000), np.nan
    monkeypatch.setattr(General, "fit", None)
    fits = fl.fit_each(X, Y)
    for k in (0, 1, 2, 29):
        assert_same(fits, k, *alone(X, Y[:, k], missing="drop"))
    np.testing.assert_array_equal(fits.probability(X[:5])[:, 29], fits[29].probability(X[:5]))


def test_targets_of_different_kinds():
    frame = targets()
    Y = pd.DataFrame({"sign": 2 * frame.y - 1, "flag": frame.rare, "three": frame["count"] % 3})
    fits = fl.fit_each(frame[COLUMNS], Y)
    for name in Y:
        assert_same(fits, name, *alone(frame[COLUMNS], Y[name]))
    assert fits.probability(frame).shape == (800, 3, 4)
    words = np.where(Y[["sign", "flag"]] > 0, "yes", "no")
    assert fl.fit_each(frame[COLUMNS], words, pos_label="yes").coef[1] == pytest.approx(fits["flag"].coef)
    with pytest.raises(fl.InputError, match=r"Target 0: .*pos_label"):
        fl.fit_each(frame[COLUMNS], words)


def test_formulas_and_files(tmp_path):
    frame = targets()
    frame.to_csv(path := tmp_path / "targets.csv", index=False)
    formulas = ["y ~ log(price) + bins(age)", "gappy ~ log(price) + bins(age)", "rare ~ age + y"]
    for X in (frame, path):
        fits = fl.fit_each(X, formulas)
        for label, formula in zip(fits, formulas, strict=True):
            assert_same(fits, label, *alone(X, formula, missing="drop"))
    assert_same(fl.fit_each(path, ["y", "gappy"], features=COLUMNS), "y", *alone(path, "y", features=COLUMNS))


def test_the_other_targets_are_not_features():
    assert fl.fit_each(targets()[[*COLUMNS, "y", "rare"]], ["y", "rare"])["y"].features == COLUMNS


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        ([], "no targets"),
        (["y", "y"], "twice"),
        (["y", "z"], "no column 'z'"),
        (np.zeros((5, 2)), "800 rows but y has 5"),
        (targets()[["y"]], "predict themselves"),
    ],
)
def test_bad_targets(Y, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit_each(targets()[[*COLUMNS, "y"]], Y)


def test_every_fit_scores_as_its_own_model_does():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(50, 1, 600), "kind": random.choice(list("abc"), 600)})
    offset, Y = random.normal(size=600), (random.random((600, 4)) < 0.4).astype(float)
    Y[frame.kind == "c", 1], Y[:, 2] = np.nan, 0  # one fit lacks a level, and one fails
    with pytest.warns(fl.FastlogitWarning, match="one class"):
        fits = fl.fit_each(frame, Y, offset=offset)
    known = (frame.kind != "c").to_numpy()
    p = fits.probability(frame[known], offset=offset[known])
    assert np.isnan(p[:, 2]).all()
    for k in (0, 1, 3):
        np.testing.assert_allclose(
            p[:, k], fits[k].probability(frame[known], offset=offset[known]), rtol=1e-12
        )
    with pytest.raises(fl.InputError, match="In the fit for 1"):
        fits.probability(frame, offset=offset)
    with pytest.raises(fl.InputError, match="In the fit for 0"):
        fits.probability(frame[known].assign(x=np.nan), offset=0)
