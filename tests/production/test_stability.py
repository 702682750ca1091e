import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import fastlogit as fl
from fastlogit.cli import main


def loans(seed, rows=4000, shift=0.0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.normal(40 + 10 * shift, 10, rows),
            "debt": random.lognormal(0, 1, rows),
            "plan": random.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2]),
        }
    )
    risk = fl.sigmoid(((frame.age - 50) / 10 + (frame.plan == "b")).to_numpy())
    return frame.assign(default=np.where(random.random(rows) < risk, "yes", "no"))


def psi(before, after):
    before, after = (np.asarray(counts) / np.sum(counts) for counts in (before, after))
    return ((after - before) * np.log(after / before)).sum()


def psi_of_numbers(before, after, cuts=None):
    cuts = np.nanquantile(before, np.arange(1, 10) / 10) if cuts is None else cuts
    return psi(
        *(np.bincount(np.where(np.isnan(x), len(cuts) + 1, np.digitize(x, cuts))) for x in (before, after))
    )


def rows_of(table):
    return table.to_pandas().set_index("column")


A, B = loans(0), loans(1, 3000, shift=0.8)
FAULTY = B.assign(age=B.age.mask(B.index < 300), plan=B.plan.mask(B.index >= 2850, "z"))


def test_the_index_is_the_textbooks():
    a, b = A.assign(debt=A.debt.mask(A.index < 100)), B.assign(debt=B.debt.mask(B.index < 600))
    with pytest.warns(fl.FastlogitWarning, match="'default', which the new rows lack"):
        found = rows_of(fl.stability(a, b.drop(columns="default")))
    expected = [psi_of_numbers(a[name], b[name]) for name in ("age", "debt")]
    expected.append(psi(*(own.plan.value_counts().sort_index() for own in (a, b))))
    assert found.psi.tolist() == pytest.approx(expected)
    assert found.loc["debt", ["missing_reference", "missing_new"]].tolist() == [0.025, 0.2]
    assert fl.stability(a.plan, b.plan)["psi"] == pytest.approx(expected[2:])
    assert not fl.stability(a, a)["psi"].any()
    assert fl.stability(a.iloc[:, :2].to_numpy(), b.iloc[:, :2].to_numpy())["psi"] == pytest.approx(
        expected[:2]
    )


@pytest.mark.parametrize("rare", [0, 1])
def test_a_column_with_one_usual_value_shows_its_drift(rare):
    before, after = (np.repeat([rare, 1 - rare], [count, 1000 - count]) for count in (30, 400))
    assert fl.stability(before, after)["psi"][0] == pytest.approx(psi([30, 970], [400, 600]))


def test_empty_bins_and_odd_columns_give_finite_indices():
    before = {"far": np.arange(100.0), "blank": np.full(100, np.nan), "wild": [np.inf, -np.inf] * 50}
    after = {"far": np.full(50, 1e9), "blank": np.ones(50), "wild": np.zeros(50)}
    found = fl.stability(before, after)["psi"]
    assert np.isfinite(found).all()
    assert (found > 0.25).all()


def test_rare_levels_that_a_small_sample_lacks_are_no_drift():
    before = {"c": ["usual"] * 100_000 + [f"rare {k}" for k in range(50)]}
    assert fl.stability(before, {"c": ["usual"] * 100})["psi"][0] < 1e-5


def test_a_model_gives_its_score_and_its_own_bins():
    model = fl.fit(A, "default ~ bins(age) + debt + plan", pos_label="yes")
    found = rows_of(fl.stability(A, B.drop(columns="default"), model)).psi
    assert found.index.tolist() == ["score", "age", "debt", "plan"]
    assert found["score"] == pytest.approx(psi_of_numbers(model.probability(A), model.probability(B)))
    assert found["age"] == pytest.approx(psi_of_numbers(A.age, B.age, model.cuts["age"]))


@pytest.mark.parametrize("transform", [None, "spline", "woe"])
def test_rows_that_the_model_refuses_are_counted(transform):
    model = fl.fit(A, "default", pos_label="yes", transform=transform)
    found = rows_of(fl.stability(A, FAULTY, model))
    assert found.loc["plan", ["new_levels", "new_level_share"]].tolist() == ["'z'", 0.05]
    assert found.missing_new["age"] == 0.1
    assert found.missing_new["score"] == (0.05 if transform == "woe" else 0.15)


@pytest.mark.parametrize("with_model", [False, True])
def test_files_and_polars_give_the_frames_answer(tmp_path, with_model):
    model = fl.fit(A, "default", pos_label="yes") if with_model else None
    faulty = FAULTY.assign(plan=FAULTY.plan.mask(FAULTY.index < 1000))
    for name, frame in (("a", A), ("b", faulty)):
        frame.to_parquet(tmp_path / f"{name}.parquet")
        for start in range(0, len(frame), 1000):
            frame[start : start + 1000].to_csv(tmp_path / f"{name}-{start}.csv", index=False)
    for first, second in ((A, faulty), (faulty, A)):
        expected, (a, b) = rows_of(fl.stability(first, second, model)), "ab" if first is A else "ba"
        for pair in (
            (tmp_path / f"{a}-*.csv", tmp_path / f"{b}-*.csv"),
            (tmp_path / f"{a}.parquet", second),
            (pl.from_pandas(first), tmp_path / f"{b}.parquet"),
        ):
            pd.testing.assert_frame_equal(rows_of(fl.stability(*pair, model)), expected)


def test_weights_count_rows():
    before, after = {"c": ["a", "b"], "n": [90, 10]}, {"c": ["a", "b"], "n": [50, 50]}
    assert fl.stability(before, after, sample_weight="n")["psi"] == pytest.approx([psi([90, 10], [50, 50])])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"new": B[:0]}, "no rows"),
        ({"new": {"other": [1]}}, "no column in common"),
        ({"new": B.assign(age="old")}, "age"),
        ({"new": B, "exclude": ["agee"]}, "agee"),
        ({"new": B, "model": "model.json"}, "fitted model"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(fl.InputError, match=message):
        fl.stability(A, **arguments)


def test_the_command_exits_with_4_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = fl.fit(A, "default", pos_label="yes")
    model.save("m.json")
    A.to_csv("a.csv", index=False)
    FAULTY.assign(month=["May", "June"] * 1500).to_csv("b.csv", index=False)

    def run(flags):
        return CliRunner().invoke(main, f"monitor b.csv --reference a.csv {flags}".split())

    assert [run(flags).exit_code for flags in ("", "--limit 9", "--html a.csv", "--limit nan")] == [
        4,
        0,
        2,
        2,
    ]
    result = run("--model m.json --target default --by month --json --html page.html")
    found, scored = json.loads(result.stdout), B[300:2850]
    assert result.exit_code == 4
    assert found["drifted"] == ["score", "age", "plan"]
    area = fl.auroc(scored.default, model.probability(scored), pos_label="yes")
    assert found["performance"]["auroc"] == pytest.approx(area)
    assert found["performance"]["segments"]["count"] == [1275, 1275]
    assert "leaves out 450 of 3,000 rows" in (tmp_path / "page.html").read_text("utf-8")
