"""Adding up the Gram matrix among many categories apart from the rest, with small ones in bundles."""

import math
from functools import lru_cache

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import bundles
from fastlogit.kernels.matrix.bundles import Bundles
from fastlogit.kernels.matrix.categorical import LOOKUP_START, Categories
from fastlogit.kernels.matrix.products import Span

LEAST_CATEGORIES = 8
_LEAST_ROWS = 2000  # which pay for the tables
_MOST_WEIGHTS = 1 << 21  # held at once
_WIDEST = 128  # codes in a bundle
_LARGEST_TABLE = 1 << 15  # numbers: it must stay in the second-level cache


def rows_visited(span: Span) -> int:
    tiles, rest = divmod(span.end - span.first, span.ahead)
    return tiles * span.tile_rows + min(rest, span.tile_rows)


def pays_apart(categories: Categories | None, span: Span, grams: int) -> bool:
    if categories is None or len(categories.columns) < LEAST_CATEGORIES:
        return False
    return _LEAST_ROWS <= rows_visited(span) <= _MOST_WEIGHTS // grams


def add_pairs(categories: Categories, span: Span, weights: Array, grams: Array) -> None:
    """Into the lower triangle of each matrix. `weights` has a row for each, over the rows visited."""
    rows, starts = weights.shape[1], categories.columns[:, LOOKUP_START]
    firsts, lasts = (extreme.reduceat(categories.lookup, starts) for extreme in (np.minimum, np.maximum))
    # A table is zeroed and folded, which is worth it while it has no more cells than there are rows.
    plan = _bundled(tuple(firsts.tolist()), tuple(lasts.tolist()), min(_WIDEST, math.isqrt(rows // 2)))
    codes = np.zeros((len(plan.widths), rows), np.uint16)
    places = np.empty((len(plan.widths), (np.diff(plan.starts) * plan.widths).max()), np.int64)
    table = np.empty(max(2 * min(rows, _LARGEST_TABLE), int(plan.widths.max())))
    bundles.add_gram(categories, plan, span, weights, codes, places, table, grams)


@lru_cache(maxsize=16)
def _bundled(firsts: tuple[int, ...], lasts: tuple[int, ...], widest: int) -> Bundles:
    """From the largest category down, each joins the first bundle that has room."""
    levels = [last - first + 1 for first, last in zip(firsts, lasts, strict=True)]
    groups: list[list[tuple[int, int, int, int]]] = []
    widths: list[int] = []
    for c in sorted(range(len(levels)), key=levels.__getitem__, reverse=True):
        at = next((b for b, width in enumerate(widths) if width * levels[c] <= widest), len(widths))
        if at == len(widths):
            groups.append([])
            widths.append(1)
        groups[at].append((c, firsts[c], levels[c], widths[at]))
        widths[at] *= levels[c]
    members = np.array([member for group in groups for member in group], np.int64)
    starts = np.cumsum([0, *map(len, groups)], dtype=np.int64)
    return Bundles(members, starts, np.array(widths, np.int64))
