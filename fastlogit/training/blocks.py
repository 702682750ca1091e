"""From batches to blocks, whose classes and clusters are numbered alike in all the parts."""

import operator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import Shape
from fastlogit.design.design import intercept_design
from fastlogit.design.source import Source
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded, code_dtype, translate
from fastlogit.rows.parts import Parts
from fastlogit.training.batch import Batch
from fastlogit.training.survey import share_labels

_ROWS_BY_LOOKUP = 30  # to look a cluster up in every pass costs as much as to write so many rows once more


def numbered_rows(
    batches: Parts, rows: int, classes: list[Any], clusters: list[Any] | None, cleanup: ExitStack
) -> Source:
    """Blocks with their input columns and no term yet. Their y and group are places in the two lists."""
    places = _places(clusters or [])
    if places and not batches.held and batches.total(_count_clusters, operator.add) * _ROWS_BY_LOOKUP > rows:
        batches, places = batches.keep(partial(_with_cluster_numbers, places), cleanup), {}
    return Source(batches.map(partial(_block, _places(classes), places)), Shape(rows, 1, 0, 0))


def _count_clusters(batch: Batch) -> int:
    return len(batch.cluster.levels) if batch.cluster else 0


def _with_cluster_numbers(places: dict[Any, int], batch: Batch) -> Batch:
    """Its cluster's codes are final, and so need no levels."""
    return batch._replace(cluster=batch.cluster and Coded(_renumber(batch.cluster, places), []))


def _places(values: list[Any]) -> dict[Any, int]:
    return {value: place for place, value in enumerate(values)}


def _block(classes: dict[Any, int], clusters: dict[Any, int], batch: Batch) -> Block:
    y, design = batch.y, intercept_design(batch.features.rows)
    keys: Any = batch.keys
    if not batch.features.rows:
        return Block(design, np.zeros(0), group=keys)
    if not isinstance(y, Coded) and [classes.get(label) for label in (0, 1)] != [0, 1]:
        proportions = batch.y_summary is not None and batch.y_summary.fractions
        y = np.subtract(1, y, dtype=np.float64) if proportions else Coded(y.astype(np.uint8), share_labels(y))
    y, group = (
        _renumber(y, classes) if isinstance(y, Coded) else y,
        keys or (batch.cluster and _renumber(batch.cluster, clusters)),
    )
    return Block(design, y, batch.weight, batch.offset, group, batch.features)


def _renumber(coded: Coded, numbers: dict[Any, int]) -> Array:
    """A level that has no number has no weight either, so any number will do."""
    table = [numbers.get(level, 0) for level in coded.levels]
    if table == list(range(len(table))):
        return coded.codes
    return translate(coded.codes, np.array(table, code_dtype(len(numbers))))
