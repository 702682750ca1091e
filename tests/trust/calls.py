"""One call of every public function that takes data, for the tests that hold for all of them."""

import dataclasses
from functools import cache
from types import SimpleNamespace

import numpy as np

import fastlogit as fl


def data(rows=60):
    """Small whole numbers and sixteenths, which every dtype that can hold them holds exactly."""
    random = np.random.default_rng(0)
    X = random.integers(0, 9, (rows, 3)).astype(float)
    y = (random.logistic(size=rows) < (X[:, 0] - X[:, 1]) / 4).astype(float)
    k, w, s = (random.integers(low, high, rows).astype(float) for low, high in ((0, 3), (1, 4), (0, 99)))
    p, P = random.integers(1, 16, rows) / 16, random.permuted(np.tile([0.125, 0.375, 0.5], (rows, 1)), axis=1)
    return SimpleNamespace(X=X, y=y, k=k, w=w, s=s, p=p, P=P)


@cache
def model():
    rows = data()
    return fl.fit(rows.X, rows.y)


def _binary(name):
    kind = {"weight_kind": "counts"} if name == "auroc_interval" else {}
    return {
        name: lambda d: getattr(fl, name)(d.y, d.p),
        f"{name}, weighted": lambda d: getattr(fl, name)(d.y, d.p, sample_weight=d.w, **kind),
    }


CALLS = {
    "sigmoid": lambda d: fl.sigmoid(d.s),
    "log_sigmoid": lambda d: fl.log_sigmoid(d.X),
    "logit": lambda d: fl.logit(d.p),
    "odds": lambda d: fl.odds(d.p),
    "softmax": lambda d: fl.softmax(d.X),
    "log_odds": lambda d: fl.log_odds(d.X, [1, -2, 3], 1),
    "gradient": lambda d: fl.gradient(d.X, d.y, [0.1, 0, -0.1], sample_weight=d.w, offset=d.p),
    "gradient, classes": lambda d: fl.gradient(d.X, d.k, np.eye(3)),
    "fit": lambda d: fl.fit(d.X, d.y),
    "fit, weighted": lambda d: fl.fit(
        d.X, d.y, sample_weight=d.w, offset=d.p, class_weight="balanced", weight_kind="counts"
    ),
    "fit, proportions": lambda d: fl.fit(d.X, d.p, sample_weight=d.w),
    "fit, clustered": lambda d: fl.fit(d.X, d.y, cluster=d.s),
    "fit, classes": lambda d: fl.fit(d.X, d.k),
    "fit, lasso": lambda d: fl.fit(d.X, d.y, alpha=1, l1_ratio=1),
    "fit, Firth": lambda d: fl.fit(d.X, d.y, firth=True),
    "fit, categories": lambda d: fl.fit({"a": d.s, "b": d.k}, d.y, categorical=["b"]),
    "fit_path": lambda d: fl.fit_path(d.X, d.y, alphas=[10, 1]).models,
    "select": lambda d: (
        fl.select(d.X, d.y, alphas=[10, 1], cv=2, sample_weight=d.w, weight_kind="counts").table
    ),
    "split": lambda d: fl.split(d.y),
    "gradient_descent": lambda d: fl.gradient_descent(d.X, d.y, steps=3).coef,
    "probability": lambda d: model().probability(d.X, offset=d.p),
    "Model.log_odds": lambda d: model().log_odds(d.X),
    "predict": lambda d: model().predict(d.X),
    "marginal_effects": lambda d: model().marginal_effects(d.X, sample_weight=d.w),
    "profile_intervals": lambda d: fl.fit(d.s, d.y).profile_intervals(d.s, d.y),
    "auroc, scores": lambda d: fl.auroc(d.y, d.s),
    "auroc, classes": lambda d: fl.auroc(d.k, d.P),
    "auroc, pairs of classes": lambda d: fl.auroc(d.k, d.P, average="ovo", sample_weight=d.w),
    "auroc_by_group": lambda d: fl.auroc_by_group(d.y, d.s, d.k),
    "auroc_by_group, weighted": lambda d: fl.auroc_by_group(d.y, d.p, d.k, sample_weight=d.w),
    "compare_auroc": lambda d: fl.compare_auroc(d.y, d.p, d.s),
    "compare_auroc, weighted": lambda d: fl.compare_auroc(
        d.y, d.p, d.s, sample_weight=d.w, weight_kind="counts"
    ),
    "confusion_matrix": lambda d: fl.confusion_matrix(d.k, d.y, sample_weight=d.w).counts,
    "log_loss, classes": lambda d: fl.log_loss(d.k, d.P),
    "log_loss_from_logits, classes": lambda d: fl.log_loss_from_logits(d.k, d.X, sample_weight=d.w),
    "evaluate, classes": lambda d: fl.evaluate(d.k, d.P),
}
for _name in (
    *("auroc", "auroc_interval", "average_precision", "best_threshold", "brier", "calibration", "confusion"),
    *("evaluate", "gains", "ks", "log_loss", "log_loss_from_logits", "pr_curve", "roc_curve"),
):
    CALLS |= _binary(_name)


def numbers(result):
    """Every number in a result, as one float64 vector."""
    if isinstance(result, fl.Model):
        result = [result.coef, result.intercept, result.log_likelihood, result.coefficients()["se"]]
    elif hasattr(result, "to_dict"):
        result = result.to_dict()
    elif dataclasses.is_dataclass(result):
        result = vars(result)
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, list | tuple):
        return np.concatenate([np.zeros(0), *map(numbers, result)])
    array = np.asarray(result)
    return np.zeros(0) if result is None or array.dtype.kind == "U" else array.astype(float).ravel()
