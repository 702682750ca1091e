"""The engine for many small problems: each has its own rows, and one compiled call solves a run of them."""

import math
from itertools import pairwise

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families import tile_pass
from fastlogit.kernels.families.tile_pass import Totals
from fastlogit.kernels.many import groups
from fastlogit.kernels.many.groups import Columns, Ends, Problems
from fastlogit.kernels.many.newton import Room
from fastlogit.kernels.runtime.columns import describe
from fastlogit.many.general import OK, ONE_CLASS, SEPARATED, UNDECIDED
from fastlogit.many.plan import LAST_CHANGE, Optima, Plan
from fastlogit.many.rows import Rows
from fastlogit.many.stack import ABSENT, ALIASED, FIXED, FREE, Stack, own_scores
from fastlogit.solver.stopping import ROUNDING, SMALL_CHANGE
from fastlogit.terms.spec import INTERCEPT, ModelSpec

_LARGEST_PROBLEM = 1 << 19  # rows times columns; a larger one gains from the general solver's samples
_RUN = 1 << 19  # likewise, of the problems in one call
_SURE_MARGIN = 1e-6  # rows that are all right by this much are separated
_STILL = 1e-11  # of the least that a direction could move a row: a smaller move is rounding


def is_small(plan: Plan, rows: Array | int) -> Array:
    return np.asarray(rows) * _row_size(plan.spec) <= _LARGEST_PROBLEM


def _row_size(spec: ModelSpec) -> int:
    return 1 + spec.n_numeric + len(spec.coded)


def runs(plan: Plan, places: Array, rows: Array) -> list[Array]:
    """Cut the places of problems with so many rows into those that one call takes."""
    ends = np.cumsum(rows * _row_size(plan.spec) + plan.spec.size**2) // _RUN
    edges = [0, *(np.flatnonzero(np.diff(ends)) + 1).tolist(), len(places)]
    return [places[start:end] for start, end in pairwise(edges) if end > start]


def fit_small(plan: Plan, rows: Rows, sizes: Array, places: Array) -> tuple[Array, Stack]:
    """Each problem's status, and those that are solved.

    The problems' rows come one after another, `sizes` of each. Every row has weight, and every problem a row.
    """
    spec, edges = plan.spec, np.append(0, np.cumsum(sizes))
    block = Block(spec.design(rows.features), plan.events(rows.y), rows.weight, rows.offset)
    centres = _centres(spec, rows, edges)
    columns = survey(block.design, block.weight, edges, centres)
    moments, totals = columns.moments.reshape(len(sizes), 2, -1), _class_totals(block, edges)
    ridges = plan.ridges(moments)
    roles = _roles(spec, moments[:, 0], columns.largest, ridges)
    has_both = (totals > 0).all(axis=1)
    enough = np.where(has_both, ROUNDING**2 * totals.sum(axis=1) / sizes, np.nan)

    start, null_loss, null_known = plan.null_start(totals, 0.0), plan.null_loss(totals), has_both
    if rows.offset is not None:
        start = plan.null_start(totals, np.add.reduceat(rows.offset, edges[:-1], dtype=float) / sizes)
        only_intercept = (roles == FREE) & (np.arange(spec.size) == INTERCEPT)
        null = _solve(
            block, edges, centres, Problems(only_intercept, ridges, enough, -math.inf), start, False
        )
        start, null_loss, null_known = null.coef, null.sums[:, 1], np.abs(null.step[:, 0]) <= LAST_CHANGE
    unpenalised = not plan.ridge.any()
    margin = -_SURE_MARGIN if unpenalised and rows.offset is None else -math.inf
    ends = _solve(
        block, edges, centres, Problems(roles == FREE, ridges, enough, margin), start, plan.has_errors
    )

    solved = null_known & ((np.abs(ends.step) * columns.largest).sum(axis=1) <= LAST_CHANGE)
    status = np.select([~has_both, solved, ends.sums[:, 2] < margin], [ONE_CLASS, OK, SEPARATED], UNDECIDED)
    if unpenalised and (doubtful := status == UNDECIDED).any():
        separated = _move_separates(
            spec, rows, block.y, sizes, doubtful, centres, ends.move, columns.smallest
        )
        status[np.flatnonzero(doubtful)[separated]] = SEPARATED
    passes, loss, _ = ends.sums.T
    coef = ends.coef + ends.step
    optima = Optima(roles, centres, coef, ends.inverse, moments, totals, loss, null_loss, sizes, passes)
    return status, plan.stack(places, optima, solved)


