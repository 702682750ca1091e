import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score

import fastlogit as fl
from fastlogit.selection.splitting import deal, deal_counts
from tests.fitting.oracles import problem, stacked

ALPHAS = [0.1, 300, 10]
WEIGHT = 1.0 + np.arange(300) % 3
METRICS = {
    "log_loss": log_loss,
    "auroc": lambda y, p, **options: roc_auc_score(y, p, multi_class="ovr", **options),
}


def held_out_scores(X, y, train, held, metric="log_loss", weight=None, **options):
    weight = np.ones(len(y)) if weight is None else weight
    models = (fl.fit(X[train], y[train], sample_weight=weight[train], alpha=a, **options) for a in ALPHAS)
    return [METRICS[metric](y[held], m.probability(X[held]), sample_weight=weight[held]) for m in models]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("form", "weight"), [(np.asarray, None), (sparse.csr_array, WEIGHT)])
def test_cross_validation_equals_a_loop_over_copies(classes, metric, form, weight):
    X, y = problem(columns=20, classes=classes)
    chosen = fl.select(
        form(X), y, alphas=ALPHAS, cv=4, metric=metric, sample_weight=weight, weight_kind="sampling", seed=5
    )
    folds = deal(y, [0.25] * 4, 5)
    scores = [held_out_scores(X, y, folds != k, folds == k, metric, weight) for k in range(4)]
    assert_allclose(chosen.table[metric], np.mean(scores, axis=0), rtol=1e-8)
    assert_allclose(chosen.table["se"], np.std(scores, axis=0, ddof=1) / 2, rtol=1e-6)
    assert chosen.alpha == ALPHAS[(np.argmax if metric == "auroc" else np.argmin)(np.mean(scores, axis=0))]
    assert_allclose(
        stacked(chosen.model), stacked(fl.fit(X, y, alpha=chosen.alpha, sample_weight=weight)), atol=1e-9
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("form", ["share", "numbers", "mask", "split", "data", "weighted data"])
def test_each_form_of_validation_set(classes, metric, form):
    X, y = problem(columns=20, classes=classes)
    parts = fl.split(y, validation=0.3, test=0.2 * (form == "split"))
    train, held, weight = parts.train, parts.validation, WEIGHT if form == "weighted data" else None
    validation = {
        "share": 0.3,
        "numbers": held.tolist(),
        "mask": np.isin(np.arange(300), held),
        "split": parts,
        "data": (X[held], y[held]),
        "weighted data": (X[held], y[held], WEIGHT[held]),
    }[form]
    given = train if "data" in form else slice(None)
    options = {"metric": metric, "l1_ratio": 0.1, "sample_weight": None if weight is None else weight[given]}
    chosen = fl.select(X[given], y[given], alphas=ALPHAS, validation=validation, **options)
    assert_allclose(
        chosen.table[metric], held_out_scores(X, y, train, held, metric, weight, l1_ratio=0.1), rtol=1e-8
    )
    options = {
        "alpha": chosen.alpha,
        "l1_ratio": 0.1,
        "sample_weight": None if weight is None else weight[train],
    }
    alone = fl.fit(X[train], y[train], **options)
    assert_allclose(stacked(chosen.model), stacked(alone), atol=1e-8)
    for name in ("n_rows", "null_log_likelihood", "spread"):
        assert_allclose(getattr(chosen.model, name), getattr(alone, name))


def test_held_out_labels_do_not_reach_the_class_weights():
    X, y = problem()
    held = np.flatnonzero(y == 0)[:60].tolist() + np.flatnonzero(y == 1)[:5].tolist()
    chosen = fl.select(X, y, alphas=[1], validation=held, class_weight="balanced")
    alone = fl.fit(np.delete(X, held, 0), np.delete(y, held), alpha=1, class_weight="balanced")
    assert_allclose(stacked(chosen.model), stacked(alone), atol=1e-8)


@pytest.mark.parametrize("order", [[1, 0], [1, 2, 0]])
@pytest.mark.parametrize("metric", METRICS)
def test_validation_labels_may_be_declared_in_another_order(order, metric):
    X, y = problem(classes=len(order))
    options = {"alphas": ALPHAS, "metric": metric, "class_weight": {1: 3}}
    declared = fl.select(X, y, validation=(X, pd.Categorical(y, order)), **options)
    assert_allclose(declared.table[metric], fl.select(X, y, validation=(X, y), **options).table[metric])


def test_frames_with_named_columns():
    X, y = problem()
    frame = pd.DataFrame({"a": X[:, 0], "g": np.where(X[:, 1] > 0, "p", "q"), "w": WEIGHT, "o": X[:, 2]})
    frame["y"] = np.where(y, "bad", "good")
    options = {"alphas": ALPHAS, "sample_weight": "w", "offset": "o", "pos_label": "bad"}
    apart = fl.select(frame[:200], "y", validation=(frame[200:].iloc[:, ::-1], "y"), **options)
    together = fl.select(frame, "y", validation=range(200, 300), **options)
    model = fl.fit(frame[:200], "y", alpha=0.1, sample_weight="w", offset="o", pos_label="bad")
    expected = log_loss(y[200:], model.probability(frame[200:]), sample_weight=WEIGHT[200:])
    assert_allclose([apart.table["log_loss"][0], together.table["log_loss"][0]], expected, rtol=1e-8)


@pytest.mark.parametrize("metric", METRICS)
def test_proportions_score_as_their_trials(metric):
    X, y = problem()
    share = (y + np.arange(300) % 4) / 4
    options = {"alphas": ALPHAS, "metric": metric}
    grouped = fl.select(X, share, sample_weight=np.full(300, 4), validation=range(100), **options)
    trials = (np.arange(4) < 4 * share[:, None]).ravel()
    expected = fl.select(X.repeat(4, axis=0), trials, validation=range(400), **options)
    assert_allclose(grouped.table[metric], expected.table[metric], rtol=1e-8)


def test_clusters_stay_together():
    X, y = problem()
    cluster = np.arange(300) // 100
    chosen = fl.select(X, y, alphas=ALPHAS, cv=3, cluster=cluster)
    scores = [held_out_scores(X, y, cluster != k, cluster == k) for k in range(3)]
    assert_allclose(chosen.table["log_loss"], np.mean(scores, axis=0), rtol=1e-8)


@pytest.mark.parametrize("seed", [0, None])
def test_batches(seed):
    X, y = problem(rows=2000)
    chosen = fl.select(
        lambda: ((X[i : i + 500], y[i : i + 500]) for i in range(0, 2000, 500)), alphas=ALPHAS, seed=seed
    )
    assert_allclose(chosen.table["log_loss"], fl.select(X, y, alphas=ALPHAS).table["log_loss"], rtol=0.02)


def test_the_default_grid_holds_the_best_alpha_inside_it():
    X, y = problem(columns=60)
    for l1_ratio in (0, 1):
        chosen = fl.select(X, y, l1_ratio=l1_ratio)
        assert chosen.table["alpha"].min() < chosen.alpha < chosen.table["alpha"].max()
        assert_array_equal(chosen.table["log_loss"], fl.select(X, y, l1_ratio=l1_ratio).table["log_loss"])


def test_a_column_in_dollars_does_not_decide_the_penalty(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(1300, 400))
    y = X[:, :5].sum(axis=1) + random.logistic(size=1300) > 0
    X[:, -1] *= 50_000
    chosen = fl.select(X[:300], y[:300], l1_ratio=1, n_alphas=8, cv=3)
    assert roc_auc_score(y[300:], chosen.model.probability(X[300:])) > 0.82
    again = fl.fit(X[:300], y[:300], alpha=chosen.alpha, l1_ratio=1, standardize=True)
    assert_allclose(stacked(again), stacked(chosen.model), atol=1e-9)
    chosen.model.save(tmp_path / "model.json")
    assert fl.load(tmp_path / "model.json").standardize


@pytest.mark.parametrize("end", ["weak", "strong"])
def test_the_default_grid_grows_while_its_best_value_is_at_an_end(end):
    random = np.random.default_rng(1)
    X = random.normal(size=(200, 5))
    # The signal lies in a small difference between columns; or there is none.
    y = X[:, 1] + random.logistic(size=200) / 3 > 0 if end == "weak" else random.random(200) < 0.5
    X[:, 1] = X[:, 0] + 0.003 * X[:, 1]
    chosen = fl.select(X, y, n_alphas=6)
    alphas, first = chosen.table["alpha"], fl.fit_path(X, y, l1_ratio=0, n_alphas=6).alphas
    assert (np.diff(alphas) < 0).all()
    assert alphas[-1] < chosen.alpha < first[-1] if end == "weak" else chosen.alpha > first[0]


@pytest.mark.parametrize("form", ["counts", "three classes", "proportions"])
@pytest.mark.parametrize("options", [{}, {"validation": 0.4}, {"metric": "auroc"}])
def test_counts_are_split_as_their_rows_would_be(form, options):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.integers(0, 2, (5000, 2)), columns=["a", "b"])
    rows["y"] = np.digitize(2 * rows.a - rows.b + random.logistic(size=5000), [0, 1][: 1 + ("three" in form)])
    if form == "proportions":
        table, kind = rows.groupby(["a", "b"]).y.agg(y="mean", count="size").reset_index(), "auto"
    else:
        table, kind = rows.value_counts().reset_index(), "counts"
    options = {"alphas": [1, 3000], **options}
    plain = fl.select(rows, "y", **options)
    counted = fl.select(table, "y", sample_weight="count", weight_kind=kind, **options)
    metric = options.get("metric", "log_loss")
    assert_allclose(counted.table[metric], plain.table[metric], atol=0.025)
    assert counted.model.n_observations == pytest.approx(plain.model.n_observations)
    if metric == "log_loss":
        assert_allclose(counted.model.coef, plain.model.coef, atol=0.2)


