"""From a raw table of loans to production, in Python and in the shell, as the manual shows it."""

import json
import re
import runpy
import shlex
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner

import fastlogit as fl
from fastlogit.cli import main

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "credit_scorecard.py"
MANUAL = (ROOT / "docs" / "monitoring.md").read_text(encoding="utf-8")


def test_the_manual_shows_the_example_which_is_short():
    code = EXAMPLE.read_text(encoding="utf-8").rpartition('"""')[2].strip()
    assert code in MANUAL
    assert len(code.splitlines()) <= 15


def test_the_example_and_four_commands_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(EXAMPLE))
    model, later = names["model"], names["later"]
    assert fl.auroc(later.Status, model.probability(later), pos_label="bad") > 0.8

    def check_and_remove_outputs():
        with duckdb.connect() as database:
            database.register("loans", later)
            scored = database.sql(Path("score.sql").read_text(encoding="utf-8")).df()
        assert scored.probability.to_numpy() == pytest.approx(model.probability(later), rel=1e-9)
        assert ">Points</h2>" in Path("model.html").read_text(encoding="utf-8")
        Path("score.sql").unlink()
        Path("model.html").unlink()

    check_and_remove_outputs()
    for name in ("development", "later"):
        names[name].to_csv(f"{name}.csv", index=False)
    commands = [shlex.split(line)[1:] for line in re.findall(r"^fastlogit .*", MANUAL, re.MULTILINE)]
    assert [CliRunner().invoke(main, words).exit_code for words in commands] == [0] * 4
    check_and_remove_outputs()
    assert pd.read_csv("scores.csv").points.tolist() == names["card"].points(later).tolist()
    drift = json.loads(CliRunner().invoke(main, [*commands[-1], "--json"]).stdout)["stability"]
    assert [row["psi"] for row in drift] == pytest.approx(names["drift"]["psi"])
