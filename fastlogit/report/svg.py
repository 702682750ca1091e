"""Charts as inline SVG."""

import math
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from fastlogit.inputs.arrays import Array
from fastlogit.report.charts import COLOURS, GREY, Chart, Dots, Line, span_of

_LEFT, _TOP, _WIDTH, _HEIGHT = 62, 10, 320, 270
_RIGHT, _FULL_WIDTH = _LEFT + _WIDTH, _LEFT + _WIDTH + 18
_LETTER_WIDTH, _LABEL_LETTERS, _AXIS_LETTERS = 7, 26, 45
_GRID = 'stroke="#e4e7ec"'


def draw(chart: Chart | Dots) -> str:
    return _draw_dots(chart) if isinstance(chart, Dots) else _draw_lines(chart)


def _picture(title: str, height: float, parts: list[str], legend: list[str]) -> str:
    return (
        f'<svg viewBox="0 0 {_FULL_WIDTH} {height:g}" role="img" aria-label="{escape(title)}">'
        f'{"".join(parts)}</svg><div class="legend">{"".join(legend)}</div>'
    )


def _key(label: str, border: str) -> str:
    return f'<span><i style="border-top:{border}"></i>{escape(label)}</span>'


def _short(text: str, letters: int) -> str:
    """With both ends, since levels often differ only in their last letters."""
    half = (letters - 1) // 2
    return escape(text if len(text) <= letters else f"{text[:half]}…{text[-half:]}")


def _x_axis(label: str, limits: tuple[float, float], left: float, bottom: float) -> list[str]:
    (low, high), parts = limits, []
    ticks = _ticks(low, high)
    texts = [f"{tick:,.10g}" for tick in ticks]
    crowded = len(ticks) * (max(map(len, texts)) + 1) * _LETTER_WIDTH > _RIGHT - left
    for tick, text in list(zip(ticks, texts, strict=True))[:: 1 + crowded]:
        x = left + (tick - low) / (high - low) * (_RIGHT - left)
        anchor = "end" if x + len(text) * _LETTER_WIDTH / 2 > _FULL_WIDTH else "middle"
        parts.append(f'<path d="M{x:.1f} {_TOP}V{bottom}" {_GRID}/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 17}" text-anchor="{anchor}">{text}</text>')
    place = f'x="{(left + _RIGHT) / 2}" y="{bottom + 36}" text-anchor="middle" font-size="13"'
    return [*parts, f"<text {place}>{_short(label, _AXIS_LETTERS)}</text>"]


def _draw_lines(chart: Chart) -> str:
    bottom, legend = _TOP + _HEIGHT, []
    parts = _x_axis(chart.x_label, chart.x_range, _LEFT, bottom)
    for tick in _ticks(*chart.y_range):
        y = _down(tick, chart)
        parts.append(f'<path d="M{_LEFT} {y:.1f}h{_WIDTH}" {_GRID}/>')
        parts.append(f'<text x="{_LEFT - 7}" y="{y + 4:.1f}" text-anchor="end">{tick:g}</text>')
    labelled = sum(line.style != "guide" for line in chart.lines) <= len(COLOURS)
    for index, line in enumerate(chart.lines):
        guide = line.style == "guide"
        colour = GREY if guide else COLOURS[index if labelled else 0]
        parts.append(_band(line, chart, colour) + _polyline(line, chart, colour))
        if line.label and (labelled or guide):
            legend.append(_key(line.label, f"{'1.5px dashed' if guide else '3px solid'} {colour}"))
    place = f'transform="translate(14 {_TOP + _HEIGHT / 2}) rotate(-90)" text-anchor="middle" font-size="13"'
    parts.append(f"<text {place}>{escape(chart.y_label)}</text>")
    return _picture(chart.title, bottom + 44, parts, legend)


def _draw_dots(chart: Dots) -> str:
    left = max(_LEFT, 10 + _LETTER_WIDTH * min(max(map(len, chart.labels)), _LABEL_LETTERS))
    step, count = _HEIGHT / len(chart.labels), len(chart.series)
    ends = [own.values if own.bars is None else own.bars[1] for own in chart.series]
    high = span_of(np.concatenate([[0], *ends]))[1]
    scale, middles = (_RIGHT - left) / high, _TOP + step * (np.arange(len(chart.labels)) + 0.5)
    parts = _x_axis(chart.x_label, (0, high), left, _TOP + _HEIGHT)
    for label, y in zip(chart.labels, middles, strict=True):
        parts.append(f'<path d="M{left} {y:.1f}H{_RIGHT}" {_GRID}/>')
        text = f"<title>{escape(label)}</title>{_short(label, _LABEL_LETTERS)}"
        parts.append(f'<text x="{left - 7}" y="{y + 4:.1f}" text-anchor="end">{text}</text>')
    for index, (series, colour) in enumerate(zip(chart.series, COLOURS, strict=False)):
        ys = middles + (index - (count - 1) / 2) * min(6, step / (count + 1))  # so that equal dots both show
        for x, y in zip(left + scale * series.values, ys, strict=True):
            parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>')
        if series.bars is not None:
            bars = zip(*(left + scale * end for end in series.bars), ys, strict=True)
            path = "".join(f"M{low:.1f} {y:.1f}H{top:.1f}" for low, top, y in bars)
            parts.append(f'<path d="{path}" stroke="{colour}" stroke-width="1.5"/>')
    named = zip(chart.series, COLOURS, strict=False)
    legend = [_key(series.label, f"3px solid {colour}") for series, colour in named if series.label]
    legend += [f"<span>({escape(chart.note)})</span>"] * bool(chart.note)
    return _picture(chart.title, _TOP + _HEIGHT + 44, parts, legend)


def _band(line: Line, chart: Chart, colour: str) -> str:
    if line.band is None:
        return ""
    xs, (low, high) = _across(line.x, chart), line.band
    around = zip(np.append(xs, xs[::-1]), _down(np.append(low, high[::-1]), chart), strict=True)
    return (
        f'<polygon points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in around)}" fill="{colour}" opacity=".15"/>'
    )


def _across(x: ArrayLike, chart: Chart) -> Array:
    low, high = chart.x_range
    return _LEFT + (np.asarray(x) - low) / (high - low) * _WIDTH


def _down(y: ArrayLike, chart: Chart) -> Array:
    low, high = chart.y_range
    return _TOP + (high - np.asarray(y)) / (high - low) * _HEIGHT


def _polyline(line: Line, chart: Chart, colour: str) -> str:
    xs, ys = _across(line.x, chart), _down(line.y, chart)
    points = np.column_stack([xs, ys]).round(1)
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))].tolist()
    stroke = 'stroke-dasharray="5 4"' if line.style == "guide" else 'stroke-width="2" stroke-linejoin="round"'
    path = " ".join(f"{x:g},{y:g}" for x, y in points)
    dots = [
        f'<circle cx="{x:g}" cy="{y:g}" r="3.5" fill="{colour}"/>'
        for x, y in points
        if line.style == "dotted"
    ]
    if line.bars is not None:
        ends = zip(xs, *(_down(end, chart) for end in line.bars), strict=True)
        bars = "".join(
            f"M{x:.1f} {low:.1f}V{high:.1f}m-3 0h6M{x - 3:.1f} {low:.1f}h6" for x, low, high in ends
        )
        dots.append(f'<path d="{bars}" fill="none" stroke="{colour}"/>')
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {stroke}/>{"".join(dots)}'


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers between the two."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * size for size in (1, 2, 5, 10, 20) if (high - low) / (unit * size) <= 6)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
