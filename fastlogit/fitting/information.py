"""How much each column tells about the outcome, taken alone."""

from contextlib import ExitStack
from typing import Any, Unpack

from fastlogit.errors import InputError, listing
from fastlogit.table import Table
from fastlogit.terms.bins_tables import information_table
from fastlogit.training.prepare import DataOptions, prepare


def information_value(X: Any, y: Any = None, **data: Unpack[DataOptions]) -> Table:
    """Each column's information value in its best bins, strongest first.

    X, y and `data` are as in `fit`. A formula, or `transform="woe"` for monotone bins, sets other limits.
    The table also has the number of bins, their AUROC, and the share of the rows that is missing.
    """
    if data.setdefault("transform", "bins") not in ("bins", "woe"):
        raise InputError(f'An information value needs transform="bins" or "woe", not {data["transform"]!r}.')
    with ExitStack() as cleanup:
        training = prepare(X, y, data, cleanup)
    if len(training.classes) > 2:
        raise InputError(
            f"An information value needs two classes, but y has {listing(training.classes)}. "
            "Compare one class with the rest."
        )
    return information_table(training.spec.terms)
