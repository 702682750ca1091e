"""Small calls that between them compile every kernel. A new feature adds a line to `JOBS`."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np

from fastlogit import functions, metrics
from fastlogit.fitting import fit
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import factorize, translate
from fastlogit.many import bootstrap, fit_by, fit_each
from fastlogit.many.scan import scan
from fastlogit.metrics.bootstrap import bootstrap_metrics
from fastlogit.report.evaluation import evaluate

_ROWS, _WIDE = 600, 80
_CODE_TYPES = (np.uint8, np.int32)
_SPARSE_VALUES = ("float64", "float32", "bool")
_LEVELS = np.array(list("abcdefghijkl"))  # so many that they stay codes in a pass


def _numbers(columns: int = 3, rows: int = _ROWS) -> Array:
    return np.random.default_rng(0).normal(size=(rows, columns))


def _labels(classes: int = 2, rows: int = _ROWS) -> Array:
    return np.random.default_rng(1).integers(0, classes, rows)


def _input(kind: str, columns: int = 3) -> Any:
    """A "matrix", a "frame" with a category, or sparse rows with values of a dtype."""
    X = _numbers(columns)
    if kind == "matrix":
        return X
    if kind == "frame":
        return {f"x{j}": x for j, x in enumerate(X.T)} | {"c": _LEVELS[np.arange(_ROWS) % len(_LEVELS)]}
    from scipy.sparse import csr_array

    return csr_array((X * (X > 0)).astype(kind))


def _fit(kind: str, classes: int) -> None:
    """With scores, residuals, and the products that errors take."""
    X = _input(kind)
    model = fit(X, _labels(classes), cluster=np.arange(_ROWS) % 50)
    model.predict(X)
    model.term_tests()


def _fit_ordinal(kind: str) -> None:
    fit(_input(kind), _labels(3), ordinal=True).predict(_input(kind))


def _score_many_rows() -> None:
    fit(_numbers(), _labels()).predict(_numbers(rows=20_000))


def _fit_many_classes(kind: str) -> None:
    """Too wide for a Hessian."""
    fit(_input(kind, _WIDE), _labels(12), alpha=100)


def _fit_many_classes_in_float64() -> None:
    fit(_numbers(_WIDE) * 1e-8, _labels(12), alpha=1)


def _factorise_in_blocks() -> None:
    """So many coefficients that the Hessian outgrows the cache."""
    fit(_numbers(22, 3000), _labels(30, 3000))


def _fit_lasso(classes: int) -> None:
    fit(_numbers(), _labels(classes), alpha=1, l1_ratio=1, sample_weight=np.ones(_ROWS))


def _fit_wide_sparse(kind: str) -> None:
    """Too wide for a Hessian."""
    from scipy.sparse import csr_array

    random, entries, columns = np.random.default_rng(0), 5 * _ROWS, 20_000
    places = np.arange(entries) % _ROWS, random.integers(0, columns, entries)
    X = csr_array((random.uniform(1, 2, entries).astype(kind), places), (_ROWS, columns))
    for index in (np.int32, np.int64):
        X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
        for l1_ratio in (0, 1):
            fit(X, _labels(), alpha=1, l1_ratio=l1_ratio)


def _fit_many_categories() -> None:
    """Of two levels, which become columns, and of more, which are counted in bundles."""
    for levels in (2, len(_LEVELS)):
        codes = {f"c{j}": (1000 * x).astype(int) % levels for j, x in enumerate(_numbers(8, 2500).T)}
        fit(codes, _labels(rows=2500), categorical=list(codes))


def _fit_terms(transform: str | None) -> None:
    frame = _input("frame")
    frame["x0"][::7], frame["x1"][::9] = np.nan, -999
    options: dict[str, Any] = {"missing": "indicator", "special": {"x1": [-999]}}
    y = abs(frame["x2"]) + _labels() > 1.3  # U-shaped, so that monotone cuts must be sought
    fit(frame, y, transform=transform, **options).predict(frame)


def _fit_many_models(kind: str) -> None:
    X, y = _input(kind), np.arange(_ROWS) // (_ROWS // 2)  # both classes in every group
    for groups in (2, 300):  # codes of one byte, and of four
        by = np.arange(_ROWS) % groups
        fit_by(X, y, by, alpha=1).probability(X, by=by)
    fit_each(X, np.column_stack([y, 1 - y]))
    bootstrap(X, y, draws=4)


def _scan() -> None:
    scan(_numbers(), _labels())
    bootstrap_metrics(_labels(), _numbers()[:, 0], draws=2)


def _give_reasons() -> None:
    frame = _input("frame") | {"many": np.arange(_ROWS) % 300}
    fit(frame, _labels(), categorical=["many"], alpha=1).reasons(frame)


def _fit_absorbed(kind: str) -> None:
    frame = _input("frame") | {"a": np.arange(_ROWS) // 30, "b": np.arange(_ROWS) % 7, "y": _labels()}
    terms = {"numbers": "x0", "category": "x0 + c", "interaction": "x0 * c"}[kind]
    fit(frame, f"y ~ {terms}", absorb=["a", "b"], cluster="a").predict(frame)


def _fit_strata() -> None:
    strata = np.arange(_ROWS) % 100
    fit(_numbers(), _labels(), strata=strata).probability(_numbers(), strata=strata)
    fit({"c": np.arange(_ROWS) % 97}, _labels(), strata=strata, categorical="c", alpha=1)


def _code_levels() -> None:
    from scipy.sparse import csr_array

    for codes, table in product(_CODE_TYPES, _CODE_TYPES):
        translate(np.zeros(1, codes), np.zeros(1, table))
    frame = _input("frame") | {"many": np.arange(_ROWS) % 300}
    fit(frame, _labels(), categorical=["many"], alpha=1).predict(frame)
    for index in (np.int32, np.int64):
        sparse = csr_array(_numbers())
        sparse.indices, sparse.indptr = sparse.indices.astype(index), sparse.indptr.astype(index)
        fit(sparse, _labels())


def _code_texts() -> None:
    """Those in Arrow's memory, as pandas' strings are."""
    if find_spec("pyarrow"):
        import pyarrow as pa

        for kind in (pa.string(), pa.large_string()):
            factorize(pa.array(map(str, range(_ROWS)), kind), "texts")


def _functions(dtype: str) -> None:
    scores = _numbers().astype(dtype)
    functions.softmax(scores)
    p = functions.sigmoid(scores[:, 0])
    for function in (functions.log_sigmoid, functions.logit, functions.odds):
        function(p)


def _metrics(dtype: str) -> None:
    y, by_class = _labels(3), functions.softmax(_numbers().astype(dtype))
    positive, p = y == 0, functions.sigmoid(_numbers().astype(dtype)[:, 0])
    for_any_classes: list[Callable[..., Any]] = [metrics.log_loss, metrics.auroc, evaluate]
    for_two: list[Callable[..., Any]] = [metrics.auroc_interval, metrics.roc_curve, metrics.confusion]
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


# Neighbours share most of their code, which a process translates only once. Short jobs lie in the middle,
# where the processes that start from either end meet.
JOBS: list[Callable[[], object]] = [
    *(partial(_fit, kind, classes) for kind in ("matrix", "frame") for classes in (2, 3)),
    *(partial(_fit, kind, classes) for kind in _SPARSE_VALUES for classes in (2, 3)),
    *(partial(_fit_wide_sparse, kind) for kind in _SPARSE_VALUES),
    *(partial(_fit_ordinal, kind) for kind in ("matrix", "frame", *_SPARSE_VALUES)),
    _score_many_rows,
    *(partial(_fit_many_models, kind) for kind in ("matrix", "frame")),
    _scan,
    _fit_strata,
    *(partial(_fit_absorbed, kind) for kind in ("numbers", "category", "interaction")),
    _code_levels,
    _code_texts,
    _give_reasons,
    _fit_many_categories,
    *(partial(_fit_terms, transform) for transform in (None, "spline", "bins", "woe")),
    *(partial(_fit_lasso, classes) for classes in (2, 3)),
    *(partial(_fit_many_classes, kind) for kind in (*_SPARSE_VALUES, "frame", "matrix")),
    _fit_many_classes_in_float64,
    _factorise_in_blocks,
    *(partial(job, dtype) for job in (_metrics, _functions) for dtype in ("float32", "float64")),
]
