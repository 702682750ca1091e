"""Compiling before the first real call."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from fastlogit import functions, metrics
from fastlogit.fitting import fit
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import translate
from fastlogit.report.evaluation import evaluate

_ROWS = 600
_CODE_TYPES = (np.uint8, np.int32)


def warmup() -> None:
    """Compile the kernels behind every function and store them in the cache, for images and servers."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(_ROWS, 3)), random.integers(0, 3, _ROWS)
    for codes, table in product(_CODE_TYPES, _CODE_TYPES):
        translate(np.zeros(1, codes), np.zeros(1, table))
    _warm_fits(X, y)
    for scores in (X, X.astype(np.float32)):
        p = functions.sigmoid(scores[:, 0])
        for function in (functions.log_sigmoid, functions.logit, functions.odds):
            function(p)
        _warm_metrics(y, p, functions.softmax(scores))


def _warm_fits(X: Array, y: Array) -> None:
    from scipy.sparse import csr_array

    frame = {"x": X[:, 0], "few": np.array(["a", "b"])[np.arange(_ROWS) % 2], "many": np.arange(_ROWS) % 300}
    matrices = [X]
    for values, index in product((X, X.astype(np.float32), X > 0), (np.int32, np.int64)):
        sparse = csr_array(values)
        sparse.indices, sparse.indptr = sparse.indices.astype(index), sparse.indptr.astype(index)
        matrices.append(sparse)
    for labels in (y, y == 0):
        for matrix in matrices:
            fit(matrix, labels).predict(matrix)
        fit(X, labels).term_tests()
        fit(X, labels, alpha=1, l1_ratio=1, sample_weight=np.ones(_ROWS))
        fit(frame, labels, categorical=["many"], alpha=1).predict(frame)


def _warm_metrics(y: Array, p: Array, by_class: Array) -> None:
    for_any_classes: list[Callable[..., Any]] = [metrics.log_loss, metrics.auroc, evaluate]
    for_two: list[Callable[..., Any]] = [metrics.auroc_interval, metrics.roc_curve, metrics.confusion]
    positive = y == 0
    for weight in (None, np.ones(len(y))):
        for metric in for_any_classes:
            metric(y, by_class, sample_weight=weight)
        for metric in for_any_classes + for_two:
            metric(positive, p, sample_weight=weight)
        metrics.calibration(positive, p, bins=100, sample_weight=weight)
        metrics.compare_auroc(positive, p, by_class[:, 0], sample_weight=weight)
        metrics.auroc_by_group(positive, p, np.arange(len(y)) % 2, sample_weight=weight)
    for labels in (positive.astype(int), positive.astype(str)):
        metrics.auroc(np.tile(labels, 500), np.tile(p, 500), pos_label=labels[0])  # long enough to be shared
