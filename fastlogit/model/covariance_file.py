"""A covariance in the model file: the lower triangle of its matrix, or its factors."""

import math
from types import NoneType
from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.model.covariance import Covariance, DenseCovariance, FactoredCovariance
from fastlogit.model.expected import expect, floats


def to_json(errors: Covariance) -> Any:
    if not isinstance(errors, FactoredCovariance):
        return [
            [None if math.isnan(v) else v for v in row[: i + 1].tolist()]
            for i, row in enumerate(errors.dense())
        ]
    own = errors.own.tocoo()
    return {
        "own": {"rows": own.row.tolist(), "columns": own.col.tolist(), "values": own.data.tolist()},
        "root": errors.root.tolist(),
        "partner": None if errors.partner is errors.root else errors.partner.tolist(),
        "unknown": np.flatnonzero(errors.unknown).tolist(),
        "tied": errors.tied,
    }


def from_json(stored: Any, size: int) -> Covariance:
    if type(stored) is not dict:
        return DenseCovariance(_symmetric(stored, size))
    from scipy.sparse import csr_array

    def numbers(values: Any) -> Array:
        expect(type(values) is list and set(map(type, values)) <= {int}, "covariance")
        return np.array(values, np.int64)

    shape, own, tied = (size, len(stored["root"][0])), stored["own"], stored["tied"]
    expect(type(tied) is int and tied >= 0, "covariance")
    root, values = floats(stored["root"], "covariance", *shape), own["values"]
    used, columns = np.unique(numbers(own["columns"]), return_inverse=True)
    entries = floats(values, "covariance", len(values)), (numbers(own["rows"]), columns)
    return FactoredCovariance(
        csr_array(entries, shape=(size, max(1, len(used)))),
        root,
        root if stored["partner"] is None else floats(stored["partner"], "covariance", *shape),
        np.isin(np.arange(size), numbers(stored["unknown"])),
        tied,
    )


def _symmetric(triangle: Any, size: int) -> Array:
    expect(
        type(triangle) is list and [len(row) for row in triangle] == list(range(1, size + 1)), "covariance"
    )
    matrix = np.empty((size, size))
    for i, row in enumerate(triangle):
        expect(set(map(type, row)) <= {float, NoneType}, "covariance")
        matrix[i, : i + 1] = matrix[: i + 1, i] = np.array(row, float)
    expect(not (matrix.diagonal() < 0).any(), "covariance")
    return matrix