def test_counts_are_split_in_batches_too():
    X, y = problem()
    frame, options = {"x": X[:, 0], "y": y, "w": 20 * WEIGHT}, {"sample_weight": "w", "weight_kind": "counts"}
    whole, parts = (
        fl.select(data, "y", alphas=ALPHAS, **options).table["log_loss"]
        for data in (frame, lambda: ({k: v[i : i + 150] for k, v in frame.items()} for i in (0, 150)))
    )
    assert_allclose(parts, whole, rtol=2e-3)


@pytest.mark.parametrize("scale", [1, 10**8])
def test_dealing_counts_loses_none_and_keeps_each_class_share(scale):
    classes, counts = np.arange(30) % 3, scale * (np.arange(30) % 7)
    dealt = deal_counts(classes, counts, [0.5, 0.3, 0.2], 0)
    assert_array_equal(dealt.sum(axis=1), counts)
    for label in range(3):
        total = counts[classes == label].sum()
        assert_allclose(dealt[classes == label].sum(axis=0), total * np.array([0.5, 0.3, 0.2]), 1e-3, 1.5)


def test_of_equal_scores_the_strongest_penalty_wins():
    assert fl.select(*problem(columns=1), alphas=ALPHAS, metric="auroc").alpha == 300


def test_no_fold_copies_x():
    X, y = problem(rows=100_000, columns=50)
    fl.select(X[:500], y[:500], alphas=ALPHAS)
    tracemalloc.start()
    try:
        fl.select(X, y, alphas=ALPHAS)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 8
    finally:
        tracemalloc.stop()


