"""Evaluation and its plots."""

from dataclasses import replace
from io import BytesIO
from operator import attrgetter, itemgetter

import numpy as np

import fastlogit as fl
from benchmarks import answers, peers, reference
from benchmarks import libraries as lib
from benchmarks.cases.functions import SCORES, SEVEN_CLASSES, SUM, one_thread, variant
from benchmarks.spec import Case, Peer, Yardstick
from benchmarks.workloads import Scores

SORT = Yardstick("sort", lambda p: np.sort(p))


def _our_auroc(at_most):
    return Yardstick("our AUROC", lambda y, p: fl.auroc(y, p), at_most)


def _auroc_of(labels_of):
    """The peers of AUROC, for labels that `labels_of` turns into what they accept."""
    return (
        Peer("NumPy", lambda labels, p: reference.auroc(labels_of(labels), p), rival=False),
        Peer("scors", lambda labels, p: lib.scors.roc_auc(labels_of(labels), p)),
        Peer("scikit-learn", lambda labels, p: lib.sk_metrics.roc_auc_score(labels_of(labels), p)),
        Peer(
            "scikit-learn-intelex", lambda labels, p: lib.intelex_metrics.roc_auc_score(labels_of(labels), p)
        ),
    )


def _plot(name):
    def draw(y, p):
        figure = lib.figure.Figure()
        getattr(fl.plot, name)(y, p, ax=figure.subplots())
        figure.savefig(BytesIO(), format="png")

    return Case(f"plot.{name}", SCORES, draw, answer=answers.nothing, max_seconds=1)


def _ranking(name, ours, numpy, *others, **options):
    """A metric that needs a sort. Its NumPy version is the peer to beat only if no library has it."""
    everyone = (Peer("NumPy", numpy, rival=not others), *others)
    return Case(name, SCORES, ours, everyone, **{"floor": SORT, "group": "sizes"} | options)


POLARS_DS = Peer("polars-ds", lambda table: table.select(lib.polars_ds.query_roc_auc("y", "p")).item())
auroc = Case(
    "auroc",
    SCORES,
    lambda labels, p: fl.auroc(labels, p),
    (*_auroc_of(np.asarray), POLARS_DS),
    target=10,
    library_targets={"scikit-learn": 10},
    floor=SORT,
    max_bytes=lambda p: 1.25 * p.nbytes + 2**24,
    group="headline",
)
by_group = Case(
    "auroc_by_group",
    SCORES,
    lambda y, p, groups: fl.auroc_by_group(y, p, groups)["auroc"],
    (
        Peer("NumPy", lambda y, p, groups: reference.auroc_by_group(y, p, groups), rival=False),
        Peer(
            "scors",
            lambda y, p, groups: [lib.scors.roc_auc(y[r], p[r]) for r in reference.rows_by_group(groups)],
        ),
        Peer("polars-ds", peers.auroc_by_group_polars),
    ),
    target=3,
    floor=SORT,
    group="headline",
)

