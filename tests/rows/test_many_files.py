"""Folders of small files, and what is worked out once for rows that are read many times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastlogit as fl
from fastlogit.rows import spill
from fastlogit.rows.files import runs
from fastlogit.selection import folds, splitting

ROWS, FILES = 600, 6


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x, town = random.normal(size=ROWS), random.choice(["Oslo", "Bern", "Graz"], ROWS)
    y = (random.random(ROWS) < 1 / (1 + np.exp(-x))).astype(int)
    person = [f"p{number}" for number in random.integers(0, 200, ROWS)]
    return pd.DataFrame({"x": x, "town": town, "w": random.integers(1, 4, ROWS), "person": person, "y": y})


def saved(frame, folder):
    for number, rows in enumerate(np.split(np.arange(ROWS), FILES)):
        frame.iloc[rows].to_parquet(folder / f"part-{number}.parquet", index=False)
    return folder


@pytest.mark.parametrize("most_rows", [1, 250, ROWS])
@pytest.mark.parametrize("mapped_parts", [0, 2])
@pytest.mark.parametrize("cluster", [None, "person"])
def test_a_folder_gives_the_frames_model(frame, tmp_path, monkeypatch, most_rows, mapped_parts, cluster):
    monkeypatch.setattr(runs, "_MOST_ROWS", most_rows)
    monkeypatch.setattr(spill, "_MAPPED_PARTS", mapped_parts)
    folder = saved(frame, tmp_path)
    ours, expected = (fl.fit(X, "y", features=["x", "town"], cluster=cluster) for X in (folder, frame))
    for column in ("coef", "se"):
        assert_allclose(ours.coefficients()[column], expected.coefficients()[column], rtol=1e-8)
    assert_allclose(ours.probability(folder), expected.probability(frame), rtol=1e-8)


@pytest.mark.parametrize("row", [0, 99, 100, 345, 599])
@pytest.mark.parametrize(("column", "value"), [("x", np.nan), ("w", -1)])
def test_a_fault_is_laid_at_its_own_file_and_row(frame, tmp_path, row, column, value):
    frame.loc[row, column] = value
    with pytest.raises(fl.InputError, match=rf"row {row % 100 + 1} of \S*part-{row // 100}\.parquet"):
        fl.fit(saved(frame, tmp_path), "y", features=["x"], sample_weight="w")


def test_a_new_level_is_laid_at_its_own_file(frame, tmp_path):
    model = fl.fit(frame, "y", features=["x", "town"])
    frame.loc[345, "town"] = "Linz"
    with pytest.raises(fl.InputError, match=r"part-3\.parquet.*Linz"):
        model.probability(saved(frame, tmp_path))


@pytest.mark.parametrize("weights", [{}, {"sample_weight": "w", "weight_kind": "counts"}])
def test_folds_are_dealt_once_and_as_without_memory(frame, tmp_path, monkeypatch, weights):
    def losses():
        return fl.select(folder, "y", features=["x"], alphas=[1, 10], **weights).table["log_loss"]

    name, calls, folder = "deal_counts" if weights else "deal", [], saved(frame, tmp_path)
    deal = getattr(folds, name)
    monkeypatch.setattr(folds, name, lambda *arguments: calls.append(1) or deal(*arguments))
    remembered = losses()
    assert len(calls) == 1
    monkeypatch.setattr(splitting, "_REMEMBERED_BYTES", 0)
    assert np.array_equal(losses(), remembered)
    assert len(calls) > 10


@pytest.mark.parametrize("mark", ["-1.#IND", "1.#QNAN", "-nan", "-NaN"])
def test_a_mark_that_starts_like_a_number_is_missing_in_a_later_chunk(tmp_path, monkeypatch, mark):
    monkeypatch.setattr("fastlogit.rows.files.delimited.HEAD_BYTES", 64)
    lines = [f"{row % 7}.5,{row % 3},{row % 2}" for row in range(200)]
    lines[150] = f"{mark},1,0"
    lines[160] = f"1.5,{mark},0"
    (path := tmp_path / "data.csv").write_text("\n".join(["a,b,y", *lines, ""]))
    with pytest.raises(fl.InputError, match=r"'a' of X has 1 missing value.*row 151"):
        fl.fit(path, "y")
    with pytest.warns(fl.FastlogitWarning, match="Dropped 2"):
        fl.fit(path, "y", missing="drop")