def survey(design: Design, weight: Array | None, edges: Array, centres: Array) -> Columns:
    """The moments and extremes of each run of rows, about its own centre."""
    count, size, tile_rows = len(centres), design.size, design.tile_rows(1)
    out = Columns(np.zeros((count, 2 * size)), np.ones((count, size)), np.ones((count, size)))
    first = size - centres.shape[1]
    out.largest[:, first:], out.smallest[:, first:] = 0.0, np.inf
    numeric, categories, _, _ = design.kernel_arguments(tile_rows)
    work = tile_pass.workspace(tile_rows, size, 1)
    groups.survey(numeric, categories, edges, centres, tile_rows, describe(weight), work, out)
    design.with_squares_of_ones(out.moments)
    return out


def _centres(spec: ModelSpec, rows: Rows, edges: Array) -> Array:
    """The middle one of three values, which ignores an outlier and makes a constant column zero."""
    if not (spec.intercept and spec.n_numeric):
        return np.zeros((len(edges) - 1, spec.n_numeric))
    picked = np.array([edges[:-1], (edges[:-1] + edges[1:]) // 2, edges[1:] - 1])
    if rows.features.matrix is not None:
        a, b, c = rows.features.matrix[picked]
    else:
        columns = rows.features.by_name()
        a, b, c = np.stack([columns[t.name][picked] for t in spec.terms if t.name not in spec.coded], axis=2)
    return np.ascontiguousarray(np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)), np.float64)


def _class_totals(block: Block, edges: Array) -> Array:
    events = block.y.astype(float)
    shares = (
        [1.0 - events, events]
        if block.weight is None
        else [(1.0 - events) * block.weight, events * block.weight]
    )
    return np.column_stack([np.add.reduceat(share, edges[:-1]) for share in shares])


def _roles(spec: ModelSpec, sums: Array, largest: Array, ridges: Array) -> Array:
    """As `fit` would have them: a category's baseline is its first level that has rows."""
    roles = np.where((largest == 0) & (ridges == 0), ALIASED, FREE).astype(np.int8)
    roles[:, INTERCEPT] = FREE if spec.intercept else FIXED
    for name, columns in spec.coded.items():
        present = sums[:, columns] > 0
        roles[:, columns] = np.where(present, FREE, ABSENT)
        if name in spec.baselines:
            roles[np.arange(len(roles)), columns.start + present.argmax(axis=1)] = FIXED
    return roles


def _solve(
    block: Block, edges: Array, centres: Array, problems: Problems, start: Array, invert: bool
) -> Ends:
    (count, size), tile_rows = start.shape, block.design.tile_rows(1, for_gram=True)
    numeric, categories, _, _ = block.design.kernel_arguments(tile_rows)
    room = Room(tile_pass.workspace(tile_rows, size, 1), np.empty((2, size, size)), np.zeros((4, size)))
    totals = Totals(np.empty(size), np.empty(size * size), np.empty(0))
    scratch = np.empty((size, 2)), np.empty(size + 1, np.int64), room, totals
    inverse = np.zeros((count, size, size) if invert else (count, 0, 0))
    step, move, sums = np.full(start.shape, np.nan), np.zeros(start.shape), np.zeros((count, 3))
    out = Ends(start.copy(), step, move, inverse, sums)
    wanted = out if invert else out._replace(inverse=inverse[:0])
    groups.fit_groups(
        numeric, categories, edges, centres, tile_rows, block.targets(), problems, scratch, wanted
    )
    return out


def _move_separates(
    spec: ModelSpec,
    rows: Rows,
    events: Array,
    sizes: Array,
    chosen: Array,
    centres: Array,
    move: Array,
    smallest: Array,
) -> Array:
    """For the `chosen` problems, whether the move took some rows towards their outcome and none away."""
    fits = np.repeat(np.arange(len(sizes)), sizes)
    picked = np.flatnonzero(chosen[fits])
    change = own_scores(spec, rows.features, slice(0, len(fits)), fits, centres, move)[picked]
    y, starts = events[picked], np.cumsum(sizes[chosen]) - sizes[chosen]
    gain = np.select([y == 1, y == 0], [change, -change], -np.abs(change))
    rounding = _STILL * (np.abs(move) * np.where(np.isfinite(smallest), smallest, 0.0))[chosen].sum(axis=1)
    return (np.minimum.reduceat(gain, starts) >= -rounding) & (
        np.maximum.reduceat(gain, starts) > SMALL_CHANGE
    )
