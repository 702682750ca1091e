"""Which column belongs to which class, in every metric that takes several."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn import metrics as sklearn

import fastlogit as fl
from tests.metrics.oracles import scored

SORTED, DECLARED = ["high", "low", "mid"], ["low", "mid", "high"]
RANDOM = np.random.default_rng(0)
P = RANDOM.dirichlet([1, 1, 1], 300)
CODES = (np.log(P) + RANDOM.gumbel(size=P.shape)).argmax(axis=1)
Y = np.array(SORTED)[CODES]
DECLARING = [
    pd.Categorical(Y, DECLARED),
    pl.Series(Y, dtype=pl.Enum(DECLARED)),
    pa.array(pd.Categorical(Y, DECLARED, ordered=True)),
]


def legend(plot):
    def entries(y, p, **options):
        return sorted(line.get_label() for line in plot(y, p, ax=Figure().subplots(), **options).lines)

    return entries


@pytest.fixture(
    params=[
        fl.auroc,
        fl.log_loss,
        fl.log_loss_from_logits,
        fl.brier,
        lambda y, p, **options: fl.evaluate(y, p, **options).auroc_hand_till,
        legend(fl.plot.roc),
        legend(fl.plot.precision_recall),
    ]
)
def metric(request):
    return request.param


def named(template, order=DECLARED):
    return {template.format(label): P[:, SORTED.index(label)] for label in order}


def test_unnamed_columns_are_sorted_or_need_classes(metric):
    expected = pytest.approx(metric(Y, P))
    assert metric(pd.Categorical(Y), P) == expected
    for y in DECLARING:
        for unnamed in (P, pd.DataFrame(P), pl.DataFrame(P)):
            with pytest.raises(fl.InputError, match="classes="):
                metric(y, unnamed)
            assert metric(y, unnamed, classes=SORTED) == expected


@pytest.mark.parametrize("template", ["{}", "probability_{}", "P({})"])
def test_named_columns_are_matched_by_name(metric, template):
    expected = pytest.approx(metric(Y, P))
    for form in (dict, pd.DataFrame, pl.DataFrame, pa.table):
        assert metric(Y, form(named(template))) == expected
    assert metric(DECLARING[0], pd.DataFrame(named(template, SORTED[::-1]))) == expected


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_output_of_predict_is_read_whole(form):
    frame = form({"id": np.arange(300), **named("probability_{}"), "prediction": Y})
    assert fl.auroc(Y, frame) == pytest.approx(sklearn.roc_auc_score(Y, P, multi_class="ovr"))


@pytest.mark.parametrize("headers", [[2, 0, 1], ["2", "0", "1"], ["p2", "p0", "p1"], [2.0, 0.0, 1.0]])
@pytest.mark.parametrize("dtype", [int, float])
def test_numbers_name_columns_too(headers, dtype):
    frame = pd.DataFrame(P[:, [2, 0, 1]], columns=headers)
    assert fl.log_loss(CODES.astype(dtype), frame) == pytest.approx(sklearn.log_loss(CODES, P))


def test_names_that_do_not_fit_are_refused_with_advice_that_works():
    expected = pytest.approx(fl.auroc(Y, P))
    frame = pd.DataFrame(named("{}"))
    with pytest.raises(fl.InputError, match="Leave out classes="):
        fl.auroc(Y, frame, classes=SORTED)
    assert fl.auroc(Y, frame) == expected
    frame = frame.rename(columns={"mid": "medium"})
    with pytest.raises(fl.InputError, match=r"do not match.*classes="):
        fl.auroc(Y, frame)
    assert fl.auroc(Y, frame, classes=DECLARED) == expected


@pytest.mark.parametrize("name", ["auroc", "ks", "average_precision", "confusion", "best_threshold", "brier"])
def test_two_classes(name):
    event, p = scored(200)
    metric, y = getattr(fl, name), pd.Categorical(np.where(event, "yes", "no"), ["yes", "no"])
    with pytest.raises(fl.InputError, match="only the positive class's column"):
        metric(y, np.c_[1 - p, p], pos_label="yes")
    assert metric(y, p, pos_label="yes") == metric(event, p)
    assert metric(y, pd.DataFrame({"yes": p, "no": 1 - p}), pos_label="yes") == pytest.approx(
        metric(event, p)
    )


@pytest.mark.parametrize("metric", [fl.auroc, fl.evaluate, fl.ks, fl.roc_curve, fl.plot.roc])
def test_two_models_are_not_two_classes(metric):
    y, p = scored(5000)
    with pytest.raises(fl.InputError, match="rise together"):
        metric(y, np.c_[p, np.log(p) + np.random.default_rng(1).normal(size=len(p))])


def test_logits_of_two_classes_may_rise_together():
    y, p = scored(500)
    logits = np.c_[np.log(1 - p), np.log(p)] + np.random.default_rng(1).normal(0, 9, (500, 1))
    with pytest.raises(fl.InputError, match="softmax"):
        fl.auroc(y, logits, average=None)
    assert fl.auroc(y, fl.softmax(logits), average=None) == pytest.approx([fl.auroc(y, p)] * 2)
    assert fl.log_loss_from_logits(y, logits) == pytest.approx(fl.log_loss(y, p))


@pytest.mark.parametrize("absent", SORTED)
def test_a_class_with_no_rows_does_not_stop_the_report(absent):
    y, p = Y[absent != Y], P[absent != Y]
    with pytest.raises(fl.InputError, match="classes="):
        fl.evaluate(y, p)
    with pytest.raises(fl.InputError, match="Use evaluate"):
        fl.auroc(y, p, classes=SORTED)
    areas = [sklearn.roc_auc_score(y == c, p[:, k]) for k, c in enumerate(SORTED) if c != absent]
    for report in (
        fl.evaluate(y, p, classes=SORTED),
        fl.evaluate(pd.Categorical(y, SORTED), p),
        fl.evaluate(y, pd.DataFrame(p, columns=SORTED).add_prefix("probability_")),
        fl.evaluate(Y, P, sample_weight=absent != Y),
    ):
        assert (report.auroc, report.auroc_hand_till) == pytest.approx([np.mean(areas)] * 2)
        assert report.log_loss == pytest.approx(sklearn.log_loss(y, p, labels=SORTED))
        assert report.per_class["class"][np.isnan(report.per_class["auroc"])].tolist() == [absent]
        assert np.isfinite(list(report.confusion.macro.values())).all()
        assert f"no rows of {absent!r}" in str(report) and "<svg" in report._repr_html_()


def test_one_class_gets_what_is_defined():
    report = fl.evaluate([0, 0, 0], [0.1, 0.2, 0.6])
    assert report.to_dict()["auroc"] is None and report.confusion.fp == 1
    assert report.log_loss == pytest.approx(-np.log([0.9, 0.8, 0.4]).mean())
    assert "no positive rows" in report._repr_html_() and "nan" not in str(report).split()
    report = fl.evaluate(["low"] * 300, P, classes=SORTED)
    assert np.isnan(report.auroc) and "y has no rows of" in report._repr_html_()


@pytest.fixture(scope="module")
def graded():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 2))
    codes = np.digitize(X @ [1.0, -0.7] + random.logistic(size=600), [-1, 0.8])
    y = np.array(DECLARED)[codes]
    return X, codes, y, fl.fit(X, pd.Categorical(y, DECLARED, ordered=True), ordinal=True)


def test_an_ordinal_model_keeps_its_classes_through_dask_and_joins(graded):
    import dask.array

    X, _, y, model = graded
    p, lazy = model.probability(X), model.probability(dask.array.from_array(X, (250, 2)))
    halves = [p[:100], p[100:]]
    for same in (lazy, lazy.compute(), np.concatenate(halves), np.vstack(halves), np.clip(p, 1e-9, 1)):
        assert fl.log_loss(y, same) == pytest.approx(-model.log_likelihood / len(y))


def test_columns_that_were_moved_forget_their_classes(graded):
    X, _, y, model = graded
    p, order = model.probability(X), [2, 0, 1]
    moved = np.eye(3)[:, order]
    for by_hand in (
        p[:, order],
        p.take(order, 1),
        np.take(p, order, 1),
        np.roll(p, 1, 1),
        p @ moved,
        p.dot(moved),
    ):
        assert fl.log_loss(y, by_hand) == pytest.approx(-model.log_likelihood / len(y))


@pytest.mark.parametrize(
    "strip", [np.asarray, pd.DataFrame, lambda p: np.array(p, "f4"), lambda p: p.round(4).tolist()]
)
def test_bare_ordinal_columns_are_never_mispaired(metric, graded, strip):
    X, codes, y, model = graded
    p = strip(model.probability(X))
    for unsorted in (y, pd.Categorical(y), 2 - codes, np.array([10.0, 30.0, 20.0])[codes]):
        with pytest.raises(fl.InputError, match=r"ordinal model.*classes="):
            metric(unsorted, p)
    for in_order in (codes, np.array(["A", "B", "C"])[codes]):
        assert metric(in_order, p) == pytest.approx(metric(in_order, p, classes=np.unique(in_order)))
    assert metric(y, p, classes=model.classes)


def test_words_in_sorted_order_need_no_evidence_from_the_model_itself(graded):
    X, codes, _, _ = graded
    y = np.array(["A", "B", "C"])[codes]
    p = fl.fit(X, pd.Categorical(y, ordered=True), ordinal=True).probability(X[:5])
    assert fl.log_loss(y[:5], p) == pytest.approx(-np.log(p[np.arange(5), codes[:5]]).mean())


def test_a_multinomial_model_of_ordered_classes_is_not_taken_for_an_ordinal_one(graded):
    X, _, y, _ = graded
    for columns in (X, X[:, :1]):
        model = fl.fit(columns, y)
        assert fl.log_loss(y, model.probability(columns)) == pytest.approx(-model.log_likelihood / len(y))
