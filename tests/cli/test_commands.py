"""The commands, as a nightly job runs them."""

import json
import math
import os
import re
import shlex
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import fastlogit as fl
from benchmarks import reference
from fastlogit.cli import main
from fastlogit.cli.held_out import choose_test_rows
from fastlogit.rows.files.reader import training_reader
from fastlogit.rows.parts import Part
from tests import r_reference

A = "id,x,y\n" + "".join(f"00{i},{i // 4},{y}\n" for i, y in enumerate("00010111"))
FIT_A = "fit a.csv --target y --features x -o a.json"
FIT_DEFAULT = (
    "fit default.csv --target default --pos-label Yes --features student,balance,income -o model.json"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(A)


@pytest.fixture
def default():
    data = r_reference.rows("default_full")
    data.to_csv("default.csv", index=False)
    return data


def run(line, code=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def answer(line):
    return json.loads(run(line + " --json").stdout, parse_constant=pytest.fail)


def failure(line, code=2):
    result = run(line, code)
    assert not result.stdout
    return result.stderr


def by_term(facts, column="coef"):
    return {row["term"]: row[column] for row in facts["coefficients"]}


def process(script, *arguments, **options):
    command = [sys.executable, "-c", script, *arguments]
    environment = os.environ | {"PYTHONPATH": str(Path(fl.__file__).parents[1])}
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False, **options)


def test_fit_show_and_evaluate_match_r(default):
    expected, facts = r_reference.answers("default_full"), answer(FIT_DEFAULT + " --threads 1")
    assert by_term(facts) == pytest.approx(expected["coef"], rel=1e-8)
    assert by_term(facts, "se") == pytest.approx(expected["se"], rel=1e-8)
    assert answer("show model.json") == facts
    assert "student[Yes]" in run("show model.json").stdout

    report = answer("evaluate default.csv --target default --model model.json")
    assert report["auroc"] == pytest.approx(expected["auroc"], rel=1e-9)
    run("predict model.json default.csv --keep default -o scores.parquet")
    assert answer("evaluate scores.parquet --target default --pos-label Yes --score probability") == report


def test_three_classes():
    expected, data = r_reference.answers("beps"), r_reference.rows("beps")
    data.to_parquet("beps.parquet")
    features = ",".join(expected["features"])
    facts = answer(f"fit beps.parquet --target vote --features {features} -o model.json")
    for row in facts["coefficients"]:
        assert row["coef"] == pytest.approx(expected["coef"][row["class"]][row["term"]], rel=1e-7)
    run("predict model.json beps.parquet -o scores.csv")
    scores = pd.read_csv("scores.csv")
    assert list(scores) == [*(f"probability_{party}" for party in sorted(set(data.vote))), "prediction"]
    assert pd.crosstab(data.vote, scores.prediction).to_dict("index") == expected["confusion_argmax"]
    report = answer("evaluate beps.parquet --target vote --model model.json")
    assert report["auroc"] == pytest.approx(expected["auroc"], rel=1e-9)


def test_proportions_with_trials():
    r_reference.rows("menarche").to_csv("menarche.csv", index=False)
    facts = answer("fit menarche.csv --target proportion --weight total --features age -o model.json")
    assert by_term(facts) == pytest.approx(r_reference.answers("menarche")["coef"], rel=1e-8)


@pytest.mark.parametrize(
    ("flags", "intercept", "slope"),
    [
        ("", -math.log(3), math.log(9)),
        ("--weight w", -math.log(6), math.log(24)),
        ("--offset ten", -10 - math.log(3), math.log(9)),
        ("--alpha 0.25 --l1-ratio 1", math.log(5 / 11), 2 * math.log(11 / 5)),
        ("--pos-label 0", math.log(3), -math.log(9)),
    ],
)
def test_closed_forms(flags, intercept, slope):
    pd.read_csv("a.csv").assign(w=[3, 1, 2, 1, 1, 2, 1, 1], ten=10).to_csv("a.csv", index=False)
    assert by_term(answer(f"{FIT_A} {flags}")) == pytest.approx(
        {"intercept": intercept, "x": slope}, rel=1e-9
    )
    run("predict a.json a.csv -o scores.csv")
    z = intercept + slope * np.repeat([0, 1], 4) + 10 * ("offset" in flags)
    np.testing.assert_allclose(pd.read_csv("scores.csv").probability, 1 / (1 + np.exp(-z)), rtol=1e-9)


def test_separation_has_its_own_exit_code():
    Path("a.csv").write_text("x,y\n0,0\n0,0\n0,0\n0,1\n1,1\n1,1\n")
    assert "--firth" in failure(FIT_A, code=3)
    assert not Path("a.json").exists()
    assert list(by_term(answer(FIT_A + " --firth")).values()) == pytest.approx(
        np.log([3 / 7, 35 / 3]), rel=1e-7
    )


def test_a_collinear_column_is_one_warning():
    pd.read_csv("a.csv").eval("rest = 1 - x").to_csv("a.csv", index=False)
    result = run("fit a.csv --target y --features x,rest -o a.json --json")
    assert re.fullmatch(r"Warning: .*rest.*\n", result.stderr)
    assert by_term(json.loads(result.stdout), "se")["rest"] is None


@pytest.mark.parametrize(("no", "yes"), [("1", "2"), ("paid", "late")])
def test_other_labels_need_the_flag(no, yes):
    pd.read_csv("a.csv").assign(y=lambda data: np.where(data.y, yes, no)).to_csv("a.csv", index=False)
    assert "--pos-label" in failure(FIT_A)
    assert by_term(answer(f"{FIT_A} --pos-label {yes}"))["x"] == pytest.approx(math.log(9))
    run("predict a.json a.csv -o scores.csv")
    assert pd.read_csv("scores.csv", dtype=str).prediction.tolist() == [no] * 4 + [yes] * 4


@pytest.mark.parametrize("name", ["scores.csv", "scores.csv.gz", "scores.parquet"])
def test_predict_keeps_identifiers_and_order(name):
    run(FIT_A)
    Path("new.csv").write_text("x,id\n1.0,007\n0,010\n")
    run(f"predict a.json new.csv --keep id,x -o {name}")
    scores = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, dtype={"id": str, "x": str})
    assert scores.to_dict("list") == {
        "id": ["007", "010"],
        "x": ["1.0", "0"],
        "probability": pytest.approx([0.75, 0.25]),
        "prediction": [1, 0],
    }


