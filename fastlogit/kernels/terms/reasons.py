"""The largest few of each row's contributions."""

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Floats
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, load_first, splat, store, where


@kernel
def take_largest(parts: Floats, least: float, scratch: Floats, out: NDArray[np.int32]) -> None:
    """`out[k, i]` is the place of the k-th largest of `parts[:, i]` above `least`, or else `len(parts)`.

    Of equal ones the first wins. Those taken are overwritten. `scratch` has room for a vector.
    """
    width, rows = parts.shape
    for start in range(0, rows, LANES):
        count = min(LANES, rows - start)
        for rank in range(len(out)):
            best, places = splat(least), splat(width)
            for j in range(width):
                values = load_first(parts, j * rows + start, count)
                larger = values > best
                best, places = where(larger, values, best), where(larger, j, places)
            store(scratch, 0, places)
            for lane in range(count):
                out[rank, start + lane] = place = np.int32(scratch[lane])
                if place < width:
                    parts[place, start + lane] = least
