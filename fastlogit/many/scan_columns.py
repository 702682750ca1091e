"""The columns of a scan, read a few at a time from where they lie."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.design import design_of
from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, aligned, as_array, as_numbers, comes_from
from fastlogit.inputs.features import ColumnRules, Frame, read_features
from fastlogit.inputs.marks import without_marks
from fastlogit.inputs.sparse_rows import sparse_rows
from fastlogit.kernels.many import scan as kernels
from fastlogit.kernels.runtime.columns import KINDS
from fastlogit.kernels.runtime.simd import LANES
from fastlogit.many.scan_null import NullFit

_NARROWEST_PART, _WIDEST_PART = 8, 128
_LEAST_PARTS, _PART_NUMBERS = 16, 1 << 25  # so that every thread has work, and Ctrl-C does not wait long
_MOST_COPIED = 1 << 23  # numbers in a part that cannot be read in place
_CENTRE_ROWS = 5


def infinite_error(name: str) -> InputError:
    return InputError(f"Column {name!r} of G has an infinite value. Correct it, or make it NaN.")


def spread(low: Array, high: Array, intercept: bool) -> Array:
    """The range of columns with these ends. Without an intercept, it includes zero."""
    return high - low if intercept else np.maximum(high, 0) - np.minimum(low, 0)


class Loaded(NamedTuple):
    """Centred columns in float64, and their ranges over the rows that each fit uses."""

    values: Array  # a row for each column
    low: Array  # by column and class; infinite for a class without rows
    high: Array
    counts: Array


class Dense:
    """Some columns, as the rows of a matrix or as a list."""

    def __init__(self, columns: Any) -> None:
        self._columns = columns

    def __getitem__(self, place: int) -> Array:
        return self._columns[place]

    def _design(self, null: NullFit, places: Array) -> Any:
        """Centred on a typical value, since a large mean would cancel against the intercept."""
        given: dict[str, Any]
        columns, sample = self._columns, slice(0, null.rows, -(-null.rows // _CENTRE_ROWS))
        if isinstance(columns, np.ndarray) and places[-1] - places[0] == len(places) - 1:
            columns = columns[places[0] : places[-1] + 1]
            typical, given = columns[:, sample], {"matrix": columns.T}
        else:
            columns = [columns[place] for place in places.tolist()]
            typical, given = np.array([column[sample] for column in columns]), {"numbers": columns}
        middle = np.sort(typical.astype(float))[:, (typical.shape[1] - 1) // 2]
        return design_of(null.rows, np.where(np.isfinite(middle) & null.intercept, middle, 0.0), **given)

    def products(self, null: NullFit) -> Array:
        """Rows: Gᵀ times the residuals and the weighted basis, (G²)ᵀ times the curvature, G's range."""
        width, count = len(self._columns), len(null.shared)
        design, out = self._design(null, np.arange(width)), np.zeros((count + 2, width))
        tile, vectors = aligned(width, kernels.PITCH).ravel(), aligned(count, kernels.PITCH).ravel()
        kernels.screen(design.numeric, null.rows, null.shared, tile, vectors, out.ravel())
        return np.vstack([out[:-2], out[-2] + out[-1]])

    def load(self, null: NullFit, places: Array) -> Loaded:
        design, values = self._design(null, places), aligned(len(places), null.by_row.shape[1])
        lanes, counts = np.full((len(places), 4, LANES), -np.inf), np.zeros(len(places), np.int64)
        tile = aligned(len(places), kernels.PITCH).ravel()
        kernels.unpack(design.numeric, null.rows, null.by_row, tile, values, lanes, counts)
        ranges = lanes.max(axis=2)
        return Loaded(values, -ranges[:, ::2], ranges[:, 1::2], counts)


class Sparse:
    """Some columns, as compressed sparse rows."""

    def __init__(self, columns: Any) -> None:
        self._columns = columns

    def __getitem__(self, place: int) -> Array:
        return self._columns[[place]].toarray()[0]

    def products(self, null: NullFit) -> Array:
        columns, shared = self._columns.astype(float), null.shared[:, : null.rows]
        low, high = (end.toarray().ravel() for end in (columns.min(axis=1), columns.max(axis=1)))
        products = [*(columns @ vector for vector in shared[:-1]), columns.power(2) @ shared[-1]]
        return np.array([*products, spread(low, high, null.intercept)])

    def load(self, null: NullFit, places: Array) -> Loaded:
        return Dense(self._columns[places].toarray()).load(null, np.arange(len(places)))


class Columns:
    """Those named `chosen`, of a frame, a sparse matrix or an array."""

    def __init__(self, G: Any, chosen: list[str] | None, left_out: Sequence[str], na: Any) -> None:
        self._source: Any
        self._na, self._lock, in_place = na, threading.Lock(), not na
        if isinstance(G, Frame):
            self._source, self.rows, known = G, G.rows, G.names
            in_place = False
        else:
            if comes_from(G, "scipy"):
                self._source = sparse_rows(G.T).to_scipy()
            else:
                array = G if isinstance(G, np.ndarray) else as_array(G, "G")
                if array.ndim not in (1, 2):
                    raise InputError(f"G must have rows and columns, but has shape {array.shape}.")
                self._source = np.atleast_2d(array.T)
                in_place &= array.dtype in KINDS and not np.ma.isMaskedArray(array) and chosen is None
            self.rows, known = self._source.shape[1], [f"x{j}" for j in range(self._source.shape[0])]
        places, unwanted = dict(zip(known, range(len(known)), strict=True)), set(left_out)
        for name in (name for name in [*(chosen or ()), *left_out] if name not in places):
            raise InputError(f"G has no column {name!r}.")
        self.names = [name for name in (known if chosen is None else chosen) if name not in unwanted]
        if not self.names:
            raise InputError("G has no columns to scan.")
        self._places = np.array([places[name] for name in self.names])
        rows = max(self.rows, 1)
        shared_out = max(_NARROWEST_PART, min(_PART_NUMBERS // rows, len(self.names) // _LEAST_PARTS))
        most = _WIDEST_PART if in_place and not left_out else max(1, _MOST_COPIED // rows)
        self.part_width = min(_WIDEST_PART, shared_out - shared_out % _NARROWEST_PART, most)

    def part(self, span: slice) -> Dense | Sparse:
        if isinstance(self._source, Frame):
            return self._of_frame(self._source, self.names[span])
        places = self._places[span]
        adjacent = (np.diff(places) == 1).all()
        columns = self._source[slice(places[0], places[-1] + 1) if adjacent else places]
        if isinstance(columns, np.ndarray):
            return Dense(without_marks(as_numbers(columns.T, "G"), self._na).T)
        columns.data = without_marks(columns.data, self._na)
        return Sparse(columns)

    def _of_frame(self, frame: Frame, names: list[str]) -> Dense | Sparse:
        with self._lock:  # frames are not safe to read from several threads
            try:
                features = read_features(frame, names, ColumnRules(na=self._na))
            except InputError as error:
                raise InputError(
                    f"{error} Only numbers can be scanned: list any other column in covariates= or exclude=."
                ) from None
            if features.sparse is not None:
                return Sparse(features.sparse.to_scipy().T.tocsr())
            return Dense([np.asarray(column) for column in features.by_name().values()])
