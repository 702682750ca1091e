"""Sorting the keys of a column of scores.

A sample shows how the keys are spread. One read of the rows counts them in buckets that fit the cache, a
second deals them out, and each bucket is then sorted by itself. The sample decides only the time.
"""

from itertools import accumulate, pairwise

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.metrics import sorting as kernels
from fastlogit.kernels.metrics.keys import CELL_BITS, deal, split
from fastlogit.kernels.runtime import threads
from fastlogit.kernels.runtime.columns import Column, describe
from fastlogit.metrics.keys import Keys

_FEW_ROWS = 2048  # NumPy sorts so many, which spares a first call the compiling
_BUCKET_ROWS, _MOST_BUCKETS = 1 << 14, 1 << 10
_ROWS_WITHOUT_BUCKETS = 1 << 16
_SAMPLE_PER_BUCKET = 32  # it divides 2^CELL_BITS
_CELLS_BITS = 12  # at the coarsest, a cell is one power of two of a float64
_TASK_ROWS = 1 << 16
_LONGEST_RUN = 2**32 - 1  # that the kernel can count
_TILE_ROWS, _GLANCE_ROWS = 512, 32
_UNPACKED = (0, 0, 0)
_LEFT_OUT = -1
_ONE_BUCKET = (0, 0, 0, 0), np.zeros((2, 1), np.int64)  # the `grid` and `lines` of `deal`


def sort_by_class(keys: Keys, mask: Array, positives: int) -> Array:
    """The keys of the negatives in order, and then those of the positives."""
    rows = len(mask)
    if rows <= _ROWS_WITHOUT_BUCKETS:
        out: Array = np.empty(rows, _key_type(keys, _UNPACKED))
        split(keys.column, describe(mask), 0, rows, (0, rows - positives), out)
        _sort_runs(out, [0, rows - positives, rows], 0)
        return out
    for order in (slice(None), slice(None, None, -1)):  # a table is often sorted by its scores already
        if _only_fall(keys.values[order]):
            return _split_by_class(keys.values[order], mask[order], _key_type(keys, _UNPACKED))
    return _Buckets(keys, mask, _UNPACKED).sorted()


