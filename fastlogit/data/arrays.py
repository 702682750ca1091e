"""Numbers as users pass them, to arrays that the kernels can read in place."""

import math
import sys
from collections.abc import Sequence
from functools import lru_cache
from numbers import Number, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.errors import InputError, listing
from fastlogit.kernels import scans, threads
from fastlogit.kernels.columns import KINDS, describe

Array: TypeAlias = NDArray[Any]

SCAN_ROWS = 1 << 18
_NUMPY_TIMES = (np.datetime64, np.timedelta64)


def comes_from(value: Any, *packages: str) -> bool:
    """Whether one of the packages defines the value's class or a base of it; none is imported."""
    return not _packages_behind(value.__class__).isdisjoint(packages)


@lru_cache(256)
def _packages_behind(kind: Any) -> frozenset[str]:
    return frozenset(base.__module__.partition(".")[0] for base in kind.__mro__)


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
    try:
        return np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not a rectangular array: give every row the same length.") from error


def as_numbers(values: Any, name: str) -> Array:
    """A real array of any shape, copied only if the kernels cannot read its dtype. Nulls become NaN."""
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
    if not isinstance(dtype, np.dtype) and (series := as_series(values)) is not None:
        if series.dtype.is_temporal():
            return "time"
        if str(series.dtype).startswith(("String", "Categorical", "Enum")):
            return "text"
        values = () if series.dtype.is_numeric() or series.dtype.is_boolean() else series
    first = next((value for value in values if not is_missing(value)), 0.0)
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


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A scalar option between `low` and `high`, both included."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    too_large = isinstance(value, int) and value.bit_length() > 1023
    if too_large or not isinstance(value, float | int | Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def as_count(value: Any, name: str, low: int = 1) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < low:
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}.")
    return int(value)


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas objects whose indexes disagree: rows are paired by position.

    An index that merely counts the rows, as on a fresh Series of predictions, says nothing about
    their order, so it conflicts only with a shuffle of itself.
    """
    indexes: dict[str, Any] = {}
    for name, value in arguments.items():
        if type(value) is dict:  # its columns are checked against each other when it is read
            value = next((column for column in value.values() if hasattr(column, "iloc")), None)
        if not (hasattr(value, "iloc") and comes_from(value, "pandas")):
            continue
        if any(value.index.equals(index) for index in indexes.values()):
            continue
        for other, index in indexes.items():
            if _disagree(index, value.index):
                raise InputError(
                    f"{other} and {name} have different pandas indexes, so their rows may not match. "
                    "Align them with .loc, or pass .to_numpy() to pair rows by position."
                )
        indexes[name] = value.index


def _disagree(first: Any, second: Any) -> bool:
    """For two unequal indexes. Unequal lengths get an error of their own."""
    if len(first) != len(second):
        return False
    counting = sys.modules["pandas"].RangeIndex(len(first))
    other = first if second.equals(counting) else second if first.equals(counting) else None
    return other is None or (other.dtype.kind in "iuf" and other.sort_values().equals(counting))


def check_lengths(**arrays: Any) -> int:
    """The common number of rows of the arguments that are not None."""
    (first, rows), *others = [(name, len(array)) for name, array in arrays.items() if array is not None]
    for name, length in others:
        if length != rows:
            raise InputError(
                f"{first} has {rows:,} rows but {name} has {length:,}: they must be equally long."
            )
    return rows


class Summary(NamedTuple):
    low: float
    high: float
    total: float  # NaN if any value is
    fractions: int
    zeros: int

    def merge(self, other: "Summary") -> "Summary":
        return Summary(
            min(self.low, other.low),
            max(self.high, other.high),
            self.total + other.total,
            self.fractions + other.fractions,
            self.zeros + other.zeros,
        )


def summarise(vector: Array) -> Summary:
    def scan(rows: slice) -> Summary:
        return Summary(*scans.summarise(describe(vector[rows]), rows.stop - rows.start))

    return threads.fold(scan, threads.spans(len(vector), SCAN_ROWS), Summary.merge)


def check_finite(array: Array, name: str, first_row: int = 0) -> None:
    """Name the first NaN or infinite value, if there is one."""
    if array.dtype.kind != "f":
        return
    for rows in threads.spans(len(array), max(1, SCAN_ROWS // max(1, math.prod(array.shape[1:])))):
        finite = np.isfinite(array[rows])
        if not finite.all():
            index = np.argwhere(~finite)[0]
            what = "missing (NaN)" if np.isnan(array[rows][tuple(index)]) else "infinite"
            index[0] += rows.start + first_row
            raise InputError(f"{name} is {what} in {position(index)}. Drop that row or replace the value.")


def check_weights(weights: Array, name: str = "sample_weight", first_row: int = 0) -> Summary:
    """Weights must be finite and not negative. Returns their summary."""
    summary = summarise(weights)
    if not math.isfinite(summary.total):
        check_finite(weights, name, first_row)
        raise InputError(f"The sum of {name} overflows. Divide the weights by a constant.")
    if summary.low < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(
            f"{name} is negative in row {row + first_row} ({weights[row]}). Weights must be 0 or more."
        )
    return summary


def choice(value: Any, name: str, allowed: Sequence[str | None]) -> Any:
    if not isinstance(value, str | None) or value not in allowed:
        raise InputError(f"{name} must be one of {listing(allowed)}, not {value!r}.")
    return value


def read_only(array: Array) -> Array:
    """Kernels compile once for each write flag, so an array that may come either way is given this one."""
    view = array.view()
    view.flags.writeable = False
    return view
