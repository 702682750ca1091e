"""Drawing rows with replacement, and the metrics of several draws in one walk down the sorted rows."""

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Column, Floats, lesser, square_at
from fastlogit.kernels.runtime.compile import kernel
from fastlogit.kernels.runtime.simd import LANES, fma, maximum, splat, store, transposed, where

# The constants of SplitMix64, by Steele, Lea and Flood.
_STEP, _FIRST_MIX, _SECOND_MIX = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
ROW_VALUES, SUMS = 5, 7  # what `walk` is given about each row, and what it finds for each draw
NEGATIVE, POSITIVE, ENDS_TIE, LOG_LOSS, BRIER = range(ROW_VALUES)


@kernel
def draw(seed: np.uint64, units: int, picks: NDArray[np.uint64], copies: NDArray[np.uint8]) -> None:
    """Add how often each of `units` is drawn in as many draws. A byte overflows with chance 1 in 256!."""
    scale = units * 2.0**-52
    for start in range(0, units, len(picks)):
        state = seed + np.uint64(start) * _STEP
        for i in range(len(picks)):
            state += _STEP
            bits = (state ^ (state >> np.uint64(30))) * _FIRST_MIX
            bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
            picks[i] = np.int64(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) * scale)
        for i in range(lesser(len(picks), units - start)):
            copies[picks[i]] += 1


@kernel
def walk(copies: Column, size: int, rows: Floats, out: Floats) -> None:
    """Sums for `LANES` draws, each a row of `copies` with items of `size` bytes, into the rows of `out`.

    They are the weights of the two classes, twice that of the pairs in the right order, that of the
    positives times their precision, the log loss, the Brier score and the widest gap between the classes.
    """
    address, stride, kind = copies
    negatives = positives = log_loss = brier = splat(0.0)
    for start in range(0, len(rows), LANES):
        square = transposed(square_at(address + start * size, stride, kind))
        for i in range(LANES):
            count, row = square[i], rows[start + i]
            negatives, positives = fma(count, row[NEGATIVE], negatives), fma(count, row[POSITIVE], positives)
            log_loss = where(count > 0.0, fma(count, row[LOG_LOSS], log_loss), log_loss)  # it may be infinite
            brier = fma(count, row[BRIER], brier)
    fp = tp = last_fp = last_tp = pairs = precise = gap = splat(0.0)
    for start in range(0, len(rows), LANES):
        square = transposed(square_at(address + start * size, stride, kind))
        for i in range(LANES):
            count, row = square[i], rows[start + i]
            fp, tp = fma(count, row[NEGATIVE], fp), fma(count, row[POSITIVE], tp)
            if row[ENDS_TIE]:
                pairs = fma(fp - last_fp, tp + last_tp, pairs)
                precise = fma(tp - last_tp, tp / maximum(tp + fp, 1e-300), precise)
                gap = maximum(abs(tp * negatives - fp * positives), gap)
                last_fp, last_tp = fp, tp
    for k, sums in enumerate((negatives, positives, pairs, precise, log_loss, brier, gap)):
        store(out, k * LANES, sums)
