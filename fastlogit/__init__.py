"""Logistic regression and its evaluation for millions of rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastlogit.version import __version__ as __version__

# Names load on first use, so that importing the package imports neither Numba nor any extra.
_HOMES = {
    "ahead_of_time": "warmup",
    "rows.files.source": "Files",
    "descent": "gradient_descent",
    "errors": "ConvergenceError FastlogitError FastlogitWarning InputError SeparationError",
    "fitting": "fit",
    "fitting.information": "information_value",
    "functions": "gradient log_odds log_sigmoid logit odds sigmoid softmax",
    "inference.anova": "anova",
    "kernels.runtime.threads": "get_threads set_threads",
    "many": "Fits bootstrap fit_by fit_each",
    "many.scan": "scan",
    "many.stepwise": "stepwise",
    "loading": "load",
    "metrics": (
        "auroc auroc_by_group auroc_interval average_precision best_threshold brier calibration "
        "compare_auroc confusion confusion_matrix gains ks log_loss log_loss_from_logits "
        "pr_curve roc_curve"
    ),
    "metrics.bootstrap": "bootstrap_metrics",
    "metrics.columns": "auroc_by_column",
    "model.fitted": "Model",
    "production.stability": "stability",
    "report.evaluation": "evaluate",
    "selection": "fit_path select split",
    "sklearn": "LogisticRegression LogisticRegressionCV",
    "table": "Table",
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = [name for name in _HOME_OF if _HOME_OF[name] != "sklearn"]

if TYPE_CHECKING:
    from fastlogit import plot
    from fastlogit.ahead_of_time import warmup
    from fastlogit.descent import gradient_descent
    from fastlogit.errors import (
        ConvergenceError,
        FastlogitError,
        FastlogitWarning,
        InputError,
        SeparationError,
    )
    from fastlogit.fitting import fit
    from fastlogit.fitting.information import information_value
    from fastlogit.functions import gradient, log_odds, log_sigmoid, logit, odds, sigmoid, softmax
    from fastlogit.inference.anova import anova
    from fastlogit.kernels.runtime.threads import get_threads, set_threads
    from fastlogit.loading import load
    from fastlogit.many import Fits, bootstrap, fit_by, fit_each
    from fastlogit.many.scan import scan
    from fastlogit.many.stepwise import stepwise
    from fastlogit.metrics import (
        auroc,
        auroc_by_group,
        auroc_interval,
        average_precision,
        best_threshold,
        brier,
        calibration,
        compare_auroc,
        confusion,
        confusion_matrix,
        gains,
        ks,
        log_loss,
        log_loss_from_logits,
        pr_curve,
        roc_curve,
    )
    from fastlogit.metrics.bootstrap import bootstrap_metrics
    from fastlogit.metrics.columns import auroc_by_column
    from fastlogit.model.fitted import Model
    from fastlogit.production.stability import stability
    from fastlogit.report.evaluation import evaluate
    from fastlogit.rows.files.source import Files
    from fastlogit.selection import fit_path, select, split
    from fastlogit.sklearn import LogisticRegression, LogisticRegressionCV
    from fastlogit.table import Table


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("fastlogit.plot")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'fastlogit' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fastlogit.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
