"""Products with categories, which stay integer codes. A tile holds each row's coefficient numbers."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.runtime.columns import Floats, Indices, word_at
from fastlogit.kernels.runtime.compile import helper

Places: TypeAlias = NDArray[np.uint32]
ADDRESS, STRIDE, CODE_BYTES, LOOKUP_START = range(4)


class Categories(NamedTuple):
    columns: NDArray[np.int64]  # a row for each category, of the four fields above; a code has 1 or 4 bytes
    lookup: Places  # from the codes of each category in turn to coefficient numbers
    places: Places  # the tile: a row for each category


@helper
def pack(categories: Categories, start: int, count: int) -> None:
    columns, lookup, places = categories
    for c in range(len(columns)):
        stride, table, out = columns[c, STRIDE], lookup[columns[c, LOOKUP_START] :], places[c]
        address = columns[c, ADDRESS] + start * stride
        if columns[c, CODE_BYTES] == 1:
            for i in range(count):
                out[i] = table[word_at(address + i * stride, 1)]
        else:
            for i in range(count):
                out[i] = table[word_at(address + i * stride, 4)]


@helper
def add_scores(places: Places, count: int, pitch: int, coef: Floats, scores: Floats) -> None:
    for k in range(coef.shape[1]):
        values, out = coef[:, k], scores[k * pitch :]
        for c in range(len(places)):
            column = places[c]
            for i in range(count):
                out[i] += values[column[i]]


@helper
def add_transposed(places: Places, count: int, vector: Floats, out: Floats) -> None:
    for i in range(count):
        value = vector[i]
        for c in range(len(places)):
            out[places[c, i]] += value


@helper
def add_gram(places: Places, count: int, weights: Floats, out: Floats, size: int) -> None:
    """The lower triangle: later categories have higher coefficient numbers."""
    for i in range(count):
        weight = weights[i]
        for c in range(len(places)):
            row = out[places[c, i] * size :]
            for other in range(c + 1):
                row[places[other, i]] += weight


@helper
def add_by_group(places: Places, count: int, vector: Floats, groups: Indices, out: Floats) -> None:
    for i in range(count):
        for c in range(len(places)):
            out[groups[i], places[c, i]] += vector[i]
