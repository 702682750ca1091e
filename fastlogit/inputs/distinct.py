"""The distinct items of a column, told apart by their bytes in compiled code."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_arrow
from fastlogit.kernels.inputs import hashing
from fastlogit.kernels.runtime.columns import address_of

_BYTE_LEVELS = 256
_SECOND_ROOM = 1 << 13
_LEAST_SLOTS = 1024  # so that a few levels hardly ever collide


def code_dtype(levels: int) -> type[np.integer[Any]]:
    return np.uint8 if levels <= _BYTE_LEVELS else np.int32


def number_by_bytes(items: Any, check: Callable[[Any], None] = lambda found: None) -> tuple[Array, Any]:
    """Codes and distinct items, of a NumPy array or of Arrow's text. Objects differ by their addresses.

    `check` sees the items found so far whenever the table must grow, and may refuse them.
    """
    if isinstance(items, np.ndarray):
        kernel = partial(hashing.number_items, address_of(items), items.strides[0], items.itemsize)
        return _numbered(kernel, len(items), items.__getitem__, check)
    if not len(items):  # it need not have buffers
        return np.zeros(0, np.uint8), items
    validity, offsets, text = items.buffers()
    dtype = np.dtype(np.int32 if items.type == sys.modules["pyarrow"].string() else np.int64)
    edges = np.frombuffer(
        memoryview(offsets).toreadonly(), dtype, len(items) + 1, items.offset * dtype.itemsize
    )
    if edges[0] < 0 or edges[-1] > (text.size if text else 0) or (edges[1:] < edges[:-1]).any():
        raise InputError("A column of text is damaged: its offsets point outside it. Build it again.")
    nulls = validity.address if items.null_count else 0
    kernel = partial(hashing.number_texts, text.address if text else 0, edges, nulls, items.offset)
    return _numbered(kernel, len(items), lambda rows: items.take(as_arrow(rows)), check)


def _numbered(
    kernel: Callable[..., int], rows: int, items_at: Callable[[Array], Any], check: Callable[[Any], None]
) -> tuple[Array, Any]:
    room = _BYTE_LEVELS  # grown at need, since a small table stays in the cache
    while True:
        table = np.zeros((max(2 * room, _LEAST_SLOTS), hashing.FIELDS), np.int64)
        firsts, codes = np.empty(room, np.int64), np.empty(rows, code_dtype(room))
        if (found := kernel(table, firsts, codes)) != hashing.NO_ROOM:
            return codes, items_at(firsts[:found])
        check(items_at(firsts))
        room = min(max(16 * room, _SECOND_ROOM), 1 << (rows - 1).bit_length())
