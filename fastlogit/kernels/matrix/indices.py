"""One compiled form for sparse rows with 32-bit and 64-bit indices: the low halves, at any stride."""

import sys
from typing import Any

import numpy as np
from numba import typeof, types
from numba.extending import typeof_impl

from fastlogit.kernels.matrix.sparse import SparseRows

_LOW_HALVES = slice(0 if sys.byteorder == "little" else 1, None, 2)


def narrowed(rows: SparseRows) -> SparseRows:
    """A view with 32-bit indices, unless they would not fit."""
    if rows.columns.itemsize == 4 or max(len(rows.columns), rows.width) >= 2**32:
        return rows
    starts, columns = (indices.view(np.uint32)[_LOW_HALVES] for indices in (rows.starts, rows.columns))
    return rows._replace(starts=starts, columns=columns)


@typeof_impl.register(SparseRows)
def _with_any_stride(rows: SparseRows, _: Any) -> Any:
    starts, columns, *others = map(typeof, rows)
    return types.NamedTuple([starts.copy(layout="A"), columns.copy(layout="A"), *others], SparseRows)
