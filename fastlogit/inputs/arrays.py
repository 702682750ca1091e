"""Numbers as users pass them, to arrays that the kernels can read in place."""

import math
import sys
from functools import lru_cache
from numbers import Number, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.errors import InputError
from fastlogit.inputs.indices import check_codes
from fastlogit.kernels.runtime.columns import KINDS, address_of

Array: TypeAlias = NDArray[Any]

_NUMPY_TIMES = (np.datetime64, np.timedelta64)


def comes_from(value: Any, *packages: str) -> bool:
    """Whether one of the packages defines the value's class or a base of it; none is imported."""
    return not _packages_behind(value.__class__).isdisjoint(packages)


@lru_cache(256)
def _packages_behind(kind: Any) -> frozenset[str]:
    return frozenset(base.__module__.partition(".")[0] for base in kind.__mro__)


def computed_together(*values: Any) -> tuple[Any, ...]:
    """The values, with the Dask collections among them computed in one graph, so that their rows pair up."""
    for value in values:
        if value is not None and type(value) is not np.ndarray and comes_from(value, "dask"):
            from fastlogit.inputs.dask_graphs import compute_together

            return compute_together(values)
    return values


def pandas_dtype(values: Any) -> Any:
    """A pandas series' dtype, else None. Asking narwhals takes as long as reading 50,000 rows."""
    is_series = comes_from(values, "pandas") and isinstance(values, sys.modules["pandas"].Series)
    return values.dtype if is_series else None


def is_pandas_text(dtype: Any) -> bool:
    """Whether this is pandas' own type for strings or for categories."""
    return type(dtype).__name__ in ("StringDtype", "CategoricalDtype")


def as_series(values: Any) -> Any:
    """A pandas, polars or Arrow column (or frame of one column) as a narwhals series, else None."""
    if isinstance(values, np.ndarray) or not comes_from(values, "pandas", "polars", "pyarrow", "narwhals"):
        return None
    import narwhals.stable.v2 as nw

    if comes_from(values, "pyarrow") and isinstance(values, sys.modules["pyarrow"].Array):
        values = sys.modules["pyarrow"].chunked_array([values])
    elif comes_from(values, "pandas") and getattr(values, "ndim", 0) == 1 and not hasattr(values, "iloc"):
        values = sys.modules["pandas"].Series(values)  # an Index or an extension array
    wrapped = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame) and wrapped.shape[1] == 1:
        return wrapped.get_column(wrapped.columns[0])
    return wrapped if isinstance(wrapped, nw.Series) else None


def position(index: Any) -> str:
    """An index into a vector or a matrix, in words."""
    row, *rest = np.atleast_1d(index).tolist() or [0]
    if len(rest) > 1:
        return f"position {(row, *rest)}"
    return f"row {row}, column {rest[0]}" if rest else f"row {row}"


def missing_error(name: str, missing: Array) -> InputError:
    count = int(np.count_nonzero(missing))
    return InputError(
        f"{name} has {count:,} missing value{'s' * (count != 1)}, the first in "
        f"{position(np.argwhere(missing)[0])}. Drop or fill those rows."
    )


def as_array(values: Any, name: str) -> Array:
    """Anything array-like as a plain array of any dtype. Masked entries are an error."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ndarray) and np.any(getattr(values, "mask", False)):
        raise missing_error(f"{name} is masked: it", np.ma.getmaskarray(values))
    if values is None:
        raise InputError(f"{name} is None. Pass its values.")
    if comes_from(values, "scipy"):
        raise InputError(f"{name} is a sparse matrix, but must be dense: pass its .toarray().")
    check_codes(values, name)
    try:
        return np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not a rectangular array: give every row the same length.") from error


def as_numbers(values: Any, name: str) -> Array:
    """A real array of any shape, copied only if the kernels cannot read its dtype. Nulls become NaN."""
    if type(values) is float:
        return np.array(values)
    array = values if type(values) is np.ndarray else as_array(_unwrapped(values), name)
    if array.dtype in KINDS:
        return array
    if array.dtype.kind in "iuf":
        native = array.dtype.newbyteorder("=")
        if native == np.uint64 and array.max(initial=0) < 2**63:
            return array.astype(native, copy=False).view(np.int64)
        return array.astype(native if native in KINDS else np.float32 if native == np.float16 else np.float64)
    if array.dtype == object:
        return _objects_as_numbers(array, name)
    raise InputError(f"{name} must hold real numbers, not {_KIND_NAMES.get(array.dtype.kind, array.dtype)}.")


def _unwrapped(values: Any) -> Any:
    """A data frame's column as an array, with NaN for the nulls among numbers. Anything else as it is."""
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return values.to_numpy() if comes_from(values, "pandas") and hasattr(values, "to_numpy") else values
    if len(getattr(values, "shape", ())) > 1 or (series := as_series(values)) is None:
        return values
    dtype = series.dtype
    if str(dtype).startswith(("Decimal", "Int128", "UInt128")) or (
        dtype.is_boolean() and series.null_count()
    ):
        series = series.cast(sys.modules["narwhals"].Float64)
    return series.to_numpy() if dtype.is_numeric() or dtype.is_boolean() else values


