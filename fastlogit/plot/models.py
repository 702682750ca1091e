"""Plots of a fitted model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit import functions
from fastlogit.errors import InputError, listing, require
from fastlogit.inference.curves import mean_log_odds
from fastlogit.inputs.arrays import Array, computed_together
from fastlogit.inputs.checks import check_aligned, check_lengths
from fastlogit.inputs.labels import class_codes
from fastlogit.inputs.levels import factorize
from fastlogit.inputs.options import as_count
from fastlogit.metrics.classes import mark_positives
from fastlogit.metrics.inputs import are_probabilities, as_labels
from fastlogit.plot.axes import GUIDE, add_legend, add_line, literal, prepare, probability_label
from fastlogit.report.charts import COLOURS, GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS, _GRID = 20, 300
_MOST_DOTS = 1500
_ROWS_PER_BIN, _LEAST_BINS, _LEAST_ROWS_IN_BIN = 25, 3, 5


def odds_ratios(
    model: Any, *, level: float = 0.95, per: Any = None, top: int = 30, ax: "Axes | None" = None
) -> "Axes":
    """Each term's odds ratio and interval, on a log scale. At most the `top` strongest are shown."""
    table = model.coefficients(level=level, per=per)
    terms = table["term"].tolist()
    names = [f"{term} per {per[term]:,g}" if per and term in per else term for term in terms]
    if "class" in table.columns:
        names = [f"{label}: {name}" for label, name in zip(table["class"], names, strict=True)]
    slopes = np.array([term != "intercept" and term not in model.aliased for term in terms], bool)
    rows = np.flatnonzero(slopes & ~np.isnan(table["odds_ratio"]))
    if slopes.any() and not len(rows):
        raise InputError("A spline has no odds ratio of its own. Draw it with plot.effect(model, column).")
    if not len(rows):
        raise InputError("The model has only an intercept, so it has no odds ratios to plot.")
    with np.errstate(divide="ignore", invalid="ignore"):
        strength = np.nan_to_num(
            abs(table["coef"] / (1 if np.isnan(table["se"]).all() else table["se"]))[rows]
        )
    shown = np.sort(rows[np.argsort(-strength, kind="stable")[: as_count(top, "top")]])
    title = "Odds ratios" + (f", strongest {len(shown)} of {len(rows):,}" if len(shown) < len(rows) else "")
    ratio, low, high = (table[f"odds_ratio{end}"][shown].clip(1e-100, 1e100) for end in ("", "_low", "_high"))
    x_label = "Odds ratio" + ("" if np.isnan(low).all() else f" with {100 * level:g}% interval")
    ax = prepare(ax, title, x_label, "Term", size=(7.2, 1.6 + 0.28 * len(shown)))
    places = np.arange(len(shown))
    ax.axvline(1, **GUIDE)
    ax.hlines(places, low, high, color=COLOURS[0], linewidth=1.8)
    ax.plot(ratio, places, "o", color=COLOURS[0])
    ax.set_yticks(places, [literal(names[row]) for row in shown])
    ax.set(xscale="log", ylim=(len(shown) - 0.5, -0.5))
    _plain_log_ticks(ax)
    return ax


def _plain_log_ticks(ax: "Axes") -> None:
    """0.5, 1, 2 and not powers of ten, at a spacing that suits the range."""
    ticker = require("matplotlib.ticker", "plot")
    decades = float(np.ptp(np.log10(ax.get_xlim())))
    spaced = ticker.LogLocator(subs=(1, 2, 5) if decades < 3 else (1,))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(5) if decades < 0.9 else spaced)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())


