"""The column that says which stratum a row is in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, pandas_dtype
from fastlogit.inputs.checks import check_aligned, check_lengths
from fastlogit.inputs.features import as_frame
from fastlogit.inputs.levels import factorize
from fastlogit.inputs.marks import without_marks

NO_STRATUM = -1  # the number of a row whose stratum is missing


def column_of(X: Any, strata: Any) -> str | None:
    """The column that `strata` names, or is. A name alone says little: `age // 10` is still called age."""
    if isinstance(strata, str | int | np.integer):
        return str(strata)
    name, frame = str(getattr(strata, "name", None)), as_frame(X)
    if frame is None or name not in frame.names or not hasattr(strata, "equals"):
        return None
    return name if type(frame[name]) is type(strata) and strata.equals(frame[name]) else None


def stratum_numbers(X: Any, strata: Any, rows: int, na: Sequence[str] | None) -> Array:
    """For each row, a small number. Not all numbers need occur."""
    frame = as_frame(X)
    if isinstance(strata, str | int | np.integer):
        if frame is None:
            raise InputError(f"strata={strata!r} names a column, but X has no column names. Pass the values.")
        strata = frame[str(strata)]
    elif frame and isinstance(strata, list) and 0 < len(strata) != rows and strata[0] in frame.names:
        raise InputError("strata takes one column: pass its name, or join several into one first.")
    check_aligned(X=X, strata=strata)
    values = strata.to_numpy() if isinstance(pandas_dtype(strata), np.dtype) else strata
    is_plain = type(values) is np.ndarray and values.shape == (rows,) and values.dtype.kind == "i" and not na
    if is_plain and rows and int(values.max()) - (least := int(values.min())) < 2 * rows:
        return np.subtract(values, least, dtype=np.int64)
    coded = without_marks(factorize(strata, "strata", allow_missing=True), na)
    check_lengths(X=range(rows), strata=coded.codes)
    numbers = coded.codes.astype(np.int64)
    if (missing := coded.missing()) is not None:
        numbers[missing] = NO_STRATUM
    return numbers