_KIND_NAMES = {"U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations", "c": "complex numbers"}


def is_missing(value: Any) -> bool:
    """Whether a Python object is None, a NaN, or pandas' NA or NaT."""
    same = value == value
    return value is None or (not same if isinstance(same, bool | np.bool_) else same is value)


def kind_of(values: Any) -> str:
    """What a column holds: "number", "time" or "text", which includes categorical types."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return "time" if dtype.kind in "mM" else "text" if dtype.kind in "UST" else "number"
    if is_pandas_text(dtype):
        return "text"
    if not isinstance(dtype, np.dtype) and (series := as_series(values)) is not None:
        if series.dtype.is_temporal():
            return "time"
        if str(series.dtype).startswith(("String", "Categorical", "Enum")):
            return "text"
        values = () if series.dtype.is_numeric() or series.dtype.is_boolean() else series
    first = next((value for value in values if type(value) is str or not is_missing(value)), 0.0)
    if type(first) is str:
        return "text"
    if any(hasattr(first, sign) for sign in ("strftime", "total_seconds")) or isinstance(first, _NUMPY_TIMES):
        return "time"
    return "number" if isinstance(first, Number | np.bool_) else "text"


def _objects_as_numbers(array: Array, name: str) -> Array:
    from decimal import Decimal

    numbers = (Real, Decimal, np.bool_)
    if not all(issubclass(kind, numbers) for kind in set(map(type, array.flat))):
        array = array.copy()
        for index, value in np.ndenumerate(array):
            if is_missing(value):
                array[index] = math.nan
            elif not isinstance(value, numbers):
                raise InputError(f"{name} must hold real numbers, but {position(index)} is {value!r}.")
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise InputError(
            f"{name} has a number beyond 1e308, which float64 cannot hold. Rescale it."
        ) from None


def flatten_column(array: Array, name: str) -> Array:
    """A vector or a column vector as a vector."""
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must have one value for each row, but has shape {array.shape}.")
    return array


def as_vector(values: Any, name: str) -> Array:
    return flatten_column(as_numbers(values, name), name)


def as_row_values(values: Any, name: str, rows: int) -> Array | None:
    """An optional weight or offset: a number for each row, or one for all."""
    if values is None:
        return None
    array = as_numbers(values, name)
    return flatten_column(array, name) if array.ndim else np.broadcast_to(array, rows)


def aligned(*shape: int) -> Array:
    """Scratch that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 8)
    return room[-address_of(room) % 64 // 8 :][:size].reshape(shape)


def read_only(array: Array) -> Array:
    """Kernels compile once for each write flag, so an array that may come either way is given this one."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_arrow(values: Any) -> Any:
    """An Arrow array, made from its buffers where it can be, because `pa.array` would import pandas."""
    import pyarrow as pa

    array = np.ascontiguousarray(values)
    if array.dtype == bool:
        return as_arrow(array.view(np.uint8)).cast(pa.bool_())
    if array.dtype.kind not in "iuf":
        return pa.array(array.tolist())
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, pa.py_buffer(array)])


def arrow_items(array: Any) -> list[Any]:
    """Its values. Without pandas no type holds nanoseconds, so such a time becomes its text."""
    try:
        return array.to_pylist()
    except ValueError:
        if len(array) == 1:
            return array.cast("string").to_pylist()
        return [arrow_items(array[row : row + 1])[0] for row in range(len(array))]
