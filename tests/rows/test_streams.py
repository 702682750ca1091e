"""Files, batches and Dask give the fit that the same rows give in memory."""

import os
import pickle
import signal
import tempfile
from contextlib import ExitStack
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster

import fastlogit as fl
from benchmarks import reference
from fastlogit.rows.dask_parts import DaskParts
from fastlogit.rows.files import delimited, parquet
from fastlogit.rows.spill import Spilled
from tests import r_reference

ROWS = 3000
NUMBERS = ["a", "b"]
FEATURES = ["a", "b", "town", "code"]
FITS = {
    "categories": {"y": "y"},
    "weights and offset": {"y": "y", "sample_weight": "w", "offset": "shift"},
    "clusters": {"y": "y", "cluster": "family"},
    "lasso": {"y": "y", "alpha": 12.0, "l1_ratio": 1.0},
    "three classes": {"y": "grade"},
}


@pytest.fixture(scope="module")
def frame():
    """Sorted by class and town, so that parts hold one class and levels come late."""
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, ROWS))
    data = pd.DataFrame({"a": a, "b": 2000 + 30 * b, "town": random.choice(["Ulm", "Bern", "Graz"], ROWS)})
    z = a - 0.5 * b + (data.town == "Ulm") + random.logistic(size=ROWS)
    data = data.assign(
        code=random.choice([9, 10, 11], ROWS),
        y=(z > 0).astype(int),
        grade=np.array(["low", "mid", "top"])[np.digitize(z, [-1, 1])],
        w=random.integers(0, 4, ROWS),
        shift=random.normal(size=ROWS) / 4,
        family=random.integers(0, 200, ROWS),
    )
    return data.sort_values(["y", "town"], ascending=False, ignore_index=True)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with dask.config.set(scheduler=cluster):
        yield cluster


def fit(X, case):
    return fl.fit(X, features=FEATURES, categorical=["code"], tol=1e-10, **FITS[case])


def assert_same(model, expected):
    assert list(model.terms) == list(expected.terms)
    assert list(model.classes) == list(expected.classes)
    assert model.n_rows == expected.n_rows
    for column in ("coef", "se"):
        np.testing.assert_allclose(model.coefficients()[column], expected.coefficients()[column], 1e-8, 1e-11)


def pieces(frame):
    return [
        frame.iloc[start:stop] for start, stop in [(0, 0), (0, 500), (500, 500), (500, 2200), (2200, ROWS)]
    ]


def as_dask(frame):
    return dd.from_delayed([dask.delayed(piece) for piece in pieces(frame)], meta=frame.iloc[:0])


@pytest.mark.parametrize("case", FITS)
@pytest.mark.parametrize("source", ["csv", "parquet", "glob", "batches", "dask"])
def test_every_source_gives_the_fit_in_memory(frame, tmp_path, monkeypatch, source, case):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 5000)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 50_000)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 1)
    if source == "csv":
        frame.to_csv(X := tmp_path / "data.csv", index=False)
    elif source == "parquet":
        frame.to_parquet(X := tmp_path / "data.parquet")
    elif source == "glob":
        for number, piece in enumerate(pieces(frame)):
            piece.to_csv(tmp_path / f"{number}.csv.gz", index=False)
        X = str(tmp_path / "*.csv.gz")
    else:
        X = partial(pieces, frame) if source == "batches" else as_dask(frame)
    assert_same(fit(X, case), fit(frame, case))


def test_a_file_matches_r(tmp_path):
    expected = r_reference.answers("default_full")
    r_reference.rows("default_full").to_csv(tmp_path / "default.csv", sep=";", decimal=",", index=False)
    model = fl.fit(tmp_path / "default.csv", "default", features=expected["features"], pos_label="Yes")
    table = model.coefficients()
    for column in ("coef", "se"):
        assert dict(zip(table["term"], table[column], strict=True)) == pytest.approx(
            expected[column], rel=1e-8
        )


@pytest.mark.parametrize("matrix", [np.asarray, scipy.sparse.csr_array])
def test_tuples_may_reuse_their_buffers(frame, matrix):
    X, y, w = frame[NUMBERS].to_numpy(), frame.y.to_numpy(), frame.w.to_numpy()

    def batches():
        buffer = np.empty((500, 2))
        for start in range(0, ROWS, 500):
            rows = slice(start, start + 500)
            buffer[:] = X[rows]
            yield matrix(buffer), y[rows], w[rows]

    intercept, coef, _ = reference.newton_fit(X, y, sample_weight=w)
    model = fl.fit(batches, None)
    np.testing.assert_allclose([model.intercept, *model.coef], [intercept, *coef], rtol=1e-8)


def test_streams_refuse_what_they_cannot_match_up(frame, tmp_path):
    frame.to_parquet(tmp_path / "data.parquet")
    with pytest.raises(fl.InputError, match="y must be the name"):
        fl.fit(tmp_path / "data.parquet", frame.y)
    with pytest.raises(fl.InputError, match="no rows"):
        fl.fit(list, "y")
    with pytest.raises(fl.InputError, match="No file matches"):
        fl.fit(tmp_path / "*.csv", "y")
    with pytest.raises(fl.InputError, match="3,000 rows but y has 2,999"):
        fl.fit(da.from_array(frame[NUMBERS].to_numpy(), 700), frame.y.to_numpy()[1:])


