"""What each picture of a classifier shows. Matplotlib and the HTML report both draw from these."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.inputs.arrays import Array
from fastlogit.metrics.curves import pick_entries
from fastlogit.metrics.ranking import Counts, Measure, Ranking
from fastlogit.table import Table

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8A8F98"
_LEVELS = 400  # about the height of a plot in pixels


class Line(NamedTuple):
    x: ArrayLike
    y: ArrayLike
    label: str = ""
    style: Literal["solid", "guide", "dotted"] = "solid"  # "dotted" marks each point
    bars: tuple[Array, Array] | None = None  # the ends of an interval around each y
    band: tuple[Array, Array] | None = None  # the same, shaded


class Chart(NamedTuple):
    """Both axes run from 0 to 1, unless their ranges say otherwise."""

    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    x_range: tuple[float, float] = (0.0, 1.0)
    y_range: tuple[float, float] = (0.0, 1.0)


class Series(NamedTuple):
    label: str
    values: Array
    bars: tuple[Array, Array] | None = None


class Dots(NamedTuple):
    """A row for each label, with a dot for each series. The axis starts at 0."""

    title: str
    x_label: str
    labels: list[str]
    series: list[Series]
    note: str = ""  # which rows these are, if not all


def span_of(values: Array, margin: float = 0.05) -> tuple[float, float]:
    """A range for an axis, which has some width even if the values are all the same."""
    low, high = float(values.min()), float(values.max())
    room = margin * (high - low) if high - low > max(1e-9 * abs(high), 1e-300) else max(abs(high) / 10, 0.1)
    return low - room, high + room


class Outline(NamedTuple):
    """As much of the table of counts as a picture can show, from the highest threshold down."""

    threshold: Array
    fp: Array
    tp: Array


def outline_measure(ranking: Ranking) -> Measure:
    """Entries on both sides of each of a few hundred levels of each rate, and more in the two tails."""
    levels = np.linspace(0, 1, _LEVELS + 1)

    def choose(counts: Counts) -> Array:
        _, fp, tp = counts
        last = len(fp) - 1
        if last <= _LEVELS and ranking.blocks < _LEVELS:
            return np.arange(1, last + 1)
        places = []
        for column, total in ((fp, ranking.negatives), (tp, ranking.positives)):
            wanted = levels * total
            crossings = column.searchsorted(wanted[(wanted > column[0]) & (wanted <= column[-1])])
            places += [crossings - 1, crossings]
        if last and fp[0] + tp[0] == 0:
            places.append(np.geomspace(1, last, _LEVELS).astype(int))
        if last and (fp[-1], tp[-1]) == (ranking.negatives, ranking.positives):
            places.append(last + 1 - np.geomspace(1, last, _LEVELS // 4).astype(int))
        chosen = np.unique(np.concatenate(places))
        return chosen[chosen > 0]

    scores = ranking.keys.scores
    return pick_entries(choose).then(
        lambda kept: Outline(scores(kept.keys).astype(np.float64), kept.fp, kept.tp)
    )


def _from_zero(counts: Array) -> Array:
    return np.append(0.0, counts / counts[-1])


def _steps(x: Array, y: Array, label: str) -> Line:
    """`y[k]` holds from `x[k]` to `x[k + 1]`."""
    return Line(np.repeat(x, 2)[1:-1], np.repeat(y, 2), label)


def _diagonal(label: str) -> Line:
    return Line([0, 1], [0, 1], label, "guide")


def roc_chart(curves: list[tuple[str, Outline]]) -> Chart:
    lines = [Line(_from_zero(curve.fp), _from_zero(curve.tp), label) for label, curve in curves]
    return Chart("ROC curve", "False positive rate", "True positive rate", [*lines, _diagonal("Chance")])


def precision_recall_chart(curves: list[tuple[str, Outline]]) -> Chart:
    lines = [_steps(_from_zero(tp), tp / (tp + fp), label) for label, (_, fp, tp) in curves]
    if len(lines) == 1:
        lines.append(Line([0, 1], [np.asarray(lines[0].y)[-1]] * 2, "Chance", "guide"))
    return Chart("Precision and recall", "Recall", "Precision", lines)


def gains_chart(curve: Outline, label: str, first: str = "highest") -> Chart:
    _, fp, tp = curve
    perfect = Line([0, tp[-1] / (tp[-1] + fp[-1]), 1], [0, 1, 1], "Perfect and chance", "guide")
    lines = [Line(_from_zero(fp + tp), _from_zero(tp), label), perfect, _diagonal("")]
    return Chart("Cumulative gains", f"Share of rows, {first} scores first", "Share of positives", lines)


def thresholds_chart(curve: Outline, chosen: float | None, rising: bool = False) -> Chart:
    threshold, fp, tp = curve
    finite = threshold[np.abs(threshold) < 1e300]
    low, high = finite.min(initial=np.inf), finite.max(initial=-np.inf)
    if low >= 0 and high <= 1:
        low, high = 0.0, 1.05 * high if 1e-300 < high < 0.5 else 1.0
    elif high - low <= (margin := max(1e-6 * abs(low), 1e-300)):  # too narrow for an axis
        low, high = low - 100 * margin, high + 100 * margin
    x = np.append(threshold, high if rising else low).clip(low, high)
    rates = {
        "Recall": tp / tp[-1],
        "Precision": tp / (tp + fp),
        "F1": tp / ((tp + fp) / 2 + tp[-1] / 2),
        "Specificity": 1 - fp / fp[-1],
    }
    lines = [_steps(x, rate, name) for name, rate in rates.items()]
    if chosen is not None and low <= chosen <= high:
        lines.append(Line([chosen, chosen], [0, 1], f"Threshold {chosen:.4g}", "guide"))
    return Chart("Moving the threshold", "Threshold", "Rate", lines, (float(low), float(high)))


def calibration_chart(bins: Table, label: str) -> Chart:
    """Both axes cover the same range, which fits the bins, so that perfect calibration is the diagonal."""
    has_intervals = not np.isnan(bins["ci_low"]).any()
    bars = (bins["ci_low"], bins["ci_high"]) if has_intervals else None
    shown = np.concatenate([bins["predicted"], bins["observed"], *(bars or ())])
    margin = max(np.ptp(shown) / 20, shown.max() / 1000, 1e-12)
    low, high = float(shown.min() - margin), float(min(shown.max() + margin, 1.0))
    limits = (low if low > high / 4 else 0.0, high)
    lines = [
        Line(bins["predicted"], bins["observed"], label, "dotted", bars),
        Line(limits, limits, "Perfect", "guide"),
    ]
    y_label = "Observed rate" + ", with 95% interval" * has_intervals
    return Chart("Calibration", "Mean predicted probability", y_label, lines, limits, limits)
