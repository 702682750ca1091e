"""Each input's least, typical and greatest value: where its effect is drawn, and where it is held meanwhile.

A number's typical value is its mean, without missing and special values. A category's is the place of its
most common level.
"""

import operator
from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import compress
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features
from fastlogit.rows.parts import Parts
from fastlogit.terms.category import Category
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.traits import special_values

_WHOLE_FRAME_ROWS = 1 << 14
_LEAST_SAMPLE, _SAMPLE_SHARE = 64, 16
# Multiples of the golden ratio spread evenly over the rows, and fall in step with no cycle in them.
_SAMPLE = np.append([0, 1 - 1e-15], np.arange(1, 2047) * (5**0.5 - 1) / 2 % 1)


def training_extents(
    spec: ModelSpec, parts: Parts, level_weights: Mapping[str, Mapping[Any, float]]
) -> Array:
    """A row for each input. The blocks of `parts` hold dense input columns."""
    return _finished(spec, parts.total(partial(_of_part, spec), _merged), level_weights)


def extents_of(spec: ModelSpec, features: Features) -> Array:
    if features.sparse is not None:
        matrix = features.sparse.to_scipy()
        low, high = (end.toarray().ravel() for end in (matrix.min(axis=0), matrix.max(axis=0)))
        return np.column_stack([low, np.ravel(matrix.mean(axis=0)), high]).astype(float)
    columns = features.by_name()
    counts = {
        n: dict(zip(columns[n].levels, columns[n].counts(), strict=True)) for n in spec.schema.categories
    }
    return _finished(spec, _of_whole_columns(spec, features, None), counts)


def _of_part(spec: ModelSpec, block: Block) -> Array | None:
    """For plain columns a sample will do: another read of all the rows would show in a fit's time."""
    features, weight, rows = block.columns, block.weight, len(block.y)
    if features is None or not rows:
        return None
    if spec.chosen is not None:
        return _of_whole_columns(spec, features, weight)
    picked: Any = slice(None)
    if rows > (_LEAST_SAMPLE if features.columns is None else _WHOLE_FRAME_ROWS):
        picked = _sample_of(rows)
    if weight is not None and not weight[picked].all():
        picked = np.flatnonzero(weight)
        if len(picked) > _WHOLE_FRAME_ROWS:
            picked = picked[(_SAMPLE * len(picked)).astype(np.intp)]
        elif not len(picked):
            return None
    if features.matrix is not None:
        sample = np.ascontiguousarray(features.matrix[picked].T, float)
    else:
        numbers = [c[picked] for name, c in features.by_name().items() if name not in spec.schema.categories]
        sample = np.array(numbers, float) if numbers else np.zeros((0, 1))
    if not sample.size:
        return np.zeros((4, 0))
    if weight is None:
        return _sums(sample, None, rows / sample.shape[1])
    return _sums(sample, weight[picked], rows / sample.shape[1] if isinstance(picked, np.ndarray) else 1.0)


@lru_cache(16)
def _sample_of(rows: int) -> Array:
    return (_SAMPLE[: max(_LEAST_SAMPLE, rows // _SAMPLE_SHARE)] * rows).astype(np.intp)


def _sums(values: Array, weight: Array | None, scale: float = 1.0) -> Array:
    """The least value, the greatest, the weighted sum and the weight, along the last axis."""
    out = np.empty((4, *values.shape[:-1]))
    out[0], out[1] = np.minimum.reduce(values, -1), np.maximum.reduce(values, -1)
    if weight is None:
        out[2], out[3] = np.add.reduce(values, -1, float), values.shape[-1]
    else:
        out[2], out[3] = np.einsum("...i,i->...", values, weight, dtype=float), weight.sum(dtype=float)
    out[2:] *= scale
    return out


def _of_whole_columns(spec: ModelSpec, features: Features, weight: Array | None) -> Array:
    sums = []
    for name, column in zip(spec.schema.features, features.by_name().values(), strict=True):
        if name not in spec.schema.categories:
            values, own = np.asarray(column), weight
            ordinary = ~np.isnan(values) if weight is None else ~np.isnan(values) & (weight > 0)
            for special in special_values(spec, name):
                ordinary &= values != special
            if not ordinary.all():
                values, own = values[ordinary], None if weight is None else weight[ordinary]
            sums.append(_sums(values, own) if len(values) else [np.inf, -np.inf, 0, 0])
    return np.array(sums, float).reshape(-1, 4).T


def _merged(first: Array | None, second: Array | None) -> Array | None:
    if first is None or second is None:
        return second if first is None else first
    ends = np.minimum(first[0], second[0]), np.maximum(first[1], second[1])
    return np.vstack([*ends, first[2:] + second[2:]])


def _finished(spec: ModelSpec, sums: Any, level_weights: Mapping[str, Mapping[Any, float]]) -> Array:
    low, high, total, weight = sums
    if np.count_nonzero(weight) < len(weight):  # a column with no ordinary value
        low, high, weight = np.where(weight, low, 0), np.where(weight, high, 0), np.where(weight, weight, 1)
    numbers = np.array([low, np.minimum(np.maximum(total / weight, low), high), high]).T
    categories = spec.schema.categories
    if not categories:
        return numbers
    rest = iter(numbers.tolist())
    return np.array(
        [
            _of_category(categories[name], level_weights[name]) if name in categories else next(rest)
            for name in spec.schema.features
        ],
        float,
    )


def _of_category(category: Category, weights: Mapping[Any, float]) -> list[int]:
    """Of equally common levels, the first is the typical one."""
    most = max(weights.values())
    commonest = list(compress(weights, map(partial(operator.eq, most), weights.values())))
    if category.levels[0] in commonest:
        return [0, 0, category.width - 1]
    return [0, min(category.place_of(level) or 0 for level in commonest), category.width - 1]
