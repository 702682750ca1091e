"""What the parts of the training data hold between them: classes, levels and weights."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import check_weights, summarise
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.notes import Notes
from fastlogit.inputs.tally import Tally, tally_of
from fastlogit.kernels.inputs import scans
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import SPAN_ROWS
from fastlogit.training.batch import Batch, has_faults

_CENTRE_ROWS = 63
# How far a value may be from what was meant: float64 is often text with 15 digits read back.
_PRECISION = {np.dtype("f8"): 7e-15, np.dtype("f4"): 1.2e-7}


@dataclass
class Survey:
    rows: int = 0
    used_rows: int = 0  # with a weight above zero
    dropped: int = 0
    faulty: bool = False
    weighted: bool = False
    has_offset: bool = False
    offset_total: float = 0.0
    fractional_weights: bool = False
    largest_weight: float = 0.0
    proportions: bool = False
    names: list[str] | None = None
    width: int = 0
    array_width: int | None = None
    sparse_entries: int | None = None
    one_signed: bool = True
    centre: Array | None = None
    precision: Array | float = 0.0
    classes: Tally = field(default_factory=lambda: Tally({}, {}, True))
    clusters: Tally | None = None
    levels: dict[str, Tally] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)

    def merge(self, other: "Survey") -> "Survey":
        dropped, faulty = self.dropped + other.dropped, self.faulty or other.faulty
        self.notes = other.notes = self.notes.merged(other.notes)
        mixed = sorted(self.levels.keys() ^ other.levels.keys()) if self.rows and other.rows else []
        faulty |= bool(self.notes.parsed.intersection(mixed))  # until all the parts are read as numbers
        if faulty or not self.rows or not other.rows:
            kept = self if self.rows else other
            kept.dropped, kept.faulty = dropped, faulty
            return kept
        if (self.names, self.width) != (other.names, other.width):
            mine, theirs = (listing(part.names) if part.names else part.width for part in (self, other))
            raise InputError(f"The parts of X disagree on their columns: one has {mine}, another {theirs}.")
        if mixed:
            raise InputError(f"Column {listing(mixed)} holds numbers in one part of X and text in another.")
        if (self.sparse_entries is None, self.weighted) != (other.sparse_entries is None, other.weighted):
            raise InputError("The parts of X must be all sparse or all dense, and all weighted or none.")
        self.rows += other.rows
        self.used_rows += other.used_rows
        self.dropped = dropped
        self.offset_total += other.offset_total
        self.fractional_weights |= other.fractional_weights
        self.largest_weight = max(self.largest_weight, other.largest_weight)
        self.proportions |= other.proportions
        self.one_signed &= other.one_signed
        self.precision = np.maximum(self.precision, other.precision)
        self.centre = other.centre if self.centre is None else self.centre
        if self.sparse_entries is not None:
            self.sparse_entries += other.sparse_entries or 0
        tallies = [(self.classes, other.classes), (self.clusters, other.clusters)]
        for mine_tally, their_tally in tallies + [
            (tally, other.levels[name]) for name, tally in self.levels.items()
        ]:
            if mine_tally and their_tally:
                mine_tally.merge(their_tally)
        return self


def survey_batch(batch: Batch) -> Survey:
    features, weight = batch.features, batch.weight
    faulty = has_faults(batch) or bool(batch.notes.refused)
    survey = Survey(
        features.rows, features.rows, batch.dropped, faulty, weight is not None, notes=batch.notes
    )
    if weight is not None:
        summary = summarise(weight)
        survey.faulty |= not math.isfinite(summary.total)
        if summary.low < 0 and not survey.faulty:
            check_weights(weight, first_row=batch.first_row)
        survey.used_rows -= summary.zeros
        survey.fractional_weights, survey.largest_weight = summary.fractions > 0, summary.high
    if batch.offset is not None:
        survey.offset_total = summarise(batch.offset).total
    if survey.faulty or not math.isfinite(survey.offset_total):
        return Survey(faulty=True, notes=batch.notes)
    survey.has_offset, survey.width = batch.offset is not None, features.width
    survey.classes = tally_of(batch.y, weight) if isinstance(batch.y, Coded) else _tally_shares(batch)
    survey.proportions = batch.y_summary is not None and batch.y_summary.fractions > 0
    survey.clusters = batch.cluster and tally_of(batch.cluster, weight)
    numbers: list[Any] = [] if features.matrix is None else [features.matrix]
    survey.names, survey.array_width = features.names, features.array_width
    if features.columns is not None:
        survey.levels = {
            name: tally_of(c, weight) for name, c in features.columns.items() if isinstance(c, Coded)
        }
        numbers = [column for column in features.columns.values() if not isinstance(column, Coded)]
        survey.precision = np.array([_PRECISION.get(column.dtype, 0.0) for column in numbers])
    elif features.sparse is not None:
        survey.sparse_entries, survey.one_signed = len(features.sparse.columns), features.sparse.one_signed
        survey.precision = 0.0 if features.sparse.values is None else _PRECISION[features.sparse.values.dtype]
    else:
        survey.precision = _PRECISION.get(numbers[0].dtype, 0.0)
    if survey.used_rows:
        survey.centre = _rough_median(numbers, weight if survey.used_rows < survey.rows else None)
    return survey


def _tally_shares(batch: Batch) -> Tally:
    y, weight = batch.y, batch.weight
    assert batch.y_summary is not None and not isinstance(y, Coded)
    totals = [len(y) - batch.y_summary.total, batch.y_summary.total]
    if weight is not None:

        def split(rows: slice) -> Array:
            return np.array(
                scans.split_weight(describe(y[rows]), describe(weight[rows]), rows.stop - rows.start)
            )

        totals = threads.fold(split, threads.spans(len(y), SPAN_ROWS)).tolist()
    return Tally(dict(zip(share_labels(y), totals, strict=True)), {})


def share_labels(y: Array) -> list[Any]:
    """The two classes behind shares, in the type of the input."""
    return np.array([0, 1], y.dtype).tolist()


def central_rows(count: int, weight: Array | None) -> Array:
    """A few evenly spaced ones among the rows with weight."""
    if weight is None:
        return np.arange(0, count, max(1, -(-count // _CENTRE_ROWS)))
    used = np.flatnonzero(weight > 0)
    return used[central_rows(len(used), None)]


def _rough_median(numbers: list[Any], weight: Array | None) -> Array:
    """Any central value will do. A median ignores outliers and leaves a rare column's zeros zero."""
    if not numbers:
        return np.zeros(0)
    count = len(numbers[0])
    rows: Any = (
        slice(None, None, -(-count // _CENTRE_ROWS)) if weight is None else central_rows(count, weight)
    )
    sample = (
        numbers[0][rows]
        if getattr(numbers[0], "ndim", 1) == 2
        else np.array([column[rows] for column in numbers]).T
    )
    return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
