"""Calibration: whether events happen as often as the probabilities say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_numbers
from fastlogit.inputs.checks import check_weights
from fastlogit.inputs.options import as_count, choice
from fastlogit.kernels.metrics import calibration as kernels
from fastlogit.kernels.runtime.columns import describe
from fastlogit.kernels.runtime.threads import SPAN_ROWS, over_spans
from fastlogit.metrics.calibration_line import calibration_line
from fastlogit.metrics.classes import binary_rows, zero_or_one
from fastlogit.metrics.curves import quantile_ends
from fastlogit.metrics.inputs import (
    Rows,
    are_probabilities,
    as_counts,
    check_values,
    no_weight_error,
    unit_scale,
)
from fastlogit.metrics.keys import Keys
from fastlogit.metrics.proportions import corrected_wilson, effective_rows, squared
from fastlogit.metrics.ranking import rank_rows
from fastlogit.metrics.sorting import keys_at
from fastlogit.metrics.weights import KIND_NEEDED, WeightKind, settle_kind
from fastlogit.table import Table

MAX_BINS = 1_000_000
_OFF = 1.1  # a ratio of observed to predicted, either way, that is worth a remark


@dataclass(frozen=True, repr=False)
class Calibration:
    """`table` has a row for each bin that holds any: low, high, count, positives, predicted, observed, and
    the 95% interval of observed, ci_low and ci_high.

    `observed_over_expected` is the events over the sum of p, and `ratio_low` to `ratio_high` its interval.
    `slope` and `intercept` are those of the logistic regression of y on logit(p), ideally 1 and 0. Rows with
    p of exactly 0 or 1 have no logit and take no part; if the rest do not overlap in p, both are NaN.
    `ece`, the expected calibration error, is the mean gap between predicted and observed, by count.
    """

    table: Table
    slope: float
    intercept: float
    ece: float
    observed_over_expected: float
    ratio_low: float
    ratio_high: float
    remarks: list[str]

    def __getitem__(self, column: str) -> Array:
        return self.table[column]

    def __iter__(self) -> NoReturn:
        self.table.__iter__()

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"table": self.table.to_dict()}

    def ratio_text(self) -> str:
        ratio = f"Observed / expected events {self.observed_over_expected:.3g}"
        if not math.isfinite(self.ratio_high):
            return ratio
        return f"{ratio} (95% interval {self.ratio_low:.3g} to {self.ratio_high:.3g})"

    def __repr__(self) -> str:
        line = f"Slope {self.slope:.4f}, intercept {self.intercept:.4f}, ECE {self.ece:.4g}"
        return "\n".join([f"{self.table.without_empty()}\n", self.ratio_text(), line, *self.remarks])


class Bins(NamedTuple):
    """The table of bins, and the same figures for all the rows as one."""

    table: Table
    predicted: float
    observed: float
    ci_low: float
    ci_high: float

    def ratios(self) -> dict[str, float]:
        """Observed over expected events, with its interval."""
        with np.errstate(all="ignore"):
            ratio, low, high = (
                np.array([self.observed, self.ci_low, self.ci_high]) / self.predicted
            ).tolist()
        return {"observed_over_expected": ratio, "ratio_low": low, "ratio_high": high}


def calibration(
    y: Any,
    p: Any,
    bins: int | Sequence[float] | Array = 10,
    *,
    strategy: Literal["quantile", "uniform"] = "quantile",
    sample_weight: Any = None,
    weight_kind: WeightKind = "auto",
    pos_label: Any = None,
) -> Calibration:
    """Predicted against observed rates, in bins of about equal weight or, with `"uniform"`, of equal width.

    `bins` may instead list the edges between your own grades. A bin holds its lower edge, and the last one
    holds 1 too. With whole-number weights, the intervals need `weight_kind`: "counts" or "sampling".
    """
    rows = probability_rows(y, p, sample_weight, pos_label)
    return calibration_of(rows, bin_edges(rows, bins, strategy), settle_kind(rows.weights, weight_kind))


def probability_rows(y: Any, p: Any, sample_weight: Any, pos_label: Any) -> Rows:
    """Checked rows, with y as the mask of the positive class."""
    rows, pos_label = binary_rows(y, p, sample_weight, pos_label, "p")
    rows = rows.unranked()._replace(y=zero_or_one(rows.y, pos_label))
    if not are_probabilities(rows.values):
        check_values(rows, probabilities=True)
    return rows


def given_edges(edges: Any, name: str) -> Array:
    """With 0 and 1 at the ends, so that every row has a bin."""
    given = as_numbers(edges, name).astype(np.float64)
    if given.ndim != 1 or not len(given) or not (np.diff(given) > 0).all() or not are_probabilities(given):
        raise InputError(
            f"{name} must list rising probabilities from 0 to 1, such as [0.01, 0.05, 0.2], not {edges!r}."
        )
    return np.union1d(given, [0.0, 1.0])


def bin_edges(rows: Rows, bins: Any, strategy: str) -> Array:
    if np.ndim(bins):
        return given_edges(bins, "bins")
    if (bins := as_count(bins, "bins")) > MAX_BINS:
        raise InputError(f"bins must be at most {MAX_BINS:,}, not {bins:,}.")
    if choice(strategy, "strategy", ("quantile", "uniform")) == "uniform":
        return np.arange(bins + 1) / bins
    if rows.weights is None:
        keys, ranks = Keys(rows), (np.arange(1, bins + 1) * len(rows.y) - 1) // bins
        return edges_at(keys, np.unique(keys_at(keys, ranks)))
    ranking = rank_rows(rows)
    return edges_at(ranking.keys, ranking.read(quantile_ends(ranking, bins)).keys)


def edges_at(keys: Keys, ends: Array) -> Array:
    """The edges of the bins that end at these keys, from the lowest score up."""
    return np.append(keys.scores(ends)[::-1].astype(np.float64), 1.0)


def calibration_of(rows: Rows, edges: Array, kind: str | None) -> Calibration:
    bins, (slope, intercept) = bin_rows(rows, edges, kind), calibration_line(rows)
    table = bins.table
    ece = float(
        abs(table["predicted"] - table["observed"]) @ (table["count"] / table["count"].sum(dtype=float))
    )
    # Whole weights say least as sampling weights, so what is off under those is off under either kind.
    remarks = (
        _remarks(bins, slope) if kind else [*_remarks(bin_rows(rows, edges, "sampling"), slope), KIND_NEEDED]
    )
    return Calibration(table, slope, intercept, ece, remarks=remarks, **bins.ratios())


def bin_rows(rows: Rows, edges: Array, kind: str | None) -> Bins:
    summary = None if rows.weights is None else check_weights(rows.weights)
    if summary is not None and not summary.total:
        raise no_weight_error()
    scale = unit_scale(len(rows.y) if summary is None else summary.total)
    sums = _sum_by_bin(rows, scale, edges)
    held = sums[:, 0] > 0
    count, positives, predicted = _with_total(sums[held]).T
    if kind is None:
        low = high = np.full(len(count), math.nan)
    else:
        sizes = list(zip((positives / scale).tolist(), ((count - positives) / scale).tolist(), strict=True))
        if kind == "sampling" and rows.weights is not None:
            squares = _sum_by_bin(rows._replace(weights=squared(rows.weights, scale)), 1.0, edges)
            every, hits, _ = _with_total(squares[held]).T
            parts = np.column_stack([positives, count - positives, hits, every - hits])
            sizes = [effective_rows(*part) for part in parts.tolist()]
        low, high = np.transpose([corrected_wilson(*size) for size in sizes])
    whole = summary is None or not summary.fractions
    rates = {"predicted": predicted / count, "observed": positives / count, "ci_low": low, "ci_high": high}
    table = {
        "low": edges[:-1][held],
        "high": edges[1:][held],
        "count": as_counts(count[:-1] / scale, whole),
        "positives": as_counts(positives[:-1] / scale, whole),
        **{name: rate[:-1] for name, rate in rates.items()},
    }
    overall = {name: float(rate[-1]) for name, rate in rates.items()}
    decimals = min(3 - math.floor(math.log10(max(overall["predicted"], overall["observed"], 1e-9))), 9)
    return Bins(Table(table, dict.fromkeys(["low", "high", *rates], f".{decimals}f")), **overall)


def _with_total(sums: Array) -> Array:
    return np.concatenate([sums, sums.sum(axis=0, keepdims=True)])


def _sum_by_bin(rows: Rows, scale: float, edges: Array) -> Array:
    """For each bin: the weight, that of the positives, and the weighted sum of p, all times `scale`."""
    columns = describe(rows.y), describe(rows.values), describe(rows.weights)

    def add(start: int, stop: int) -> Array:
        sums = np.zeros((len(edges) - 1, 3))
        if len(sums) <= kernels.FEW_BINS:
            kernels.add_to_few_bins(*columns, scale, edges, sums, np.empty((3, kernels.TILE)), start, stop)
        else:
            kernels.add_to_bins(*columns, scale, edges, sums, start, stop)
        return sums

    return sum(over_spans(add, len(rows.y), max(SPAN_ROWS, 8 * len(edges))), np.zeros(3))


def _is_off(predicted: Any, observed: Any, low: Any, high: Any) -> Any:
    """Whether the gap is beyond chance, and large beside the rate of the rarer outcome."""
    rarer = np.minimum(np.minimum(predicted, observed), 1 - np.maximum(predicted, observed))
    return ((predicted < low) | (predicted > high)) & (abs(observed - predicted) > (_OFF - 1) * rarer)


def _percent(rate: float) -> str:
    return f"{100 * rate:.{3 if rate < 0.9 else 5}g}%"


def _remarks(bins: Bins, slope: float) -> list[str]:
    table, predicted, observed = bins[:3]
    if _is_off(*bins[1:]):
        times = f", {observed / predicted:.3g} times as often" if 0 < predicted < 0.5 else ""
        return [
            f"The probabilities are too {'low' if observed > predicted else 'high'}: they average "
            f"{_percent(predicted)}, but events happen in {_percent(observed)} of rows{times}. "
            "Recalibrate before reading them as risks."
        ]
    off = np.count_nonzero(_is_off(*(table[name] for name in Bins._fields[1:])))
    if off < max(3, 0.3 * len(table)):  # one or two of ten miss by chance
        return []
    shape = "too extreme" if 0 < slope < 1 / _OFF else "too cautious" if slope > _OFF else "off"
    return [
        f"The probabilities are {shape}: in {off:,} of {len(table):,} bins the observed rate is far from "
        "the predicted one. Recalibrate before reading them as risks."
    ]
