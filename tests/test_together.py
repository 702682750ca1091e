"""Every way to fit and to pass data gives the metrics of one oracle: scikit-learn on plain arrays."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from distributed import Client
from sklearn import linear_model, metrics

import fastlogit as fl
from fastlogit.cli import main
from fastlogit.sklearn import LogisticRegression

ROWS = 1500
random = np.random.default_rng(0)
DATA = pd.DataFrame({"key": random.permutation(ROWS), "x": random.normal(size=ROWS)})
latent = DATA.x + random.logistic(size=ROWS)
DATA = DATA.assign(
    y=(latent > 0).astype(int), w=random.random(ROWS), o=random.normal(size=ROWS), g=DATA.key % 50
)
GRADE = pd.cut(latent, [-np.inf, -1, 1, np.inf], labels=["low", "mid", "high"])
SHUFFLES = {
    "merge": lambda F: F[["key", "x", "g"]].merge(F[["key", "y", "w", "o"]], on="key", broadcast=False),
    "shuffle": lambda F: F.shuffle("g"),
    "set_index": lambda F: F.set_index("g", drop=False),
    "sort_values": lambda F: F.sort_values("g"),
    "groupby": lambda F: F.groupby("key").max(split_out=3).reset_index(),
    "sample": lambda F: F.sample(frac=1),
    "drop_duplicates": lambda F: F.drop_duplicates(split_out=3),
}


def oracle(y):
    p = linear_model.LogisticRegression(C=np.inf, tol=1e-10).fit(DATA[["x"]], y).predict_proba(DATA[["x"]])
    p = p[:, 1] if p.shape[1] == 2 else p
    return pytest.approx((metrics.roc_auc_score(y, p, multi_class="ovr"), metrics.log_loss(y, p)), rel=1e-5)


@pytest.mark.parametrize("way", ["fit", "estimator", "command", "loaded", "file"])
@pytest.mark.parametrize("labels", ["plain", "categorical", "arrow"])
def test_classes_keep_their_columns(tmp_path, way, labels):
    X, plain = DATA[["x"]], GRADE.to_numpy(str)
    y = {"plain": plain, "categorical": GRADE, "arrow": pa.array(GRADE)}[labels]
    rows, saved = str(tmp_path / "rows.parquet"), str(tmp_path / "model.json")
    X.assign(y=plain if labels == "plain" else GRADE).to_parquet(rows)
    if way == "command":
        assert CliRunner().invoke(main, ["fit", rows, "--target", "y", "-o", saved]).exit_code == 0
    elif way == "loaded":
        fl.fit(X, y).save(saved)
    p = {
        "fit": lambda: fl.fit(X, y).probability(X),
        "estimator": lambda: LogisticRegression(C=np.inf).fit(X, y).predict_proba(X),
        "file": lambda: fl.fit(rows, "y").probability(rows),
    }.get(way, lambda: fl.load(saved).probability(X))()
    assert (fl.auroc(plain, p), fl.log_loss(plain, p)) == oracle(plain)
    named = {"classes": sorted(set(plain))}
    assert (fl.auroc(y, p, **named), fl.log_loss(y, p, **named)) == oracle(plain)


def check_rows_pair_up(F):
    model = fl.fit(F[["x"]], F.y, sample_weight=F.w, offset=F.o, cluster=F.g)
    expected = fl.fit(DATA[["x"]], DATA.y, sample_weight=DATA.w, offset=DATA.o, cluster=DATA.g)
    np.testing.assert_allclose(model.coefficients()["se"], expected.coefficients()["se"], rtol=1e-6)
    np.testing.assert_allclose(model.coef, expected.coef, rtol=1e-6)
    plain = fl.fit(DATA[["x"]], DATA.y)
    p = fl.sigmoid(fl.log_odds(F[["x"]], plain.coef, plain.intercept))
    assert (fl.auroc(F.y, plain.probability(F)), fl.log_loss(F.y, p)) == oracle(DATA.y)
    assert fl.gradient(F[["x"]], F.y, plain.coef, plain.intercept).coef == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_dask_after_a_shuffle(shuffle):
    check_rows_pair_up(SHUFFLES[shuffle](dd.from_pandas(DATA, 4)))


def test_dask_after_a_shuffle_on_a_cluster():
    with Client(processes=False, n_workers=2, dashboard_address=None, set_as_default=False) as client:  # noqa: SIM117
        with dask.config.set({"scheduler": client, "dataframe.shuffle.method": "p2p"}):
            F = SHUFFLES["merge"](dd.from_pandas(DATA, 4))
            check_rows_pair_up(F)
            with pytest.raises(fl.InputError, match="persist"):
                fl.fit(F[["x"]], F.y.values)


def test_dask_partitions_that_fuse(tmp_path):
    dd.from_pandas(DATA, 6).to_parquet(tmp_path)
    check_rows_pair_up(dd.read_parquet(tmp_path))


def test_arguments_that_cannot_share_a_shuffle_are_refused_until_it_is_persisted():
    F = SHUFFLES["merge"](dd.from_pandas(DATA, 4))
    for y in (F.y.values, F.y.compute()):
        with pytest.raises(fl.InputError, match="persist"):
            fl.fit(F[["x"]], y)
    F = F.persist()
    np.testing.assert_allclose(fl.fit(F[["x"]], F.y.values).coef, fl.fit(DATA[["x"]], DATA.y).coef)
