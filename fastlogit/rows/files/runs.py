"""Runs of small files as one batch, since each batch costs a fixed time in every pass."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any

from fastlogit.errors import InputError
from fastlogit.inputs.located import Row, located
from fastlogit.rows.files.source import FileBatch
from fastlogit.rows.parts import Result

_MOST_BYTES, _MOST_ROWS = 1 << 24, 1 << 18


def runs_of(batches: Iterable[FileBatch]) -> Iterator[list[FileBatch]]:
    """Consecutive batches with the same types, each from another file."""
    run: list[FileBatch] = []
    size = rows = 0
    for batch in batches:
        own_size = batch.table.get_total_buffer_size()
        fits = size + own_size <= _MOST_BYTES and rows + len(batch.table) <= _MOST_ROWS
        if run and not (fits and batch.path != run[-1].path and batch.table.schema == run[0].table.schema):
            yield run
            run, size, rows = [], 0, 0
        run.append(batch)
        size, rows = size + own_size, rows + len(batch.table)
    if run:
        yield run


def applied(
    function: Callable[[dict[str, Any], Row], Result], run: list[FileBatch], place: Callable[[FileBatch], str]
) -> Result:
    """`function` of the run's columns and its first row. An error names the `place` of the batch at fault."""
    first, *others = (Row(batch.first_row, str(batch.path)) for batch in run)
    if not others:
        with located(place(run[0])):
            return function(run[0].frame(), first)
    from fastlogit.rows.whole import joined

    starts = [int(first) + rows for rows in accumulate(len(batch.table) for batch in run[:-1])]
    try:
        return function(joined(run).frame(), Row(first, first.place, list(zip(starts, others, strict=True))))
    except InputError:
        for batch in run:
            applied(function, [batch], place)
        raise
