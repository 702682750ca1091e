import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss, roc_auc_score, roc_curve

import fastlogit as fl
from fastlogit.kernels.metrics import resampling


def scores(rows=1003):
    rng = np.random.default_rng(0)
    p = rng.uniform(0.02, 0.9, rows).round(2)
    return (rng.random(rows) < p).astype(int), p


def reference(y, p, w=None):
    fpr, tpr, _ = roc_curve(y, p, sample_weight=w)
    area, precision, loss, brier = (
        metric(y, p, sample_weight=w)
        for metric in (roc_auc_score, average_precision_score, log_loss, brier_score_loss)
    )
    return [area, precision, abs(tpr - fpr).max(), loss, brier]


@pytest.mark.parametrize("kind", [None, "counts", "sampling"])
def test_values_and_errors_match_a_plain_bootstrap(kind):
    (y, p), rng = scores(403), np.random.default_rng(1)
    w = np.ones(403) if kind is None else np.arange(403) % 4.0
    table = fl.bootstrap_metrics(y, p, sample_weight=kind and w, weight_kind=kind or "auto")
    assert table["metric"].tolist() == ["auroc", "average_precision", "ks", "log_loss", "brier"]
    assert_allclose(table["value"], reference(y, p, w), rtol=1e-12)
    units = np.repeat(np.arange(403), w.astype(int)) if kind == "counts" else np.flatnonzero(w)
    picks = [rng.choice(units, len(units)) for _ in range(150)]
    drawn = [reference(y[i], p[i], w[i] if kind == "sampling" else None) for i in picks]
    assert_allclose(table["se"], np.std(drawn, axis=0), rtol=0.2)
    assert_allclose(table["high"] - table["low"], 3.92 * table["se"], rtol=0.1)


def test_the_error_of_auroc_is_delongs():
    y, p = scores(5000)
    table = fl.bootstrap_metrics(y, fl.logit(p), 4000)
    assert len(table) == 3
    assert table["se"][0] == pytest.approx(fl.auroc_interval(y, p).se, rel=0.04)


def test_clusters_are_drawn_whole():
    y, p = scores()
    copies = fl.bootstrap_metrics(np.tile(y, 5), np.tile(p, 5), cluster=np.tile(np.arange(1003), 5))
    assert_allclose(copies["se"], fl.bootstrap_metrics(y, p)["se"], rtol=0.12)


def test_draws_are_uniform():
    copies = np.zeros((4000, 7), np.uint8)
    for seed, own in zip(np.random.SeedSequence(0).generate_state(4000, np.uint64), copies, strict=True):
        resampling.draw(seed, 7, np.empty(4, np.uint64), own)
    assert (copies.sum(axis=1) == 7).all()
    assert_allclose(copies.mean(axis=0), 1, atol=0.06)
    assert_allclose(np.cov(copies.T), np.eye(7) - 1 / 7, atol=0.08)


def test_draws_follow_the_seed_and_not_the_threads():
    y, p = scores()
    try:
        tables = [fl.set_threads(count) or fl.bootstrap_metrics(y, p, 50).to_dict() for count in (1, 3)]
    finally:
        fl.set_threads(None)
    assert tables[0] == tables[1] != fl.bootstrap_metrics(y, p, 50, seed=1).to_dict()


def test_awkward_samples():
    with pytest.warns(fl.FastlogitWarning, match="only one class"):
        table = fl.bootstrap_metrics([0, 0, 1, 1, 0], [0.1, 0.5, 0.0, 0.7, 0.2])
    assert table["value"][3] == table["high"][3] == np.inf
    y, p = scores()
    with pytest.raises(fl.InputError, match="counts or sampling"):
        fl.bootstrap_metrics(y, p, sample_weight=1 + y)
    with pytest.raises(fl.InputError, match="one group"):
        fl.bootstrap_metrics(y, p, cluster=0 * y)


def test_auroc_by_column():
    rng = np.random.default_rng(0)
    S, Y, w = rng.normal(size=(300, 4)).round(1), rng.integers(0, 2, (300, 4)), rng.random(300)
    words = np.where(Y[:, 0], "yes", "no")
    expected = [roc_auc_score(Y[:, 0], s, sample_weight=w) for s in S.T]
    assert_allclose(fl.auroc_by_column(words, pd.DataFrame(S), sample_weight=w, pos_label="yes"), expected)
    assert_allclose(fl.auroc_by_column(Y, S), roc_auc_score(Y, S, average=None))
    Y = Y.astype(float)
    S[:50, 0], Y[:50, 1], Y[:, 3] = np.nan, np.nan, 0
    for labels in (Y, pd.DataFrame(Y).astype("Int8")):
        with pytest.warns(fl.FastlogitWarning, match="1 of 4 columns"):
            areas = fl.auroc_by_column(labels, S)
        assert_allclose(areas[:2], roc_auc_score(Y[50:, :2], S[50:, :2], average=None))
        assert np.isnan(areas[3])
    with pytest.raises(fl.InputError, match="2 columns"):
        fl.auroc_by_column(Y[:, :2], S)
