"""From batches as they were read to the blocks that the solver sums over."""

from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import Shape
from fastlogit.design.design import design_of, part_of
from fastlogit.design.source import Source
from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import Coded, code_dtype, translate
from fastlogit.rows.parts import InMemory, Parts
from fastlogit.terms.spec import Encoding
from fastlogit.training.batch import Batch
from fastlogit.training.survey import Survey, share_labels

MAX_COEFFICIENTS = 100_000_000


def source_of(
    batches: Parts, survey: Survey, encoding: Encoding, classes: list[Any], clusters: list[Any] | None
) -> Source:
    """A block's y and group are places in `classes` and in `clusters`."""
    sparse, outputs = survey.sparse_entries, 1 if len(classes) == 2 else len(classes)
    if sparse is None:
        shape = Shape(survey.rows, encoding.size, encoding.width - len(encoding.levels), len(encoding.levels))
    else:
        shape = Shape(survey.rows, encoding.size, 0, sparse / survey.rows)
    if shape.size * outputs > MAX_COEFFICIENTS:
        raise InputError(
            f"The model would have {shape.size * outputs:,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS:,}. Drop columns, or pool rare levels or classes."
        )
    row_values = partial(_row_values, _places(classes), _places(clusters or []))
    if len(batches.held) == 1:
        return Source(InMemory(*_blocks_in_place(encoding, row_values, *batches.held)), shape)
    return Source(batches.map(partial(_encode, encoding, row_values)), shape)


def _places(values: list[Any]) -> dict[Any, int]:
    return {value: place for place, value in enumerate(values)}


def _encode(encoding: Encoding, row_values: Any, batch: Batch) -> Block:
    if not batch.features.rows:  # its columns may be of any type
        return Block(design_of(0, np.zeros(encoding.size - 1), np.zeros((0, encoding.size - 1))), np.zeros(0))
    return Block(encoding.design(batch.features), *row_values(batch))


def _blocks_in_place(encoding: Encoding, row_values: Any, batch: Batch) -> list[Block]:
    """One block, or one for each chunk of a frame."""
    if not (spans := encoding.chunk_spans(batch.features)):
        return [_encode(encoding, row_values, batch)]
    designs, (y, *others) = encoding.designs(batch.features, spans), row_values(batch)
    return [
        Block(design, y[span], *(part_of(values, span) for values in others))
        for design, span in zip(designs, spans, strict=True)
    ]


def _row_values(classes: dict[Any, int], clusters: dict[Any, int], batch: Batch) -> tuple[Any, ...]:
    """What a block holds beside its design."""
    y = batch.y
    if not isinstance(y, Coded) and [classes.get(label) for label in (0, 1)] != [0, 1]:
        proportions = batch.y_summary is not None and batch.y_summary.fractions
        y = np.subtract(1, y, dtype=np.float64) if proportions else Coded(y.astype(np.uint8), share_labels(y))
    group = batch.cluster and _renumber(batch.cluster, clusters)
    return _renumber(y, classes) if isinstance(y, Coded) else y, batch.weight, batch.offset, group


def _renumber(coded: Coded, numbers: dict[Any, int]) -> Array:
    """A level that has no number has no weight either, so any number will do."""
    table = [numbers.get(level, 0) for level in coded.levels]
    if table == list(range(len(table))):
        return coded.codes
    return translate(coded.codes, np.array(table, code_dtype(len(numbers))))
