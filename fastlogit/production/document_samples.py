"""What a page says of a sample: how the model performs on it, and how far it has moved."""

from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded
from fastlogit.metrics.classes import label_array
from fastlogit.model.record import Record
from fastlogit.production.stability import Shift
from fastlogit.production.stability_samples import Piece, score_names
from fastlogit.report.charts import Chart, Dots, Series
from fastlogit.report.evaluation import evaluate
from fastlogit.report.page import Contents
from fastlogit.report.reports import Report
from fastlogit.rows.parts import Parts
from fastlogit.terms.category import Category

_SHOWN_COLUMNS, _SHOWN_BINS = 6, 16
_HEADINGS = {
    "psi": "PSI",
    "chance": "by chance",
    "missing_reference": "missing before",
    "missing_new": "missing now",
    "new_level_share": "in new levels",
    "new_levels": "new levels",
}


def performance(model: Record, sample: Parts, **options: Any) -> Report | None:
    """Of the rows that have both a score and a label; None if there are none. `options` are `evaluate`'s."""
    names, classes = score_names(model), Category("y", list(model.labels))

    def usable(piece: Piece) -> dict[str, Array]:
        if piece.labels is None:
            return {}
        scores = np.column_stack([piece.columns[name] for name in names])
        places = _class_places(classes, piece.labels)
        rows = (places >= 0) & ~np.isnan(scores[:, 0])
        found = {"y": places, "p": scores[:, 0] if len(names) == 1 else scores, "sample_weight": piece.weight}
        if piece.segments is not None:
            found["by"] = label_array(piece.segments.levels)[piece.segments.codes]
        return {name: values[rows] for name, values in found.items() if values is not None}

    parts = list(sample.gather(usable))
    joined: dict[str, Any] = {
        name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])
    }
    if not len(joined.get("y", ())):
        return None
    if len(names) == 1:
        options |= {"pos_label": model.pos_label, "threshold": model.threshold}
    return evaluate(model.classes[joined.pop("y")], classes=list(model.labels), **joined, **options)


def _class_places(classes: Category, labels: Coded) -> Array:
    """-1 where the label is missing."""
    labels = labels.without_unused()
    places = [-1 if label is None else classes.place_of(label) for label in labels.levels]
    if unknown := [label for label, place in zip(labels.levels, places, strict=True) if place is None]:
        raise InputError(
            f"The model knows {listing(classes.levels)}, but not {listing(unknown)}. "
            "The labels must be those it was fitted on."
        )
    return np.array(places, np.int32)[labels.codes]


def left_out(rows: int, report: Report | None) -> list[str]:
    """A remark, if the performance is not that of all the rows."""
    if not (count := rows - (report.rows if report else 0)):
        return []
    return [
        f"The performance leaves out {count:,} of {rows:,} rows: they have no outcome, or the model would "
        "refuse them for a missing value or a new level."
    ]


def drifted(shift: Shift, limit: float) -> list[str]:
    table = shift.table()
    return table["column"][table["psi"] > limit].tolist()


def stability_contents(shift: Shift, limit: float, before: str, after: str, scores: list[str]) -> Contents:
    """The table, with pictures of the first score and of the columns that moved most."""
    table, moved = shift.table(), drifted(shift, limit)
    lead = [
        f"{shift.new.rows:,} rows ({after}) against {shift.reference.rows:,} ({before}).",
        *[f"No population stability index (PSI) is above {limit:g}."] * (not moved),
    ]
    remarks = [f"The population stability index (PSI) is above {limit:g} for {listing(moved)}."] * bool(moved)
    for name, levels in zip(table["column"].tolist(), table["new_levels"].tolist(), strict=True):
        remarks += [f"{name!r} has new levels: {levels}."] * bool(levels)
    ranked = table["column"][np.argsort(-table["psi"], kind="stable")].tolist()
    shown = list(dict.fromkeys(scores[:1] + ranked))[:_SHOWN_COLUMNS]
    pictures: list[Chart | Dots] = [_shares_chart(shift, name, before, after) for name in shown]
    return Contents(lead, remarks, {"": table.renamed(_HEADINGS)}, pictures)


def _shares_chart(shift: Shift, name: str, before: str, after: str) -> Dots:
    bins = shift.by_bin(name)
    shown = bins.take(np.sort(np.argsort(-bins["psi"], kind="stable")[:_SHOWN_BINS]))
    part = f"the {len(shown)} of {len(bins):,} bins that moved most" * (len(shown) < len(bins))
    series = [Series(before, shown["reference"]), Series(after, shown["new"])]
    return Dots(f"{name}: PSI {bins['psi'].sum():.3f}", "Share of rows", shown["bin"].tolist(), series, part)
