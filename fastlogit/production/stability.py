"""Population stability: how far new rows have moved from a reference, column by column."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing, warn
from fastlogit.inputs.arrays import Array, as_series
from fastlogit.inputs.features import collected
from fastlogit.model.record import Record
from fastlogit.production.stability_bins import Census, choose_bins, take_census
from fastlogit.production.stability_samples import (
    Roles,
    column_names,
    read_like,
    read_reference,
    read_scored,
    score_names,
)
from fastlogit.rows.parts import Parts
from fastlogit.table import Table

LIMIT = 0.25  # by convention, a large shift
_EMPTY_BIN_ROWS = 0.5
_NAMED_LEVELS = 3
_FORMATS = {"psi": ".4f", "chance": ".4f"} | dict.fromkeys(
    ("missing_reference", "missing_new", "new_level_share"), ".2%"
)


class Shift(NamedTuple):
    """Two samples in the same bins."""

    reference: Census
    new: Census

    def shares(self, name: str) -> tuple[Array, Array]:
        before, after = (sample.columns[name].amounts for sample in self)
        return before / before.sum(), after / after.sum()

    def psi_by_bin(self, name: str) -> Array:
        before, after = self.shares(name)
        before, after = _filled(before, after, self.reference.rows), _filled(after, before, self.new.rows)
        return (after - before) * np.log(np.divide(after, before, out=np.ones(len(after)), where=before > 0))

    def by_bin(self, name: str) -> Table:
        """The bins that have rows."""
        before, after = self.shares(name)
        columns = {"bin": np.array(self.new.columns[name].labels, object), "reference": before, "new": after}
        formats = {"reference": ".2%", "new": ".2%", "psi": ".4f"}
        return Table(columns | {"psi": self.psi_by_bin(name)}, formats).take(before + after > 0)

    def table(self) -> Table:
        rows = list(map(self._row, self.new.columns))
        return Table({name: [row[name] for row in rows] for name in rows[0]}, _FORMATS)

    def _row(self, name: str) -> dict[str, Any]:
        (before, after), new = self.shares(name), self.new.columns[name]
        levels = sorted(new.new_levels, key=new.new_levels.__getitem__, reverse=True)
        return {
            "column": name,
            "psi": self.psi_by_bin(name).sum(),
            "chance": (np.count_nonzero(before + after) - 1) * (1 / self.reference.rows + 1 / self.new.rows),
            "missing_reference": before[-1],
            "missing_new": after[-1],
            "new_level_share": sum(new.new_levels.values()) / new.amounts.sum(),
            "new_levels": listing(levels, _NAMED_LEVELS),
        }


def _filled(shares: Array, others: Array, rows: int) -> Array:
    """An empty bin counts as half a row, but never as more than the other sample's share."""
    return np.where(shares > 0, shares, np.minimum(_EMPTY_BIN_ROWS / rows, others))


def stability(
    reference: Any,
    new: Any,
    model: Record | None = None,
    *,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    sample_weight: str | None = None,
) -> Table:
    """The population stability index (`psi`) of each column, with its share missing and its new levels.

    The samples are frames, arrays or files, and need no labels. With a model, the table has its `score` and
    columns; a row that it would refuse has a missing score. Without one they are the columns of both samples,
    less `exclude`, with those in `categorical` read as codes. `sample_weight` names a column.
    """
    with ExitStack() as cleanup:
        return compare(reference, new, model, Roles(sample_weight), cleanup, exclude, categorical)[0].table()


def compare(
    reference: Any,
    new: Any,
    model: Record | None,
    roles: Roles,
    cleanup: ExitStack,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> tuple[Shift, Parts]:
    """Also the new rows, of which alone the target and the segments are read."""
    exclude, categorical = ([own] if isinstance(own, str) else list(own) for own in (exclude, categorical))
    reference, new, plain = collected(reference), collected(new), Roles(roles.weight, roles.offset)
    if model is None:
        if (series := as_series(reference)) is not None and as_series(new) is not None:
            reference, new = ({str(series.name or "x0"): own} for own in (reference, new))
        names = _shared_columns(reference, new, exclude, roles.weight)
        before, schema = read_reference(reference, names, categorical, plain, cleanup)
        after = read_like(new, schema, plain)
        binning = choose_bins(before, schema.features, schema, None)
    elif not isinstance(model, Record):
        raise InputError(
            f"model must be a fitted model, not a {type(model).__name__}. Open a file with load."
        )
    elif exclude or categorical:
        raise InputError("A model says which columns to read, and how. Leave out exclude= and categorical=.")
    else:
        before, after = read_scored(reference, model, plain, cleanup), read_scored(new, model, roles, cleanup)
        binning = choose_bins(before, [*score_names(model), *model.features], model.spec.schema, model.spec)
    return Shift(take_census(before, binning), take_census(after, binning)), after


def _shared_columns(reference: Any, new: Any, exclude: list[str], weight: str | None) -> list[str] | None:
    before, after = column_names(reference), column_names(new)
    if before is None:
        if exclude:
            raise InputError("exclude= needs named columns. Select an array's columns first.")
        return None
    if unknown := [name for name in exclude if name not in [*before, *(after or ())]]:
        raise InputError(f"There is no column {listing(unknown)} to exclude, only {listing(before, 30)}.")
    wanted = [name for name in before if name not in exclude and name != weight]
    absent = [name for name in wanted if after is not None and name not in after]
    if len(absent) == len(wanted):
        raise InputError(f"The samples have no column in common. The reference has {listing(before, 30)}.")
    if absent:
        warn(f"Left out {listing(absent)}, which the new rows lack.")
    return [name for name in wanted if name not in absent]
