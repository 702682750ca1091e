"""Plots on Matplotlib. Each takes `ax=`, or starts a new figure, and returns the axes."""

from fastlogit.plot.effects import effect
from fastlogit.plot.models import loss_history, odds_ratios, path, probability_curve
from fastlogit.plot.scores import calibration, confusion, gains, precision_recall, roc, thresholds

__all__ = [
    "calibration",
    "confusion",
    "effect",
    "gains",
    "loss_history",
    "odds_ratios",
    "path",
    "precision_recall",
    "probability_curve",
    "roc",
    "thresholds",
]