def test_a_probability_equal_to_the_threshold_is_positive():
    run(FIT_A)
    lowest = fl.load("a.json").probability(pd.DataFrame({"x": [0.0]})).item()
    run(f"predict a.json a.csv --threshold {lowest!r} -o scores.csv")
    assert pd.read_csv("scores.csv").prediction.all()


def test_levels_absent_and_new():
    pd.read_csv("a.csv").assign(x=list("uuuuvvvv")).to_csv("a.csv", index=False)
    run(FIT_A)
    Path("new.csv").write_text("x\nv\nw\n")
    assert re.search(r"row 2, column 'x'.*'w'.*--unseen", failure("predict a.json new.csv -o scores.csv"))
    run("predict a.json new.csv --unseen baseline -o scores.csv")
    assert pd.read_csv("scores.csv").probability.tolist() == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    "levels",
    [
        (9, 10),
        ("9", "10"),
        (False, True),
        (0.5, 2.0),
        ("007", "7"),
        (" a", "b"),
        (date(2024, 1, 31), date(2024, 2, 1)),
    ],
)
@pytest.mark.parametrize(("fitted", "scored"), [("a.csv", "a.parquet"), ("a.parquet", "a.csv")])
def test_a_model_scores_the_other_format(levels, fitted, scored):
    data = pd.read_csv("a.csv").assign(x=np.repeat(levels, 4))
    data.to_csv("a.csv", index=False)
    data.to_parquet("a.parquet")
    run(f"fit {fitted} --target y --features x --categorical x -o a.json")
    run(f"predict a.json {scored} -o scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv").probability, np.repeat([0.25, 0.75], 4))


