"""How good a classifier's scores are. Nothing here knows about models."""

from fastlogit.metrics.areas import auroc, auroc_by_group
from fastlogit.metrics.class_counts import ConfusionMatrix, confusion_matrix
from fastlogit.metrics.curves import average_precision, gains, ks, pr_curve, roc_curve
from fastlogit.metrics.delong import AurocComparison, AurocInterval, auroc_interval, compare_auroc
from fastlogit.metrics.losses import brier, log_loss, log_loss_from_logits
from fastlogit.metrics.rates import Confusion, confusion
from fastlogit.metrics.reliability import Calibration, calibration
from fastlogit.metrics.thresholds import best_threshold

__all__ = [
    "AurocComparison",
    "AurocInterval",
    "Calibration",
    "Confusion",
    "ConfusionMatrix",
    "auroc",
    "auroc_by_group",
    "auroc_interval",
    "average_precision",
    "best_threshold",
    "brier",
    "calibration",
    "compare_auroc",
    "confusion",
    "confusion_matrix",
    "gains",
    "ks",
    "log_loss",
    "log_loss_from_logits",
    "pr_curve",
    "roc_curve",
]
