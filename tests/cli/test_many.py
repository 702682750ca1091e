"""Many fits and the choice of a penalty, from files."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fastlogit as fl
from fastlogit.cli import main
from tests.many.loops import quietly, stores

FIT = "fit stores.csv --target y --pos-label yes --by store -o fits.json"


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = stores(groups=3)
    frame["y"] = np.where(frame.y & (frame.store != "s02"), "yes", "no")
    frame.to_csv("stores.csv", index=False)
    return frame


def run(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_fit_show_and_predict_by_group(frame):
    fitted, expected = run(FIT), quietly(fl.fit_by, frame, "y", "store", pos_label="yes")
    assert "1 of 3 fits failed" in fitted.stderr and "3 fits by store: 2 ok, 1 one class" in fitted.stdout
    assert run("show fits.json").stdout == fitted.stdout
    shown = json.loads(run("show fits.json --json").stdout)
    assert shown["coefficients"][1]["se"] == pytest.approx(expected.se[0, 0])
    run("predict fits.json stores.csv --keep store --threshold 0.3 -o scores.csv")
    scores, p = pd.read_csv("scores.csv"), expected.probability(frame)
    np.testing.assert_allclose(scores.probability, p)
    assert (scores.prediction.eq("yes") == (p >= 0.3)).all()
    assert (scores.prediction.isna() == (frame.store == "s02")).all()
    assert "holds many fits" in run("evaluate stores.csv --target y --model fits.json", 2).stderr


def test_new_groups_and_missing_values(frame):
    run(FIT)
    frame.head(3).assign(store=["s00", "new", "s01"], age=[30, 40, None]).to_csv("new.csv", index=False)
    line = "predict fits.json new.csv --missing empty -o scores.parquet"
    assert "--unseen-group nan" in run(line, 2).stderr
    run(f"{line} --unseen-group nan")
    assert pd.read_parquet("scores.parquet").probability.isna().tolist() == [False, True, True]


def test_what_cannot_be_done_by_group():
    assert "--by" in run(f"{FIT} --test-size 0.2", 2).stderr
    run("fit stores.csv --target y --pos-label yes --by y,store -o fits.json", 3)


def test_saved_targets_give_a_column_each(frame):
    fits = fl.fit_each(frame[["age"]], pd.DataFrame({"a": frame.price > 20, "b": frame.price > 30}))
    fits.save("fits.json")
    run("predict fits.json stores.csv -o scores.csv")
    np.testing.assert_allclose(
        pd.read_csv("scores.csv")[["probability_a", "probability_b"]], fits.probability(frame)
    )


def test_select_saves_the_chosen_model():
    result = run(
        "select stores.csv --target y --pos-label yes --alphas 0.1,10,1000 --cv 3 -o model.json --json"
    )
    expected = fl.select("stores.csv", "y", pos_label="yes", alphas=[0.1, 10, 1000], cv=3)
    assert json.loads(result.stdout)["alpha"] == expected.alpha
    np.testing.assert_array_equal(fl.load("model.json").coef, expected.model.coef)
    assert "Best alpha" in run("select stores.csv --formula 'plan ~ age' --n-alphas 3 -o model.json").stdout


def test_select_takes_a_cluster_column():
    run("select stores.csv --formula 'plan ~ age' --cluster store --cv 2 --n-alphas 2 -o model.json")
    expected = fl.select("stores.csv", "plan ~ age", cluster="store", cv=2, n_alphas=2).model
    assert fl.load("model.json").coef == pytest.approx(expected.coef)