@pytest.mark.parametrize("levels", [list("uuuuvvwx"), [1, 1, 1, 1, 2, 2, 3, 4]])
def test_pooled_levels_are_known(levels):
    pd.read_csv("a.csv").assign(x=levels).to_csv("a.csv", index=False)
    run(FIT_A + " --categorical x --min-count 3")
    run("predict a.json a.csv -o scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv").probability, np.repeat([0.25, 0.75], 4))


@pytest.mark.parametrize(
    "kind", [pa.float16(), pa.uint64(), pa.bool_(), pa.decimal128(25, 2), pa.string_view()]
)
def test_parquet_types(kind):
    data = pa.Table.from_pandas(pd.read_csv("a.csv"))
    pq.write_table(pa.table({"x": data["x"].cast(kind), "y": data["y"], "tags": [[1]] * 8}), "a.parquet")
    assert "'tags' holds list" in failure("fit a.parquet --target y -o a.json")
    run("fit a.parquet --target y --features x -o a.json")
    run("predict a.json a.parquet --keep tags -o scores.parquet")
    np.testing.assert_allclose(pd.read_parquet("scores.parquet").probability, np.repeat([0.25, 0.75], 4))


def test_missing_values_are_never_dropped_in_silence():
    Path("a.csv").write_text(A + "008,,1\n009,1,1\n010,1,\n")
    assert re.search(r"a\.csv, row 9, column 'x'.*--missing", failure(FIT_A))
    result = run(FIT_A + " --missing drop --json")
    assert "2" in result.stderr
    assert by_term(json.loads(result.stdout))["x"] == pytest.approx(math.log(12))
    assert "missing values: 2" in run("evaluate a.csv --target y --model a.json --missing drop").stderr
    assert "row 9" in failure("predict a.json a.csv -o scores.csv")
    run("predict a.json a.csv --missing empty -o scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv").probability[7:], [0.8, np.nan, 0.8, 0.8])


def test_test_rows_shape_neither_the_model_nor_its_threshold(default):
    facts = answer(FIT_DEFAULT + " --test-size 0.25 --seed 3 --threshold f1 --html report.html")
    X, y = r_reference.dummy_coded("default_full")
    raw = Part(None, "default")
    batches = training_reader(fl.Files("default.csv"), raw, [], [])()
    y, test = y == "Yes", choose_test_rows(batches, raw, "error", 0.25, 3)
    assert (test.sum(), y[test].sum()) == (2500, 83)
    intercept, coef, _ = reference.newton_fit(X[~test], y[~test])
    assert sorted(by_term(facts).values()) == pytest.approx(sorted([intercept, *coef]), rel=1e-8)
    p = reference.sigmoid(X @ coef + intercept)
    assert facts["test"]["auroc"] == pytest.approx(reference.auroc(y[test], p[test]), rel=1e-9)
    order = np.argsort(-p[~test])
    f1 = 2 * np.cumsum(y[~test][order]) / (y[~test].sum() + np.arange(1, len(order) + 1))
    assert fl.load("model.json").threshold == pytest.approx(p[~test][order][f1.argmax()], rel=1e-7)
    assert "<svg" in (page := Path("report.html").read_text("utf-8")) or "<img" in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nothing.csv --target y -o m.json", "No file matches"),
        ("fit a.csv --target why -o m.json", "no column 'why'"),
        ("fit a.csv --target y --features x,y -o m.json", "'y'"),
        ("fit a.csv --target y --features x,Y -o m.json", "'Y'"),
        ("fit a.csv --target y --features x --categorical z -o m.json", "'z'"),
        ("fit a.csv --target y -o nowhere/m.json", "folder does not exist"),
        ("fit a.csv --target y -o ./a.csv", "also an input"),
        ("fit a.csv --target y -o m.json --html m.json", "another output"),
        ("fit a.csv --target y -o m.json --encoding klingon", "--encoding"),
        ("fit a.csv --target y -o m.json --threshold best", "youden"),
        ("predict a.json '*.csv' -o a.csv", "also an input"),
        ("predict a.json a.csv -o scores.xlsx", ".parquet"),
        ("predict a.json a.csv --keep probability -o s.csv", "--keep"),
        ("predict a.csv a.json -o s.csv", "a.csv"),
        ("evaluate a.csv --target y", "--model or --score"),
        ("evaluate a.csv --target id --model a.json", "row 3, column 'id'"),
    ],
)
def test_a_mistake_is_one_message(line, message):
    run(FIT_A)
    assert message in failure(line)
    assert sorted(os.listdir()) == ["a.csv", "a.json"]
    assert Path("a.csv").read_text() == A


