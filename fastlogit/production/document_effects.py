"""Each input's effect as a picture."""

import numpy as np

from fastlogit.inference.curves import effect_curve
from fastlogit.inputs.arrays import Array
from fastlogit.model.record import Record
from fastlogit.report.charts import COLOURS, Chart, Dots, Line, Series, span_of
from fastlogit.table import Table

_SHOWN_LEVELS = 16
_AXIS = "Probability"


def effect_chart(model: Record, name: str) -> Chart | Dots:
    """With more classes than colours, the first ones."""
    curve = effect_curve(model, name)
    by_class = {"": curve}
    if "class" in curve:
        by_class = {str(label): curve.take(curve["class"] == label) for label in model.labels[: len(COLOURS)]}
    return _levels(name, by_class) if (curve["kind"] == "level").all() else _numbers(name, by_class)


def _interval(curve: Table) -> tuple[Array, Array] | None:
    return (curve["low"], curve["high"]) if np.isfinite(curve["low"] + curve["high"]).all() else None


def _levels(name: str, by_class: dict[str, Table]) -> Dots:
    first, note = next(iter(by_class.values())), ""
    rows = np.arange(len(first))
    if len(first) > _SHOWN_LEVELS:
        half, order = _SHOWN_LEVELS // 2, np.argsort(-first["probability"], kind="stable")
        rows = np.append(order[:half], order[-half:])
        note = f"the {half} highest and the {half} lowest of {len(first):,} levels"
    shown = {label: curve.take(rows) for label, curve in by_class.items()}
    series = [Series(label, curve["probability"], _interval(curve)) for label, curve in shown.items()]
    return Dots(name, _AXIS, first["label"][rows].tolist(), series, note)


def _numbers(name: str, by_class: dict[str, Table]) -> Chart:
    """Of two classes, missing and special values are level lines."""
    lines, heights = [], []
    for label, curve in by_class.items():
        along, apart = curve.take(curve["kind"] != "level"), curve.take(curve["kind"] == "level")
        lines.append(Line(along["x"], along["probability"], label, band=_interval(along)))
        heights += [along["probability"], *(_interval(along) or ())]
    x_range = span_of(along["x"], margin=0)
    if len(by_class) == 1:
        for case, height in list(zip(apart["label"], apart["probability"], strict=True))[: len(COLOURS) - 1]:
            lines.append(Line(x_range, [height] * 2, str(case)))
            heights.append(np.array([height]))
    return Chart(name, name, _AXIS, lines, x_range, (0.0, span_of(np.concatenate([[0], *heights]))[1]))
