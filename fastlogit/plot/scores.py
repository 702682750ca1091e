"""Plots of any classifier's scores."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fastlogit import metrics
from fastlogit.errors import InputError
from fastlogit.inputs.options import as_number
from fastlogit.metrics.areas import area, for_each_class
from fastlogit.metrics.classes import column_classes, named_positive, positive_column
from fastlogit.metrics.curves import precision_measure
from fastlogit.metrics.inputs import Rows, read_rows
from fastlogit.metrics.ranking import Ranking, rank, rank_rows
from fastlogit.metrics.reliability import bin_edges, bin_rows, probability_rows
from fastlogit.metrics.weights import WeightKind, settle_kind
from fastlogit.plot.axes import draw, literal, prepare
from fastlogit.report import charts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CELL_LABELS = 15  # classes; beyond that the numbers do not fit


def roc(
    y: Any,
    score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    classes: Any = None,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The ROC curve, or one for each class against the rest. `label` names a model among several."""
    rows = read_rows(y, score, sample_weight, "score", ranked=True)
    curves = _curves(rows, pos_label, classes, label, lambda ranking: f"AUROC {area(ranking):.3f}")
    return draw(charts.roc_chart(curves), ax, loc="lower right")


def precision_recall(
    y: Any,
    score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    classes: Any = None,
    label: str | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Precision against recall, as the steps whose area is the average precision (AP)."""
    rows = read_rows(y, score, sample_weight, "score", ranked=True)
    curves = _curves(rows, pos_label, classes, label, lambda r: f"AP {r.read(precision_measure(r)):.3f}")
    return draw(charts.precision_recall_chart(curves), ax, loc="best")


def _curves(
    rows: Rows, pos_label: Any, classes: Any, label: str | None, sum_up: Callable[[Ranking], str]
) -> list[tuple[str, charts.Outline]]:
    def curve(column: Rows, positive: Any = None) -> tuple[str, charts.Outline]:
        ranking = rank_rows(column, positive)
        return sum_up(ranking), ranking.read(charts.outline_measure(ranking))

    if rows.values.ndim == 1:
        names, curves = [None], [curve(rows, named_positive(rows.y, pos_label, classes))]
    elif rows.values.shape[1] == 2:
        names, curves = [None], [curve(*positive_column(rows, pos_label, classes))]
    else:
        codes, names = column_classes(rows, classes, pos_label)
        curves = for_each_class(rows, codes, names, curve)
    return [
        (", ".join([*(literal(part) for part in (label, name) if part is not None), figure]), outline)
        for name, (figure, outline) in zip(names, curves, strict=True)
    ]


def _outline(ranking: Ranking, plot: str) -> charts.Outline:
    ranking.require(plot)
    return ranking.read(charts.outline_measure(ranking))


def thresholds(
    y: Any,
    score: Any,
    threshold: float | None = None,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Recall, precision, F1 and specificity at every threshold, with a mark at `threshold`."""
    chosen = None if threshold is None else as_number(threshold, "threshold")
    outline = _outline(rank(y, score, sample_weight, pos_label), "The plot of thresholds")
    ax = draw(charts.thresholds_chart(outline, chosen), ax, loc="upper center", ncols=3, columnspacing=1)
    ax.set(ylim=(-0.02, 1.2), yticks=np.linspace(0, 1, 6))  # the curves leave no other room for the legend
    return ax


def gains(
    y: Any,
    score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    label: str = "Scores",
    ax: "Axes | None" = None,
) -> "Axes":
    """The share of the positives that is found among the highest scores."""
    outline = _outline(rank(y, score, sample_weight, pos_label), "The plot of gains")
    return draw(charts.gains_chart(outline, literal(label)), ax, loc="lower right")


def calibration(
    y: Any,
    p: Any,
    bins: int = 10,
    *,
    strategy: Literal["quantile", "uniform"] = "quantile",
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
    label: str = "Bins",
    ax: "Axes | None" = None,
) -> "Axes":
    """The observed rate against the mean probability, in the bins of `fastlogit.calibration`."""
    rows = probability_rows(y, p, sample_weight, pos_label)
    table = bin_rows(rows, bin_edges(rows, bins, strategy), settle_kind(rows.weights, weight_kind)).table
    return draw(charts.calibration_chart(table, literal(label)), ax, loc="upper left")


def confusion(
    y: Any,
    score: Any = None,
    threshold: float = 0.5,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The counts at a threshold, shaded by their share of the true class.

    Give `y` and `score`, or only a result of `confusion`, `best_threshold` or `confusion_matrix`.
    """
    result = y
    if score is not None:
        result = metrics.confusion(y, score, threshold, sample_weight=sample_weight, pos_label=pos_label)
    if isinstance(result, metrics.Confusion):
        return _draw_matrix(result.matrix(), f"Confusion at threshold {result.threshold:.4g}", ax)
    if isinstance(result, metrics.ConfusionMatrix):
        return _draw_matrix(result, "Confusion", ax)
    raise InputError("Give y and score, or the result of confusion, best_threshold or confusion_matrix.")


def _draw_matrix(matrix: metrics.ConfusionMatrix, title: str, ax: "Axes | None") -> "Axes":
    ax = prepare(ax, title, "Predicted", "True")
    size, names = len(matrix.classes), [literal(name) for name in matrix.names()]
    shares = matrix.counts / np.where(matrix.support, matrix.support, 1)[:, None]
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ticks = range(0, size, -(-size // 20))
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, names[:: ticks.step], **slant if len(ticks) * max(map(len, names)) > 40 else {})
    ax.set_yticks(ticks, names[:: ticks.step])
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    if size <= _MOST_CELL_LABELS:
        for (row, column), count in np.ndenumerate(matrix.counts):
            text = f"{count:,.0f}" if 1000 <= count < 1e12 else f"{count:.4g}"
            text += f"\n{shares[row, column]:.1%}" if size <= 5 else ""
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(
                column, row, text, ha="center", va="center", color=colour, fontsize=min(11, 3 + 32 / size)
            )
    return ax
