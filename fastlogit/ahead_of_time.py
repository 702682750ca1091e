"""Compiling before the first real call."""

import numpy as np

from fastlogit import functions, metrics
from fastlogit.fitting import fit


def warmup() -> None:
    """Compile the kernels behind every function and store them in the cache, for images and servers."""
    from scipy.sparse import csr_array

    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 3)), random.integers(0, 3, 600)
    frame = {"x": X[:, 0], "few": np.array(["a", "b"])[np.arange(600) % 2], "many": np.arange(600) % 300}
    sparse = [csr_array(values) for values in (X, X.astype(np.float32), X > 0)]
    for labels in (y, y == 0):
        for data in (X, *sparse):
            fit(data, labels).predict(data)
        fit(X, labels, alpha=1, l1_ratio=1, sample_weight=np.ones(600))
        fit(frame, labels, categorical=["many"], alpha=1).predict(frame)
    for dtype in (np.float32, np.float64):
        p = functions.sigmoid(X[:, 0].astype(dtype))
        for function in (functions.log_sigmoid, functions.logit, functions.odds, functions.softmax):
            function(p)
        _warm_metrics(y, p, functions.softmax(X.astype(dtype)))


def _warm_metrics(y: np.ndarray, p: np.ndarray, by_class: np.ndarray) -> None:
    for weight in (None, np.ones(len(y))):
        for labels, scores in ((y == 0, p), (y, by_class)):
            for metric in (metrics.log_loss, metrics.log_loss_from_logits, metrics.auroc, metrics.evaluate):
                metric(labels, scores, sample_weight=weight)
        for metric in (
            metrics.auroc_interval,
            metrics.roc_curve,
            metrics.average_precision,
            metrics.confusion,
        ):
            metric(y == 0, p, sample_weight=weight)
        metrics.compare_auroc(y == 0, p, by_class[:, 0], sample_weight=weight)
        metrics.auroc_by_group(y == 0, p, np.arange(len(y)) % 2, sample_weight=weight)
