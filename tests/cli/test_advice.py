"""Doing what a message says gives the right model. The right model has the slope log 9."""

import json
import math
import shlex
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import fastlogit as fl
from fastlogit.cli import main
from fastlogit.cli.flags import in_flags

X, Y = [0] * 4 + [1] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
ROWS = "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
CLEAN = "x,y\n" + ROWS
FIT = "fit a.csv --target y -o a.json"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def answer(line):
    return json.loads(run(line + " --json").stdout)


def scores(line):
    run(f"predict a.json {line} -o scores.csv")
    return pd.read_csv("scores.csv").probability.tolist()


def levels(first, second):
    return "x,y\n" + "".join(f"{[first, second][x]},{y}\n" for x, y in zip(X, Y, strict=True))


@pytest.mark.parametrize(
    ("content", "said", "advice"),
    [
        (CLEAN + "Source: our survey\n", "row 9.*Source", "--skip-footer 1"),
        (CLEAN + "\nSource: our survey,\n2024\n\n", "row 10", "--skip-footer 1"),
        (CLEAN + "Source: our survey,\n", "row 9.*Source", "--skip-footer 1"),
        (
            "n,x,y\n" + "".join(f",{row}\n" for row in ROWS.split()) + "Total,4,4\n",
            "row 9.*totals",
            "--skip-footer 1",
        ),
        (levels("EU", "NA"), "row 5, column 'x'", "--na ''"),
        (levels("a", "b") + "NA,1\n", "row 9, column 'x'", "--na NA"),
        (levels("a", "b") + "?,1\n", "row 9, column 'x'", "--missing drop"),
        (CLEAN + "not asked,1\n", "row 9, column 'x'", "--na 'not asked'"),
        (levels("A", "a"), "letter case", "--case-sensitive"),
        (levels("1", "2.000"), "ambiguous", "--decimal ."),
        (levels("2024-01-31", "2024-02-01"), "date", "--categorical x"),
        (levels("a", "é").encode("cp1252"), "UTF-8", "--encoding cp1252"),
        (CLEAN.replace(",", ":"), "no column", "--separator :"),
    ],
)
def test_advice_about_a_file(content, said, advice):
    Path("a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    line = FIT + " --features x"
    message = run(line, 2).stderr
    assert pd.Series([message]).str.contains(said).all()
    assert (advice.split()[0] if advice.startswith(("--cat", "--enc", "--sep")) else advice) in message
    if "2024\n" in str(content):  # the first fault lay in the second line of the footer
        assert "--skip-footer 2" in run(f"{line} {advice}", 2).stderr
        advice = "--skip-footer 2"
    if advice.startswith("--na") and advice != "--na ''":
        assert "--missing drop" in run(f"{line} {advice}", 2).stderr
        advice += " --missing drop"
    assert answer(f"{line} {advice}")["coefficients"][1]["coef"] == pytest.approx(math.log(9))


@pytest.mark.parametrize("target", ["0", "1", "x1", "outcome"])
def test_a_row_is_not_taken_for_the_header(target):
    Path("a.csv").write_text(ROWS)
    assert (
        "--no-header, and call the columns x0 to x1"
        in run(f"fit a.csv --target {target} -o a.json", 2).stderr
    )
    run("fit a.csv --target x1 --no-header -o a.json")
    assert "--no-header" in run("predict a.json a.csv -o scores.csv", 2).stderr
    assert scores("a.csv --no-header") == pytest.approx([0.25] * 4 + [0.75] * 4)


def test_a_header_of_numbers_can_be_vouched_for():
    Path("a.csv").write_text("2023,2024\n" + ROWS)
    assert "--skip-rows 0" in run("fit a.csv --target 2024 -o a.json", 2).stderr
    assert answer("fit a.csv --target 2024 --skip-rows 0 -o a.json")["n_rows"] == 8


def test_all_faults_are_listed_at_once():
    data = pd.DataFrame({"x": X * 5, "y": np.where(Y * 5, "Yes", "No"), "day": "2024-01-31", "note": ""})
    data = data.assign(customer=[f"c{row}" for row in range(40)], size=["big", *range(39)])
    pd.concat([data, data[:1].assign(x=" ")]).to_csv("a.csv", index=False)
    message = run(FIT, 2).stderr
    for part in [
        "'day'",
        "--exclude note",
        "'size'",
        "'customer'",
        "row 41, column 'x'",
        "--missing drop",
        "--exclude",
        "--pos-label",
    ]:
        assert part in message
    facts = answer(FIT + " --exclude day,note,size,customer --missing drop --pos-label Yes")
    assert facts["coefficients"][1]["coef"] == pytest.approx(math.log(9))


def test_the_model_remembers_what_was_missing():
    Path("a.csv").write_text(CLEAN + "-999.0,1\n")
    run(FIT + " --na -999 --missing drop")
    assert "--missing empty" in run("predict a.json a.csv -o scores.csv", 2).stderr
    assert scores("a.csv --missing empty")[7:] == pytest.approx([0.75, np.nan], nan_ok=True)
    assert answer("evaluate a.csv --target y --model a.json --missing drop")["auroc"] == 0.75


@pytest.mark.parametrize(
    "pair", [("10001", "A1"), (10001, 10002), (datetime(2024, 1, 1), datetime(2024, 1, 1, 9, 30))]
)
def test_a_level_matches_in_any_type(pair):
    pq.write_table(pa.table({"x": [pair[x] for x in X], "y": Y}), "a.parquet")
    run("fit a.parquet --target y --categorical x -o a.json")
    forms = {"10001": [10001, 10001.0], 10001: ["10001", 10001.0]}.get(
        pair[0], [pair[0], "2024-01-01T00:00:00"]
    )
    for form in forms:
        pq.write_table(pa.table({"x": [form]}), "b.parquet")
        pd.DataFrame({"x": [form]}).to_csv("b.csv", index=False)
        assert scores("b.parquet") == pytest.approx([0.25])
        assert scores("b.csv") == pytest.approx([0.25])
    model = fl.load("a.json")
    found = model.probability(["b.csv", "a.parquet"])
    assert found == pytest.approx([0.25] * 5 + [0.75] * 4)


def test_unseen_rows_join_the_pooled_level_and_are_counted():
    pd.DataFrame({"x": list("uuuuvvwx"), "y": Y}).to_csv("a.csv", index=False)
    run(FIT + " --min-count 3")
    Path("b.csv").write_text("x\nu\nnew\nnew\n")
    assert "--unseen other" in run("predict a.json b.csv -o scores.csv", 2).stderr
    assert scores("b.csv --unseen other") == pytest.approx([0.25, 0.75, 0.75])
    assert answer("predict a.json b.csv --unseen other -o scores.csv")["unseen"] == 2


def test_unseen_rows_count_once_though_the_file_is_read_again(monkeypatch):
    """The segments prove to be text only in the last row."""
    pd.DataFrame({"x": list("uuuuvvvv"), "y": Y}).to_csv("a.csv", index=False)
    run(FIT)
    for name in ("HEAD_BYTES", "CHUNK_BYTES"):
        monkeypatch.setattr(f"fastlogit.rows.files.delimited.{name}", 64)
    Path("b.csv").write_text("x,y,shop\nnew,0,1\n" + "u,0,1\nv,1,1\n" * 30 + "v,1,01\n")
    assert (
        "its baseline: 1."
        in run("evaluate b.csv --model a.json --target y --unseen baseline --by shop").stderr
    )


def test_a_target_is_a_dictionary_in_one_file_only():
    labels = pa.array(np.where(Y, "b", "a"))
    pq.write_table(pa.table({"x": X, "y": labels.dictionary_encode()}), "1.parquet")
    pq.write_table(pa.table({"x": X, "y": labels}), "2.parquet")
    line = "fit '*.parquet' --target y --pos-label b --threshold f1 -o a.json"
    assert answer(line)["coefficients"][1]["coef"] == pytest.approx(math.log(9))
    assert answer("evaluate '*.parquet' --target y --pos-label b --score x")["auroc"] == 0.75


def test_clusters_do_not_leak_into_the_test_rows():
    random = np.random.default_rng(0)
    subjects = pd.DataFrame(random.normal(size=(400, 150))).add_prefix("f")
    subjects = subjects.assign(y=random.integers(2, size=400), who=np.arange(400))
    data = subjects.loc[subjects.index.repeat(10)]
    data.to_csv("a.csv", index=False)
    data.astype({"who": str, "y": float}).to_parquet("a.parquet", index=False, row_group_size=700)
    flags = "--target y --cluster who --alpha 1 --test-size 0.3 -o a.json"
    first, second = (answer(f"fit {name} {flags}")["test"]["auroc"] for name in ("a.csv", "a.parquet"))
    assert first == pytest.approx(second)
    assert 0.35 < first < 0.65


@pytest.mark.parametrize("seed", range(5))
def test_rare_events_are_on_both_sides(seed):
    pd.DataFrame({"x": np.arange(600) % 7, "y": np.arange(600) % 100 == 3}).to_csv("a.csv", index=False)
    assert answer(f"{FIT} --test-size 0.2 --seed {seed}")["n_rows"] == 480


def test_counts_are_split_between_the_training_and_the_test_rows():
    counted = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [3000, 1000, 1000, 3000]})
    counted.to_csv("a.csv", index=False)
    assert "--weight-kind counts" in run(f"{FIT} --weight n --test-size 0.25", code=2).output
    facts = answer(f"{FIT} --weight n --test-size 0.25 --weight-kind counts")
    assert fl.load("a.json").n_observations == 6000
    assert facts["test"]["auroc"] == pytest.approx(0.75, abs=0.03)