CASES = [
    auroc,
    variant(auroc, "float32", dtype="float32"),
    variant(auroc, "strided", layout="strided"),
    variant(auroc, "rare_events", mean_logit=-8.0),
    variant(auroc, "sorted", ordered=True),
    variant(auroc, "ties", decimals=1),
    variant(auroc, "int64_labels", label_type="int64"),
    one_thread(auroc),
    Case(
        "auroc.text_labels",
        Scores(2_000_000, label_type="text"),
        lambda labels, p: fl.auroc(labels, p, pos_label="yes"),
        _auroc_of(lambda labels: labels == "yes"),
    ),
    Case("auroc.pandas", SCORES, lambda series: fl.auroc(*series), auroc.peers),
    Case("auroc.polars", SCORES, lambda table: fl.auroc(table["y"], table["p"]), auroc.peers),
    Case(
        "auroc.7_classes",
        SEVEN_CLASSES,
        lambda y, p: fl.auroc(y, p, average="ovr"),
        (
            Peer("scors", lambda y, p: np.mean([lib.scors.roc_auc(y == k, p[:, k]) for k in range(7)])),
            Peer("scikit-learn", lambda y, p: lib.sk_metrics.roc_auc_score(y, p, multi_class="ovr")),
        ),
    ),
    Case(
        "auroc.7_classes_in_pairs",
        Scores(500_000, classes=7),
        lambda y, p: fl.auroc(y, p, average="ovo"),
        (Peer("scikit-learn", lambda y, p: lib.sk_metrics.roc_auc_score(y, p, multi_class="ovo")),),
    ),
    _ranking(
        "auroc.weighted",
        lambda y, p, weight: fl.auroc(y, p, sample_weight=weight),
        lambda y, p, weight: reference.weighted_auroc(y, p, weight),
        Peer("scors", lambda y, p, weight: lib.scors.roc_auc(y, p, weights=weight)),
        Peer("scikit-learn", lambda y, p, weight: lib.sk_metrics.roc_auc_score(y, p, sample_weight=weight)),
        target=4,
        group="headline",
    ),
    by_group,
    replace(variant(by_group, "100000_groups", group_rows=100), target=3),
    replace(variant(by_group, "5_groups", group_rows=2_000_000), target=3),
    _ranking(
        "auroc_interval",
        lambda y, p: attrgetter("value", "se")(fl.auroc_interval(y, p)),
        lambda y, p: reference.auroc_interval(y, p),
        yardstick=_our_auroc(2),
        group="headline",
    ),
    _ranking(
        "compare_auroc",
        lambda y, p, other: attrgetter("difference", "z")(fl.compare_auroc(y, p, other)),
        lambda y, p, other: reference.compare_auroc(y, p, other),
    ),
    _ranking(
        "average_precision",
        lambda y, p: fl.average_precision(y, p),
        lambda y, p: reference.average_precision(y, p),
        Peer("scors", lambda y, p: lib.scors.average_precision(y, p)),
        Peer("scikit-learn", lambda y, p: lib.sk_metrics.average_precision_score(y, p)),
        target=8,
        group="headline",
    ),
    _ranking(
        "roc_curve",
        lambda y, p: itemgetter("fpr", "tpr")(fl.roc_curve(y, p)),
        lambda y, p: reference.roc_curve(y, p),
        Peer("scikit-learn", lambda y, p: lib.sk_metrics.roc_curve(y, p, drop_intermediate=False)),
        answer=answers.area,
        target=12,
        group="headline",
    ),
    _ranking(
        "pr_curve",
        lambda y, p: itemgetter("precision", "recall")(fl.pr_curve(y, p)),
        lambda y, p: reference.pr_curve(y, p),
        Peer("scikit-learn", lambda y, p: lib.sk_metrics.precision_recall_curve(y, p)),
        answer=answers.best_product,
    ),
    _ranking(
        "ks",
        lambda y, p: fl.ks(y, p),
        lambda y, p: reference.ks(y, p),
        Peer("SciPy", lambda y, p: lib.stats.ks_2samp(p[y], p[~y], method="asymp").statistic),
    ),
    _ranking(
        "best_threshold",
        lambda y, p: fl.best_threshold(y, p).threshold,
        lambda y, p: reference.youden_threshold(y, p),
        Peer("scikit-learn", peers.youden_sklearn),
    ),
    _ranking("gains", lambda y, p: fl.gains(y, p)["gain"], lambda y, p: reference.gains(y, p)),
    Case(
        "evaluate",
        SCORES,
        lambda y, p: fl.evaluate(y, p).to_dict()["auroc"],
        (Peer("scikit-learn", peers.evaluate_sklearn),),
        floor=SORT,
        yardstick=_our_auroc(5),
        group="headline",
    ),
    Case(
        "confusion",
        SCORES,
        lambda y, p: attrgetter("tn", "fp", "fn", "tp")(fl.confusion(y, p)),
        (
            Peer("NumPy", lambda y, p: reference.confusion(y, p)),
            Peer("scikit-learn", lambda y, p: lib.sk_metrics.confusion_matrix(y, p >= 0.5)),
        ),
        floor=SUM,
        group="headline",
    ),
    Case(
        "confusion_matrix",
        Scores(10_000_000, classes=3),
        lambda y, predicted: fl.confusion_matrix(y, predicted).counts,
        (
            Peer("NumPy", reference.confusion_matrix),
            Peer("scikit-learn", lambda y, predicted: lib.sk_metrics.confusion_matrix(y, predicted)),
        ),
        group="sizes",
    ),
    Case(
        "brier",
        SCORES,
        lambda y, p: fl.brier(y, p),
        (
            Peer("NumPy", reference.brier),
            Peer("scikit-learn", lambda y, p: lib.sk_metrics.brier_score_loss(y, p)),
        ),
        floor=SUM,
        group="sizes",
    ),
    Case(
        "calibration",
        SCORES,
        lambda y, p: fl.calibration(y, p).table["observed"],
        (
            Peer(
                "scikit-learn",
                lambda y, p: lib.sk_calibration.calibration_curve(y, p, n_bins=10, strategy="quantile")[0],
            ),
        ),
        floor=SORT,
        group="sizes",
    ),
    *map(_plot, ("roc", "precision_recall", "thresholds", "confusion", "calibration", "gains")),
]
