"""Several Dask collections in one graph."""

from typing import Any

import dask


def compute_together(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dask.compute(*values, traverse=False))
