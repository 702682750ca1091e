"""Rough costs in CPU cycles, and the blocks that they give. They set the time, never the answer."""

from typing import NamedTuple

from fastlogit.kernels.runtime import threads

# A block should outweigh handing it to a thread, yet be one of many.
_LEAST_SHARED_COST = 600_000  # of all the rows
_LEAST_BLOCK_COST, _MOST_BLOCK_COST, _AIMED_BLOCKS = 800_000, 3_000_000, 16
# A block's cost for each number that it returns, which must be zeroed and added: aimed at, and least.
_COST_BY_RESULT, _LEAST_COST_BY_RESULT = 60, 20
# Dear rows get larger blocks, up to this many rows and this cost: tables of categories need many rows.
_AMPLE_ROWS, _MOST_AMPLE_COST = 65_536, 40_000_000
COMPUTING_COST = 1  # of one number of a computed design
BLOCK_MULTIPLE = 256  # rows
SAMPLE_RUN = 128  # a sample takes runs of rows, which memory delivers as fast as a whole pass


class Shape(NamedTuple):
    rows: int
    size: int  # coefficients for each score, with the intercept and the baseline levels
    numeric: int
    scattered: float  # mean category and sparse entries in a row

    def row_cost(self, scores: int = 1) -> float:
        """The cost of a row's share of a gradient."""
        return self.numeric * (0.8 + 0.2 * scores) + (3 * self.scattered + 6) * scores

    def gram_cost(self) -> float:
        """The further cost of a row's share of a Gram matrix."""
        numeric, scattered = self.numeric, self.scattered
        return numeric * (numeric + 12) / 28 + 1.5 * scattered * (numeric + 1 + scattered / 2) + 2

    def newton_cost(self, scores: int, grams: int) -> float:
        return self.row_cost(scores) + grams * self.gram_cost()


def factor_cost(size: int) -> float:
    """Of a Cholesky factor."""
    return size**3 / 15


def block_spans(rows: int, cost: float, result_size: int = 0, multiple: int = BLOCK_MULTIPLE) -> list[slice]:
    """Cut rows into blocks by their cost alone, so that sums do not depend on the threads."""
    total = rows * cost
    if total < _LEAST_SHARED_COST:
        return [slice(0, rows)]
    most = max(_MOST_BLOCK_COST, min(_AMPLE_ROWS * cost, _MOST_AMPLE_COST))
    block_cost = min(max(total / _AIMED_BLOCKS, _LEAST_BLOCK_COST), most)
    block_cost = max(block_cost, _COST_BY_RESULT * result_size)
    blocks = max(int(total / block_cost), total > _LEAST_COST_BY_RESULT * result_size)
    # An even count keeps two threads equally busy to the end.
    size = -(-rows // max(1, blocks + blocks % 2))
    return threads.spans(rows, size + -size % multiple)
