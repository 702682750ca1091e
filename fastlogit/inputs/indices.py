"""Checks on indices that come from outside. SciPy, pandas and Arrow follow them without looking."""

from typing import Any

import numpy as np

from fastlogit.errors import InputError


def damaged_sparse() -> InputError:
    return InputError(
        "The sparse X is damaged: its indices point outside it. Build it again, with indices that start at 0."
    )


def check_convertible(X: Any) -> None:
    """Whether SciPy may convert a sparse array to rows. A matrix of rows is checked by a kernel instead."""
    if X.format == "csr" and X.ndim == 2:
        sound = X.indptr.shape == (X.shape[0] + 1,) and X.data.shape == X.indices.shape
    elif X.format == "csr":
        sound = _is_compressed(X, 1, X.shape[0])
    elif X.format == "csc":
        sound = X.data.ndim == 1 and _is_compressed(X, X.shape[1], X.shape[0])
    elif X.format == "bsr":
        blocks, rest = np.divmod(X.shape, X.blocksize)
        sound = not rest.any() and _is_compressed(X, *blocks)
    elif X.format == "coo":
        axes = X.coords if hasattr(X, "coords") else (X.row, X.col)
        sound = all(a.shape == X.data.shape and _within(a, 0, n) for a, n in zip(axes, X.shape, strict=True))
    elif X.format == "dia":
        # A diagonal may lie outside the matrix, but not so far that adding a row number to it overflows.
        reach = np.iinfo(np.int32).max - max(X.shape) if max(X.shape) < 2**30 else 2**62
        sound = X.data.ndim == 2 and len(X.data) == len(X.offsets) == len(np.unique(X.offsets))
        sound = sound and _within(X.offsets, -reach, reach)
    elif X.format == "lil":
        sound = len(X.rows) == len(X.data) == X.shape[0] and all(
            len(columns) == len(values) and all(0 <= column < X.shape[1] for column in columns)
            for columns, values in zip(X.rows, X.data, strict=True)
        )
    else:
        sound = True  # a dictionary of keys goes through a constructor that checks them
    if not sound:
        raise damaged_sparse()


def _is_compressed(X: Any, lines: int, length: int) -> bool:
    starts = X.indptr
    return bool(
        starts.shape == (lines + 1,)
        and starts[0] == 0
        and (starts[1:] >= starts[:-1]).all()
        and starts[-1] <= min(len(X.indices), len(X.data))
        and _within(X.indices[: starts[-1]], 0, length)
    )


def _within(indices: Any, low: int, end: int) -> bool:
    return indices.dtype.kind in "iu" and (not indices.size or low <= indices.min() <= indices.max() < end)


def check_codes(column: Any, name: str) -> None:
    """The codes of a pandas, polars or Arrow column of categories. Other columns pass."""
    dtype = getattr(column, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):
        column = getattr(column, "array", column).__arrow_array__()
    if hasattr(getattr(column, "type", None), "index_type"):
        import pyarrow.compute as pc

        chunks = getattr(column, "chunks", [column])
        ends = ((pc.min_max(chunk.indices).as_py(), len(chunk.dictionary)) for chunk in chunks)
        sound = all(end["min"] is None or 0 <= end["min"] <= end["max"] < levels for end, levels in ends)
    elif getattr(dtype, "name", None) == "category":
        column = getattr(column, "array", column)
        sound = _within(column.codes, -1, len(column.categories))
    elif type(dtype).__name__ == "Enum":
        sound = (column.to_physical().max() or 0) < max(1, len(column.dtype.categories))
    else:
        return
    if not sound:
        raise InputError(
            f"{name} is damaged: its category codes point outside its levels. "
            "Build it again, with codes that start at 0."
        )
