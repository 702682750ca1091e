"""The fitted effect of one input."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastlogit.inference.scenarios import input_named
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_count
from fastlogit.plot.axes import GUIDE, add_legend, add_line, literal, prepare, probability_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CASE_GAP = 0.2  # of the range, between the missing and special values beside a number's axis
_DOTS: dict[str, Any] = {"marker": "o", "linestyle": "none", "markersize": 5}


def effect(
    model: Any, column: Any, *, X: Any = None, level: float = 0.95, top: int = 30, ax: "Axes | None" = None
) -> "Axes":
    """The probability along one input, with its band, and with the other inputs at their typical values.

    Of a category with more than `top` levels, the most extreme are shown.
    """
    table, name = model.effect_curve(column, X=X, level=level), literal(input_named(model, column))
    classes = [literal(label) for label in model.classes] if "class" in table else [""]
    kind, label, x = (table[key][: len(table) // len(classes)] for key in ("kind", "label", "x"))
    fitted = np.array([table[key].reshape(len(classes), -1) for key in ("probability", "low", "high")])
    y_label = probability_label(model) + f", with {100 * level:g}% interval" * (not np.isnan(fitted[1]).all())
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if ax is None else {"loc": "best"}
    if (kind == "level").all():
        shown = _most_extreme(fitted[0], as_count(top, "top"))
        title = f"Effect of {name}" + f", most extreme {len(shown)} of {len(x):,}" * (len(shown) < len(x))
        height = 1.7 + len(shown) * (0.2 + 0.08 * min(len(classes), 6))
        ax = prepare(ax, title, y_label, name, size=(6.4, height))
        _draw_levels(ax, label[shown], fitted[..., shown], classes)
    else:
        ax = prepare(ax, f"Effect of {name}", name, y_label, size=(5.8 + 1.4 * (len(classes) > 1), 4.4))
        _draw_number(ax, x, label, fitted, classes)
    add_legend(ax, **beside)
    return ax


def _most_extreme(probability: Array, top: int) -> Array:
    distance = np.abs(probability - np.median(probability, axis=1, keepdims=True)).max(axis=0)
    chosen = np.argsort(-distance, kind="stable")[:top]
    return np.sort(chosen) if top >= len(distance) else chosen[np.argsort(-probability[-1, chosen])]


def _dodges(count: int) -> Array:
    """Shifts that keep the classes' intervals apart, in units of the distance between levels."""
    return (np.arange(count) - (count - 1) / 2) * 0.6 / count


def _draw_levels(ax: "Axes", labels: Array, fitted: Array, classes: list[str]) -> None:
    places = np.arange(len(labels))
    for name, dodge, p, low, high in zip(classes, _dodges(len(classes)), *fitted, strict=True):
        add_line(ax, p, places + dodge, name, **_DOTS)
        ax.hlines(places + dodge, low, high, color=ax.lines[-1].get_color(), linewidth=1.8)
    ax.set_yticks(places, [literal(label) for label in labels])
    ax.set_ylim(len(labels) - 0.5, -0.5)


def _draw_number(ax: "Axes", x: Array, labels: Array, fitted: Array, classes: list[str]) -> None:
    along, apart = ~np.isnan(x), np.isnan(x)
    start, end = x[along].min(), x[along].max()
    gap = _CASE_GAP * ((end - start) or 1)
    places = end + gap * (1 + np.arange(apart.sum()))
    for name, dodge, p, low, high in zip(classes, _dodges(len(classes)), *fitted, strict=True):
        add_line(ax, x[along], p[along], name, marker="o" if start == end else "")
        colour = ax.lines[-1].get_color()
        ax.fill_between(x[along], low[along], high[along], color=colour, alpha=0.18, linewidth=0)
        if len(places):
            ax.scatter(places + gap * dodge, p[apart], 25, color=colour, zorder=2)
            ax.vlines(places + gap * dodge, low[apart], high[apart], color=colour, linewidth=1.8)
    if len(places):
        ticks = [t for t in ax.xaxis.get_major_locator().tick_values(start, end) if start <= t <= end]
        ticks = ticks[:: 1 + len(ticks) // 7]
        ax.set_xticks([*ticks, *places], [*(f"{t:,.10g}" for t in ticks), *map(literal, labels[apart])])
        ax.axvline(end + gap / 2.5, **GUIDE)
        ax.set_xlim(start - gap / 4, places[-1] + gap / 2)
