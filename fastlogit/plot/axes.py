"""The look that all the plots share. No Matplotlib setting is changed."""

from typing import TYPE_CHECKING, Any

from fastlogit.errors import require
from fastlogit.report.charts import COLOURS, GREY, Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GUIDE: dict[str, Any] = {"color": GREY, "linestyle": (0, (4, 3)), "linewidth": 1, "zorder": 1.8}
_DASHES = ("-", "--", "-.", ":")
_LONGEST_LABEL = 40
_LONGEST_LEGEND = 14


def literal(label: Any) -> str:
    """A user's label as text that Matplotlib will not read as a formula, cut to fit a plot."""
    text = str(label)
    text = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
    return text.replace("$", r"\$")


def probability_label(model: Any) -> str:
    if model.strata is not None:
        return "Share beside a typical row"
    return "Probability" + (f" of {literal(model.pos_label)}" if model.pos_label not in (None, 1) else "")


def prepare(
    ax: "Axes | None", title: str, x_label: str, y_label: str, size: tuple[float, float] = (5.8, 4.4)
) -> "Axes":
    if ax is None:
        ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]
    ax.set(title=title, xlabel=x_label, ylabel=y_label, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(True, color="#E4E7EC", linewidth=0.8)
    return ax


def add_line(ax: "Axes", x: Any, y: Any, label: str = "", **options: Any) -> None:
    """Draw in the next colour that the axes lack, so that several calls can share them."""
    turn, colour = divmod(sum(line.get_color() in COLOURS for line in ax.lines), len(COLOURS))
    style: dict[str, Any] = {
        "color": COLOURS[colour],
        "linestyle": _DASHES[turn % len(_DASHES)],
        "linewidth": 1.8,
    }
    ax.plot(x, y, label=label, **style | options)


def add_legend(ax: "Axes", **options: Any) -> None:
    """List the labelled lines, guides last, unless they are too many to tell apart."""
    named = [line for line in ax.lines if (label := str(line.get_label())) and not label.startswith("_child")]
    named.sort(key=lambda line: line.get_color() == GREY)
    if 0 < len(named) <= _LONGEST_LEGEND:
        style: dict[str, Any] = {"fontsize": "small", "edgecolor": "none", "framealpha": 0.85}
        legend = ax.legend(named, [""] * len(named), **style | options)
        for text, line in zip(legend.get_texts(), named, strict=True):
            text.set_text(str(line.get_label()))  # given to `legend`, a leading underscore may hide a label


def draw(chart: Chart, ax: "Axes | None", **legend: Any) -> "Axes":
    ax = prepare(ax, chart.title, chart.x_label, chart.y_label)
    drawn = {line.get_label() for line in ax.lines}
    x_limits, y_limits = _padded(*chart.x_range), _padded(*chart.y_range)
    if drawn:  # keep the earlier curves in view
        x_limits, y_limits = _covering(x_limits, ax.get_xlim()), _covering(y_limits, ax.get_ylim())
    for line in chart.lines:
        if line.style == "guide":
            add_line(ax, line.x, line.y, "" if line.label in drawn else line.label, **GUIDE)
        else:
            add_line(
                ax, line.x, line.y, line.label, marker="o" if line.style == "dotted" else "", markersize=5
            )
        if line.bars is not None:
            ax.vlines(line.x, *line.bars, color=ax.lines[-1].get_color(), linewidth=1)
    ax.set(xlim=x_limits, ylim=y_limits)
    add_legend(ax, **legend)
    return ax


def _padded(low: float, high: float) -> tuple[float, float]:
    return low - (high - low) / 50, high + (high - low) / 50


def _covering(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    return min(*first, *second), max(*first, *second)
