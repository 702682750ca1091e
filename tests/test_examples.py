import ast
import runpy
from pathlib import Path

import numpy as np
import pytest

import fastlogit as fl
from tests.fitting.oracles import row_gradients, stacked
from tests.r_reference import answers

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_study_hours(run, capsys):
    names = run("study_hours")
    gradients = row_gradients(stacked(names["model"]), names["hours"], np.array(names["passed"]))
    assert abs(gradients.sum(axis=0)).max() < 1e-9
    assert names["descent"].coef == pytest.approx(names["model"].coef, rel=1e-3)
    assert "Chance of passing" in capsys.readouterr().out


def test_credit_default(run, capsys):
    names, r = run("credit_default"), answers("default_full")
    model, test = fl.load("default.json"), names["test"]
    assert model.coef[0] == pytest.approx(r["coef"]["balance"], rel=0.1)
    assert 0.03 < model.threshold == names["best"].threshold < 0.3
    assert fl.auroc(test.default, model.probability(test), pos_label="Yes") == pytest.approx(
        r["auroc"], abs=0.03
    )
    assert "odds_ratio" in capsys.readouterr().out


def test_the_analysts_job_takes_at_most_twelve_lines():
    _, *statements = ast.parse((EXAMPLES / "credit_default.py").read_text()).body
    assert sum(statement.end_lineno - statement.lineno + 1 for statement in statements) <= 12


def test_party_choice(run, capsys):
    assert run("party_choice")["model"].coef.shape == (3, 9)
    assert float(capsys.readouterr().out.split()[-1]) == pytest.approx(answers("beps")["auroc"], abs=0.04)
