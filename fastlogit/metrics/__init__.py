"""How good a classifier's scores are. Nothing here knows about models."""

from fastlogit.metrics.areas import auroc, auroc_by_group
from fastlogit.metrics.losses import brier, log_loss, log_loss_from_logits
from fastlogit.metrics.rates import Confusion, ConfusionMatrix, confusion, confusion_matrix

__all__ = [
    "Confusion",
    "ConfusionMatrix",
    "auroc",
    "auroc_by_group",
    "brier",
    "confusion",
    "confusion_matrix",
    "log_loss",
    "log_loss_from_logits",
]