def _only_fall(values: Array) -> bool:
    def falls(run: Array) -> bool:
        run = run[::-1] if (backwards := run.strides[0] < 0) else run  # NumPy is quicker forwards
        return bool((run[:-1] <= run[1:] if backwards else run[:-1] >= run[1:]).all())

    return falls(values[:: len(values) // _GLANCE_ROWS]) and all(
        threads.over_spans(lambda start, stop: falls(values[start : stop + 1]), len(values))
    )


def _split_by_class(values: Array, mask: Array, key_type: type) -> Array:
    """Each class's keys in the order of the rows."""
    spans = threads.spans(len(mask), threads.SPAN_ROWS)
    out: Array = np.empty(len(mask), key_type)
    counts = threads.run(lambda span: int(np.count_nonzero(mask[span])), spans)
    before, negatives = list(accumulate(counts, initial=0)), len(mask) - sum(counts)

    def of_span(index: int) -> None:
        start, stop = spans[index].start, spans[index].stop
        places = start - before[index], negatives + before[index]
        split(describe(values), describe(mask), start, stop, places, out)

    threads.run(of_span, range(len(spans)))
    return out


def sort_with_tags(keys: Keys, mask: Array, tag_mask: int) -> Array:
    """The keys' leading bits in order, each with its row's tag in the bits of `tag_mask`."""
    packing = *keys.spread_out(), tag_mask
    if len(mask) > _ROWS_WITHOUT_BUCKETS:
        return _Buckets(keys, mask, packing).sorted()
    out = _in_row_order(keys.column, describe(mask), packing, len(mask))
    _sort_runs(out, [0, len(mask)], tag_mask)
    return out


def keys_at(keys: Keys, ranks: Array) -> Array:
    """The keys that a sort would put at these rising places. Only the buckets that hold them are sorted."""
    nobody = np.zeros(len(keys.values), bool)
    if len(nobody) <= _ROWS_WITHOUT_BUCKETS:
        return sort_by_class(keys, nobody, 0)[ranks].astype(np.int64)
    buckets = _Buckets(keys, nobody, _UNPACKED)
    holders = buckets.sizes.cumsum().searchsorted(ranks, side="right")
    wanted = np.bincount(holders, minlength=len(buckets.sizes)) > 0
    skipped = np.where(wanted, 0, buckets.sizes).cumsum()
    return buckets.sorted(wanted)[ranks - skipped[holders]].astype(np.int64)


def _in_row_order(scores: Column, positive: Column, packing: tuple[int, int, int], rows: int) -> Array:
    out = np.empty(rows, np.int64)
    deal(scores, positive, packing, *_ONE_BUCKET, _tiles(), np.zeros(1, np.int64), out, 0, rows)
    return out


def _tiles() -> Array:
    return np.empty((2, _TILE_ROWS), np.int64)


def _key_type(keys: Keys, packing: tuple[int, int, int]) -> type:
    return np.int32 if keys.values.itemsize == 4 and packing == _UNPACKED else np.int64


def _sort_runs(keys: Array, edges: list[int], ignored: int) -> None:
    if len(keys) <= _FEW_ROWS or (longest := max(b - a for a, b in pairwise(edges))) > _LONGEST_RUN:
        for start, stop in pairwise(edges):
            keys[start:stop].sort()
        return
    spare, ends = np.empty(longest, keys.dtype), np.empty(kernels.MOST_BINS, np.uint32)
    stack = np.empty(2 * (longest // kernels.FEW + 1), np.int64)
    kernels.sort_runs(keys, np.array(edges), ignored, spare, ends, stack)


class _Buckets:
    """Ranges of keys with about as many rows each. Unless the keys are packed, each class has its own."""

    def __init__(self, keys: Keys, mask: Array, packing: tuple[int, int, int]) -> None:
        count, sides = min(len(mask) // _BUCKET_ROWS, _MOST_BUCKETS), 2 if packing == _UNPACKED else 1
        sample = _sample(keys.column, len(mask), count * _SAMPLE_PER_BUCKET)
        self._arguments = keys.column, describe(mask), packing, *_cells(sample, count, sides)
        self._type, self._ignored = _key_type(keys, packing), packing[2]
        self._spans = threads.spans(len(mask), min(threads.SPAN_ROWS, -(-len(mask) // 2)))
        places = np.zeros((len(self._spans), sides * count), np.int64)
        self._counts = self._deal(places, np.empty(0, self._type))  # by span and bucket
        self.sizes = self._counts.sum(axis=0)

    def _deal(self, places: Array, out: Array) -> Array:
        def of_span(index: int) -> Array:
            span, own = self._spans[index], places[index].copy()  # threads must not share a cache line
            deal(*self._arguments, _tiles(), own, out, span.start, span.stop)
            return own

        return np.array(threads.run(of_span, range(len(places))))

    def sorted(self, wanted: Array | bool = True) -> Array:
        """The keys of the `wanted` buckets."""
        edges = np.append(0, (self.sizes * wanted).cumsum())
        places = edges[:-1] + self._counts.cumsum(axis=0) - self._counts
        out = np.empty(edges[-1], self._type)
        self._deal(np.where(wanted, places, _LEFT_OUT), out)
        cuts = [0, *(np.flatnonzero(np.diff(edges[:-1] // _TASK_ROWS)) + 1).tolist(), len(edges) - 1]
        tasks = [edges[first : last + 1].tolist() for first, last in pairwise(cuts)]
        threads.run(lambda own: _sort_runs(out, own, self._ignored), tasks)
        return out


def _sample(scores: Column, rows: int, size: int) -> Array:
    """The keys of evenly spaced rows."""
    address, stride, kind = scores
    spaced = address, stride * (rows // size), kind
    return _in_row_order(spaced, spaced, _UNPACKED, size)  # any flags will do


def _cells(sample: Array, buckets: int, sides: int) -> tuple[tuple[int, int, int, int], Array]:
    """The `grid` and `lines` of `deal`. On each side, a cell has as many of the buckets as of the sample."""
    low, high = int(sample.min()), int(sample.max())
    shift = max(0, (high - low).bit_length() - _CELLS_BITS - CELL_BITS)
    counts = np.bincount(((sample - low).view(np.uint64) >> np.uint64(shift + CELL_BITS)).view(np.int64))
    slopes = np.concatenate([counts] * sides) * ((buckets << CELL_BITS) // len(sample))
    intercepts = (slopes.cumsum() - slopes * np.arange(1, len(slopes) + 1)) << CELL_BITS
    return (low, high, shift, (sides - 1) * len(counts) << CELL_BITS), np.array([intercepts, slopes])