def test_percentages_are_not_taken_for_the_shares_that_a_model_was_fitted_on():
    Path("a.csv").write_text(CLEAN)
    Path("b.csv").write_text("x\n83.7%\n12.5%\n")
    run(FIT)
    assert "'83.7%' is a percentage" in run("predict a.json b.csv -o scores.csv", code=2).output
    with pytest.raises(fl.InputError, match="percentage"):
        fl.load("a.json").probability("b.csv")


def test_kinds_of_weight_and_of_errors():
    pd.DataFrame({"x": X, "y": Y, "w": 100}).to_csv("a.csv", index=False)

    def error(flags):
        return answer(f"{FIT} --weight w {flags}")["coefficients"][1]["se"]

    assert error("--weight-kind counts") == pytest.approx(math.sqrt(8 / 3) / 10)
    assert error("--weight-kind sampling") == pytest.approx(math.sqrt(8 / 3), rel=0.1)
    assert error("--weight-kind counts --covariance none") is None
    assert "--weight-kind" in run("evaluate a.csv --target y --model a.json --weight w").output


def test_the_page_needs_no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    Path("a.csv").write_text(CLEAN)
    run(FIT + " --html page.html")
    assert "<svg" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Pass exclude=['a b', 'c'].", "Pass --exclude 'a b,c'."),
        ("Pass na=['?', ''] or firth=True.", "Pass --na '?' --na '' or --firth."),
        ("pos_label needs two classes", "--pos-label needs two classes"),
        ("data/seed=1/a.csv has 'alpha=1'", "data/seed=1/a.csv has 'alpha=1'"),
    ],
)
def test_messages_speak_in_flags(message, shown):
    assert in_flags(message, main.commands["fit"]) == shown