def probability_curve(
    model: Any,
    X: Any,
    y: Any = None,
    feature: str | int | None = None,
    *,
    offset: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """The fitted S-curve along a numeric feature, over the outcomes `y` and their rates in bins.

    The other terms are held at their mean. With several features and none named, the axis is the log-odds.
    """
    model.refuse_strata("A probability curve")
    X, y, offset = computed_together(X, y, offset)
    check_aligned(X=X, y=y, offset=offset)
    log_odds = np.asarray(model.log_odds(X, offset=offset), np.float64)
    if not len(log_odds):
        raise InputError("X has no rows to plot.")
    name, x, grid, along = _along(model, X, offset, feature, log_odds)
    if y is not None:
        y = _outcomes(model, X[y] if isinstance(y, str) else y, x)
    binary = len(model.classes) == 2
    ax = prepare(ax, "Fitted probability", literal(name), probability_label(model))
    if model.ordinal:
        curves = model.family.probabilities_at(model.centred_coef, along - model.cutpoints[0]).T
    else:
        curves = [functions.sigmoid(along)] if binary else functions.softmax(along).T
    for curve, label in zip(curves, ["Fitted"] if binary else model.classes, strict=True):
        add_line(ax, grid, curve, literal(label))
    if y is not None:
        colours = [COLOURS[1]] if binary else [line.get_color() for line in ax.lines[-len(curves) :]]
        _draw_outcomes(ax, x[placed := ~np.isnan(x)], [outcome[placed] for outcome in y], colours)
    if binary and 0 <= model.threshold <= 1:
        ax.axhline(model.threshold, label=f"Threshold {model.threshold:.4g}", **GUIDE)
    ax.set_ylim(-0.04, 1.04)
    rising = binary and curves[0][-1] >= curves[0][0]
    add_legend(ax, **{"loc": "upper left", "bbox_to_anchor": (0, 0.93)} if rising else {"loc": "best"})
    return ax


def _along(
    model: Any, X: Any, offset: Any, feature: str | int | None, log_odds: Array
) -> tuple[str, Array, Array, Array]:
    """The name and the values of what runs along the plot, then a grid over them and its mean log-odds."""
    features = list(model.features)
    numeric = [name for name in features if name not in model.levels]
    if feature is None and len(features) == len(numeric) == 1:
        feature = numeric[0]
    elif isinstance(feature, int | np.integer) and 0 <= feature < len(features):
        feature = features[feature]
    if feature is None and log_odds.ndim == 1:
        grid = np.linspace(log_odds.min(), log_odds.max(), _GRID)
        return "Log-odds", log_odds, grid, grid
    if feature not in numeric:
        raise InputError(f"feature must name one of the model's numeric columns: {listing(numeric)}.")
    return str(feature), *mean_log_odds(model, X, offset, str(feature), log_odds, _GRID)


def _outcomes(model: Any, y: Any, x: Array) -> list[Array]:
    """For each curve, the share of each row that belongs to its class."""
    y = as_labels(y, "y")
    check_lengths(X=x, y=y)
    if len(model.classes) > 2:
        codes = class_codes(factorize(y, "y"), list(model.classes))
        return [codes == code for code in range(len(model.classes))]
    if model.pos_label in (None, 1) and y.dtype == np.float64 and are_probabilities(y):
        return [y]
    return [mark_positives(y, model.pos_label)[0]]


def _draw_outcomes(ax: "Axes", x: Array, outcomes: list[Array], colours: list[Any]) -> None:
    if len(outcomes) == 1:
        drawn = np.random.default_rng(0).choice(len(x), min(len(x), _MOST_DOTS), replace=False)
        label = "Rows" if len(drawn) == len(x) else "A sample of the rows"
        opacity = min(0.8, 0.15 + 30 / len(drawn))
        ax.plot(
            x[drawn], outcomes[0][drawn], "o", color=GREY, alpha=opacity, markersize=4, mew=0, label=label
        )
    bins = min(_BINS, len(x) // _ROWS_PER_BIN)
    if bins < _LEAST_BINS:
        return
    places = ((x - x.min()) * (bins / (np.ptp(x) or 1))).astype(np.intp).clip(max=bins - 1)
    counts = np.bincount(places)
    held = counts >= _LEAST_ROWS_IN_BIN
    centres = np.bincount(places, x)[held] / counts[held]
    for index, (outcome, colour) in enumerate(zip(outcomes, colours, strict=True)):
        rates = np.bincount(places, outcome)[held] / counts[held]
        ax.plot(centres, rates, "o", color=colour, markersize=4, label="" if index else "Observed rate")


def loss_history(model: Any, *, label: str = "", ax: "Axes | None" = None) -> "Axes":
    """The mean loss at each step of `gradient_descent`. `label` names a run among several."""
    if getattr(model, "history", None) is None:
        raise InputError("This model has no loss history. Fit it with gradient_descent to get one.")
    ax = prepare(ax, "Gradient descent", "Step", "Mean loss")
    add_line(ax, np.arange(len(model.history)), model.history, literal(label))
    add_legend(ax, loc="upper right")
    return ax


def path(path: Any, *, ax: "Axes | None" = None) -> "Axes":
    """The coefficients of `fit_path` against the penalty. The largest are named and the rest are grey."""
    alphas, first = np.asarray(path.alphas), path.models[0]
    coefs = np.array([model.coef.ravel() for model in path.models])
    terms = list(first.terms)[-first.coef.shape[-1] :]
    names = (
        terms if first.coef.ndim == 1 else [f"{label}: {term}" for label in first.classes for term in terms]
    )
    sizes = abs(coefs).max(axis=0)
    named, rest = np.split(np.argsort(-sizes, kind="stable"), [len(COLOURS)])
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if ax is None else {"loc": "best"}
    ax = prepare(ax, "Penalty path", "alpha", "Coefficient", size=(7.2, 4.4))
    rest = rest[sizes[rest] > 0]
    lines = np.stack(np.broadcast_arrays(alphas, coefs.T[rest]), axis=-1)
    collection = require("matplotlib.collections", "plot").LineCollection
    ax.add_collection(collection(lines, color=GREY, linewidth=0.7, alpha=0.5))
    for column in named:
        add_line(ax, alphas, coefs[:, column], literal(names[column]), marker="o" if len(alphas) == 1 else "")
    if alphas.min() > 0:
        ax.set_xscale("log")
    elif alphas.max() > 0:  # a log scale has no place for an alpha of 0
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min())
    add_legend(ax, **beside)
    return ax