INTERRUPTED = """
import os, resource, sys, time
from fastlogit.cli import main, scoring
from fastlogit.rows.files import delimited

delimited.HEAD_BYTES = 1000
score, stop = scoring.probability, int(sys.argv.pop())

def probability(model, batch, *rest):
    p = score(model, batch, *rest)
    if batch.first_row > 1 and stop:
        os.kill(os.getpid(), stop)
        time.sleep(30)
    elif batch.first_row > 1:
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
    return p

scoring.probability = probability
main()
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL", "full disk"])
def test_an_earlier_output_survives(default, stop):
    run(FIT_DEFAULT)
    Path("scores.csv").write_text("yesterday")
    arguments = ["predict", "model.json", "default.csv", "-o", "scores.csv"]
    result = process(INTERRUPTED, *arguments, str(int(getattr(signal, stop, 0))))
    assert result.returncode == {"SIGINT": 130, "SIGTERM": 143, "SIGKILL": -9, "full disk": 2}[stop]
    assert "Traceback" not in result.stderr
    assert Path("scores.csv").read_text() == "yesterday"
    assert stop == "SIGKILL" or not list(Path().glob(".*"))


def test_help_imports_nothing_heavy():
    result = process(
        "import sys; from fastlogit.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "sys.exit(sorted({'numba', 'numpy', 'pyarrow'} & set(sys.modules)) or 0)"
    )
    assert (result.returncode, result.stderr, result.stdout.count("Example")) == (0, "", len(main.commands))


def test_the_demo_needs_no_extra_and_finds_the_truth():
    bare = (
        "import sys; sys.modules.update(dict.fromkeys('pyarrow pandas matplotlib sklearn dask'.split()))\n"
        "from fastlogit.cli import main; main()"
    )
    result = process(bare, "demo", "--rows", "200000")
    assert result.returncode == 0, result.stderr
    assert re.search(r"late_payments +home +job +default\n +[\d,]+ +\S+ +\d+ +[a-z]+ ", result.stdout)
    estimates = re.findall(r"^\w.* ([\d.]+) +([\d.]+) +([\d.]+) +([\d.]+)$", result.stdout, re.MULTILINE)
    assert len(estimates) == 9
    for fitted, low, high, true in np.array(estimates, float):
        assert abs(fitted - true) < high - low
    ours, best = re.search(r"AUROC +(\S+) +(\S+)", result.stdout).groups()
    assert float(ours) == pytest.approx(float(best), abs=0.002)
    assert "'files' extra" in process(bare, *FIT_A.split()).stderr


def test_the_command_spares_pandas_and_reads_nanoseconds_without_it():
    random = np.random.default_rng(0)
    times = pd.to_datetime(10**18 + 123 + random.integers(0, 3, 200) * 10**15)
    x = np.where(random.random(200) < 0.1, np.nan, random.normal(size=200))
    frame = pd.DataFrame({"x": x, "time": times, "y": random.integers(0, 2, 200)})
    frame.to_parquet("times.parquet")
    script = (
        "import sys; from fastlogit.__main__ import run\n"
        "try: run()\nfinally: assert 'pandas' not in sys.modules"
    )
    for line in (
        "fit times.parquet --target y --categorical time --missing indicator -o m.json",
        "predict m.json times.parquet -o scores.parquet",
    ):
        result = process(script, *line.split())
        assert (result.returncode, result.stderr) == (0, "")
    expected = fl.fit(frame, "y", categorical=["time"], missing="indicator").probability(frame)
    assert pd.read_parquet("scores.parquet").probability.to_numpy() == pytest.approx(expected)