X, Y = problem()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "metric must be"),
        ({"cv": 1}, "cv must be"),
        ({"cv": 301}, "more folds than there are rows"),
        ({"cv": 4, "cluster": WEIGHT}, "more folds than there are clusters"),
        ({"validation": 0.2, "cluster": WEIGHT}, "cluster="),
        ({"cv": 200, "metric": "auroc"}, "lacks a class"),
        ({"validation": 0}, "no rows"),
        ({"validation": 1.0}, "no rows"),
        ({"validation": [300]}, "row numbers"),
        ({"validation": [0.5]}, "row numbers"),
        ({"validation": np.flatnonzero(Y)}, "none to fit"),
        ({"validation": (X,)}, r"\(X, y\)"),
        ({"validation": (X[:, :2], Y)}, "same columns"),
        ({"validation": (X, Y + 2 * (X[:, 0] > 0))}, "classes"),
        ({"validation": (X * np.nan, Y)}, "missing"),
        ({"validation": (X, Y), "offset": WEIGHT}, "offset"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.select(X, Y, alphas=[1], **options)


def test_exclude_and_na_reach_the_validation_data_and_the_profile():
    frame = pd.DataFrame({"x": X[:, 0], "g": np.array(list("pq?"))[np.arange(300) % 3], "leak": Y, "y": Y})
    options, clean = (
        {"exclude": ["leak"], "na": "?", "missing": "drop"},
        frame[frame.g != "?"][["x", "g", "y"]],
    )
    with pytest.warns(fl.FastlogitWarning, match="Dropped"):
        chosen = fl.select(frame, "y", alphas=[0], validation=(frame, "y"), **options)
    expected = fl.fit(clean, "y")
    assert_allclose(chosen.table["log_loss"], log_loss(clean.y, expected.probability(clean)))
    assert_allclose(
        chosen.model.profile_intervals(frame, "y")["ci_low"], expected.profile_intervals(clean, "y")["ci_low"]
    )