def test_spilled_parts_come_back_whole_and_have_no_name(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    values = np.arange(60.0).reshape(12, 5)
    parts = [[values, values.T, values[::2, 1]], [np.empty(0)], [np.arange(3, dtype="u1"), np.ones(5, "f4")]]
    with ExitStack() as cleanup:
        spilled = Spilled(parts, cleanup)
        np.testing.assert_equal(list(spilled.gather(list)), parts)
        assert os.name == "nt" or not list(tmp_path.iterdir())


@pytest.mark.parametrize("labels", ["array", "other chunks", "series", "unknown chunks"])
def test_dask_arguments_are_cut_like_x(frame, labels):
    X, y = frame[NUMBERS].to_numpy(), frame.y.to_numpy()
    given = {
        "array": y,
        "other chunks": da.from_array(y, 450),
        "series": as_dask(frame).y,
        "unknown chunks": as_dask(frame).y.to_dask_array(),
    }[labels]
    expected = fl.fit(X, y)
    assert_same(fl.fit(da.from_array(X, (700, 1)), given), expected)
    np.testing.assert_allclose(fl.fit(as_dask(frame)[NUMBERS], given).coef, expected.coef, rtol=1e-8)


def test_parquet_keeps_the_declared_order_of_levels(frame, tmp_path):
    data = frame.astype({"town": pd.CategoricalDtype(["Ulm", "Wien", "Bern", "Graz"], ordered=True)})
    data.to_parquet(path := tmp_path / "data.parquet")
    for X in (path, dd.read_parquet(path)):
        assert list(fl.fit(X, "y", features=["town"]).terms)[-2:] == ["town[Bern]", "town[Graz]"]


def test_a_missing_value_is_traced_to_its_file(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,0\n2,1\n")
    (tmp_path / "b.csv").write_text("x,y\n1,1\n,0\n")
    with pytest.raises(fl.InputError, match=r"'x'.* row 2 of .*b\.csv"):
        fl.fit(tmp_path / "*.csv", "y")


@pytest.mark.parametrize("case", ["categories", "three classes"])
def test_scores_of_a_dask_frame_are_lazy(frame, case):
    model = fit(frame, case)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = model.probability(as_dask(frame)), model.predict(as_dask(frame))
    np.testing.assert_array_equal(lazy[0].compute(), model.probability(frame))
    np.testing.assert_array_equal(lazy[1].compute(), model.predict(frame))


def test_metrics_take_dask_columns(frame):
    model, data = fit(frame, "categories"), as_dask(frame)
    lazy, p = model.probability(data), model.probability(frame)
    assert fl.auroc(data.y, lazy) == pytest.approx(reference.auroc(frame.y.to_numpy(), p), rel=1e-15)
    for metric in (fl.auroc, fl.log_loss, fl.average_precision, fl.brier):
        assert metric(data.y, lazy, sample_weight=data.w) == metric(frame.y, p, sample_weight=frame.w)
    assert fl.evaluate(data.y, lazy).to_dict() == fl.evaluate(frame.y, p).to_dict()


@pytest.mark.parametrize("case", FITS)
def test_a_cluster_gives_the_fit_in_memory(frame, client, case):
    assert_same(fit(as_dask(frame), case), fit(frame, case))


def test_a_cluster_reports_bad_input(frame, client):
    with pytest.raises(fl.InputError, match=r"'a'.* row 100 of partition 3"):
        fit(as_dask(frame.assign(a=frame.a.mask(frame.index == 600))), "categories")


def test_rows_stay_on_the_workers(client, monkeypatch):
    random = da.random.default_rng(0)
    X = random.normal(size=(400_000, 10), chunks=(100_000, 10))
    y = X[:, 0] + random.logistic(size=400_000, chunks=100_000) > 0
    gather, sizes = DaskParts.gather, []

    def measured(self, function):
        results = gather(self, function)
        sizes.append(len(pickle.dumps((function, results))))
        return results

    monkeypatch.setattr(DaskParts, "gather", measured)
    assert fl.fit(X, y).coef[0] == pytest.approx(1, abs=0.02)
    assert 0 < max(sizes) < 50_000


def test_a_fit_outlives_a_worker(frame, client, monkeypatch):
    gather, passes = DaskParts.gather, []

    def killing(self, function):
        passes.append(function)
        if len(passes) == 3:
            holder = max(client.has_what().items(), key=lambda item: len(item[1]))[0]
            os.kill(client.run(os.getpid)[holder], signal.SIGTERM)
        return gather(self, function)

    monkeypatch.setattr(DaskParts, "gather", killing)
    assert_same(fit(as_dask(frame), "categories"), fit(frame, "categories"))
    assert len(passes) > 3
