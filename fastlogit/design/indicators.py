"""Small categories as a column of zeros and ones for each level, whose products run in the vector lanes."""

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.cost import Shape
from fastlogit.design.design import Design, design_of
from fastlogit.kernels.matrix import indicators
from fastlogit.kernels.runtime import threads

_MOST_BYTES = 32e6
_TILE_ROWS, _SPAN_ROWS = 2048, 1 << 16


def indicator_shape(shape: Shape) -> Shape:
    return shape._replace(numeric=shape.size - 1, scattered=0)


def indicators_fit(shape: Shape) -> bool:
    return shape.rows * (shape.size - 1 - shape.numeric) <= _MOST_BYTES


def with_indicators(part: Block) -> Block:
    """The same columns, all of them numeric."""
    design = part.design
    levels = design.size - 1 - len(design.numeric.centre)
    columns = np.zeros((levels, design.rows), np.uint8)

    def fill(span: slice) -> None:
        _, categories, _, rows = design.cut(span).kernel_arguments(_TILE_ROWS)
        indicators.mark_levels(categories, rows, design.first, columns)

    threads.run(fill, threads.spans(design.rows, _SPAN_ROWS))
    dense = design_of(design.rows, np.zeros(levels), columns.T)
    numbers = design.numeric_columns()
    numbers[:, 0] += design.first * numbers[:, 1]
    numeric = dense.numeric._replace(
        separate=numbers, centre=np.append(np.zeros(levels), design.numeric.centre)
    )
    return part._replace(design=Design(0, design.rows, design.size, numeric, None, None, (columns, design)))
