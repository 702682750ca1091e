"""`export`, and the points and reasons of `predict`."""

import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import fastlogit as fl
from fastlogit.cli import main
from tests.production.loans import GAPS, loans

ROWS = loans().rename(columns={"age": "=1+1"})


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv", index=False)
    fl.fit(ROWS, "bad ~ woe(`=1+1`) + woe(util) + grade", special=GAPS["special"]).save("model.json")
    return fl.load("model.json")


def run(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_export_prints_or_writes_a_query_that_runs(model):
    line = "export model.json --sql --dialect sqlite --table 'my loans' --keep zone"
    run(f"{line} -o score.sql")
    assert run(line) == Path("score.sql").read_text()
    with closing(sqlite3.connect(":memory:")) as database:
        ROWS.to_sql("my loans", database)
        scores = pd.read_sql(run(line), database)
    assert_array_equal(scores.zone, ROWS.zone)
    assert_allclose(scores.probability, model.probability(ROWS), atol=1e-12)


def test_points_and_reasons_stay_text_in_a_spreadsheet(model):
    ROWS.assign(grade=ROWS.grade.where(ROWS.index > 0)).to_csv("rows.csv", index=False)
    run("predict model.json rows.csv --points --scale 500 30 40 --reasons 2 --missing empty -o out.csv")
    out = pd.read_csv("out.csv", skip_blank_lines=False)
    assert list(out) == ["probability", "prediction", "points", "reason_1", "reason_2"]
    assert out.iloc[0].isna().all()
    assert_array_equal(out.points[1:], model.scorecard(500, 30, 40).points(ROWS[1:]))
    expected = [{"=1+1": "'=1+1", None: ""}.get(own, own) for own in model.reasons(ROWS[1:])["reason_2"]]
    assert out.reason_2[1:].fillna("").tolist() == expected
    assert "'=1+1" in expected


def test_refusals():
    assert "--sql" in run("export model.json", 2)
    assert "also an input" in run("export model.json --sql -o model.json", 2)
    assert "its own 'points'" in run("predict model.json rows.csv --points --keep points -o out.csv", 2)
    fl.fit(ROWS, "bad ~ income").save("model.json")
    assert "'income'" in run("predict model.json rows.csv --points -o out.csv", 2)
    assert not Path("out.csv").exists()
