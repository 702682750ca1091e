"""The matrices that formulaic and patsy make, which carry the names of their columns."""

from typing import Any

import numpy as np

from fastlogit.inputs.arrays import comes_from

INTERCEPT = "Intercept"


def is_wrapped(X: Any) -> bool:
    """formulaic's matrix passes for what it wraps, but for its type."""
    return type(X).__module__.startswith("formulaic.") and hasattr(X, "__wrapped__")


def column_names(X: Any) -> list[str] | None:
    """None unless X is such a matrix."""
    if is_wrapped(X):
        described = X.model_spec
    else:
        described = (
            getattr(X, "__dict__", {}).get("design_info") if comes_from(X, "patsy", "pandas") else None
        )
    names = list(getattr(described, "column_names", ()))
    return names if names and X.shape[1:] == (len(names),) else None


def named_columns(X: Any) -> Any:
    """A frame or a dict of columns. A matrix that has lost its names is returned bare."""
    names, matrix = column_names(X), getattr(X, "__wrapped__", X)
    if names is None or hasattr(type(matrix), "columns"):
        return matrix
    if isinstance(matrix, np.ndarray):
        return dict(zip(names, np.asarray(matrix).T, strict=True))
    import pandas

    columns, sparse = matrix.tocsc(), pandas.arrays.SparseArray.from_spmatrix
    return pandas.DataFrame({name: sparse(columns[:, [j]]) for j, name in enumerate(names)})
