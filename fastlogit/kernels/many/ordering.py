"""A counting sort."""

from typing import Any

from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Indices
from fastlogit.kernels.runtime.compile import kernel


@kernel
def place_rows(codes: NDArray[Any], starts: Indices, out: Indices) -> None:
    """Write each row's number after the earlier ones of its code. `starts` ends up holding the ends."""
    for row in range(len(codes)):
        out[starts[codes[row]]] = row
        starts[codes[row]] += 1
