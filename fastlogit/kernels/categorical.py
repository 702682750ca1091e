"""Products with categories, which stay integer codes. A tile holds each row's coefficient numbers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastlogit.kernels.columns import Floats, word_at
from fastlogit.kernels.compile import helper

Places: TypeAlias = NDArray[np.uint32]
# For each category: address, stride, bytes in a code (1 or 4), and its start in the table that
# turns codes into coefficient numbers. Then that table.
Codes: TypeAlias = tuple[NDArray[np.int64], Places]


@helper
def pack(codes: Codes, start: int, count: int, places: Places) -> None:
    columns, lookup = codes
    for c in range(len(columns)):
        stride, table, out = columns[c, 1], lookup[columns[c, 3] :], places[c]
        address = columns[c, 0] + start * stride
        if columns[c, 2] == 1:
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
