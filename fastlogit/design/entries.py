"""A design's values written out, for the few results that are not products with it."""

from typing import Any

import numpy as np

from fastlogit.design.design import Design, intercept_design
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix import passes
from fastlogit.kernels.matrix.categorical import LOOKUP_START
from fastlogit.kernels.matrix.products import workspace


def copy_numbers(design: Design, out: Array) -> Array:
    """The centred numeric columns, as the rows of `out`."""
    numeric, _, _, span = design.kernel_arguments(design.tile_rows(0))
    passes.copy_rows(numeric, span, workspace(span.tile_rows, out.shape[1]), out)
    return out


def as_sparse(design: Design) -> Any:
    """All its columns, as a SciPy array with sorted indices."""
    from scipy.sparse import csr_array

    rows, size, width = design.rows, design.size, len(design.numeric.centre)
    levels = _level_columns(design)
    numeric = np.broadcast_to(np.arange(size - width, size), (rows, width))
    places = np.column_stack([np.zeros(rows, np.int64), levels, numeric])
    numbers = copy_numbers(design, np.empty((rows, width)))
    values = np.column_stack([np.ones((rows, 1 + levels.shape[1])), numbers])
    starts = np.arange(rows + 1) * values.shape[1]
    regular = csr_array((values.ravel(), places.ravel(), starts), (rows, size))
    if design.sparse is None:
        return regular
    own = design.sparse.to_scipy()[design.first : design.end]
    return regular + csr_array((own.data, own.indices + 1, own.indptr), (rows, size))


def _level_columns(design: Design) -> Array:
    """Each row's design column in each category: a product with coefficients that are their own numbers."""
    if design.categories is None:
        return np.zeros((design.rows, 0), np.int64)
    tables = np.split(design.categories.lookup, design.categories.columns[1:, LOOKUP_START])
    probes = np.zeros((len(tables), design.size - len(design.numeric.centre)))
    for probe, table in zip(probes, tables, strict=True):
        probe[table] = table
    coded = design._replace(size=probes.shape[1], numeric=intercept_design(0).numeric)
    return coded.times(probes).astype(np.int64)
