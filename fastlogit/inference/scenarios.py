"""Rows to apply a model to, as they are or with one input changed. Their design is made a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.computed import Computed
from fastlogit.design.cost import block_spans
from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array, as_row_values, computed_together
from fastlogit.inputs.checks import check_aligned, check_lengths, check_weights
from fastlogit.inputs.features import Features, as_frame, collected
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.sparse_rows import sparse_rows
from fastlogit.kernels.matrix.passes import IDENTITY
from fastlogit.kernels.runtime import threads
from fastlogit.model import scoring
from fastlogit.model.record import Record
from fastlogit.terms.encoding import rows_of
from fastlogit.terms.spec import ModelSpec

Result = TypeVar("Result")


@dataclass(frozen=True)
class Rows:
    spec: ModelSpec
    features: Features
    offset: Array | None = None
    weight: Array | None = None
    group: Array | None = None
    y: Array | None = None
    groups: int = 1

    def __len__(self) -> int:
        return self.features.rows

    def column(self, name: str) -> Any:
        place = self.spec.schema.features.index(name)
        if self.features.sparse is not None:
            return self.features.sparse.to_scipy()[:, [place]].toarray()[:, 0]
        return self.spec.columns_of(self.features)[name]

    def with_column(self, name: str, values: Any) -> "Rows":
        """`values` is one level, or one number, or a number for each row."""
        if name in self.spec.schema.categories:
            column: Any = Coded(np.zeros(len(self), np.uint8), [values])
        else:
            column = np.broadcast_to(np.asarray(values, float), len(self))
        if self.features.sparse is None:
            columns = {**self.spec.columns_of(self.features), name: column}
            return replace(self, features=Features(len(self), columns=columns))
        from scipy.sparse import csr_array, hstack

        matrix, place = self.features.sparse.to_scipy(), self.spec.schema.features.index(name)
        matrix = hstack([matrix[:, :place], csr_array(column[:, None]), matrix[:, place + 1 :]], format="csr")
        return replace(self, features=self.features._replace(sparse=sparse_rows(matrix)))

    def as_shares(self) -> "Rows":
        """With weights that sum to 1, for a mean."""
        if not (total := len(self) if self.weight is None else check_weights(self.weight).total):
            raise InputError("An effect is a mean over rows, and X has none with weight.")
        if self.weight is None:
            return replace(self, weight=np.broadcast_to(1 / total, len(self)))
        return replace(self, weight=np.divide(self.weight, total, dtype=float))

    def total(self, function: Callable[[Block], Result], scores: int, result_size: int = 0) -> Result:
        """The sum over blocks. `result_size` counts the numbers that the function returns."""
        whole = self._whole()
        if isinstance(whole.design, Computed):
            spans = threads.spans(len(self), max(256, whole.design.most_rows(result_size) // scores))
        else:
            spans = block_spans(len(self), whole.design.shape.row_cost(scores), result_size)
        return threads.fold(lambda span: function(_cut(whole, span)), spans)

    def by_row(self, function: Callable[[Block], Any], shape: tuple[int, ...], block_rows: int) -> Array:
        """The function gives arrays of this shape, with a further, last axis for the block's rows."""
        out = np.empty((*shape, len(self)))

        def fill(whole: Block, span: slice) -> None:
            out[..., span] = function(_cut(whole, span))

        if len(self):
            with np.errstate(all="ignore"):
                threads.run(partial(fill, self._whole()), threads.spans(len(self), block_rows))
        return out

    def _whole(self) -> Block:
        y = np.broadcast_to(np.uint8(0), len(self)) if self.y is None else self.y
        columns = None
        if self.spec.chosen is not None:
            columns = Features(len(self), columns=self.spec.columns_of(self.features))
        return Block(self.spec.design(self.features), y, self.weight, self.offset, self.group, columns)


def _cut(whole: Block, span: slice) -> Block:
    """With the input columns of just these rows."""
    block = whole.cut(span).computed()
    if whole.columns is None:
        return block
    return block._replace(columns=Features(len(block.y), columns=rows_of(whole.columns.by_name(), span)))


def in_memory(model: Record, X: Any, *numbers: Any, **labels: Any) -> tuple[Any, ...]:
    """X and what goes with its rows, with a name of one of its columns replaced by that column.

    The `labels` may be `groups` and `target`.
    """
    if type(X) is not np.ndarray:
        X = _from_files(model, X, numbers, **labels)
    X, *values = computed_together(collected(X), *numbers, *labels.values())
    frame = as_frame(X) if any(isinstance(value, str) for value in values) else None
    return X, *(frame[value] if frame and isinstance(value, str) else value for value in values)


def _from_files(
    model: Record, X: Any, numbers: tuple[Any, ...], groups: Any = None, target: Any = None
) -> Any:
    """If X is files: the model's columns, and those that the other arguments name, read whole."""
    from fastlogit.rows.streams import as_files, is_files

    if not is_files(X):
        return X
    from fastlogit.rows.whole import effect_columns

    known = {
        name: None for name in (*numbers, model.offset_column) if isinstance(name, str)
    } | model.known_values
    if isinstance(target, str):
        known[target] = None if model.labels == (0, 1) else list(model.labels)
    return effect_columns(as_files(X, model.spec.schema.na), known, model.share_columns, groups)


def read_rows(model: Record, X: Any, sample_weight: Any = None, offset: Any = None) -> Rows:
    """Refuses the rows that scoring would."""
    model.refuse_strata("Effects, intervals and diagnostics of probabilities")
    features, offsets = scoring.read_rows(model, X, offset)
    if not model.spec.times(features, model.centred_coef[-1:], offsets, IDENTITY)[1]:
        scoring.scores(model, False, "error", X, offset)  # names the cause
    check_aligned(X=X, sample_weight=sample_weight)
    weight = as_row_values(sample_weight, "sample_weight", features.rows)
    check_lengths(X=range(features.rows), sample_weight=weight)
    if weight is not None and features.rows:
        check_weights(weight)
    return Rows(model.spec, features, offsets, weight)


def input_named(model: Record, column: Any) -> str:
    """The columns of an array may be given by number."""
    schema = model.spec.schema
    by_number = isinstance(column, int | np.integer) and (schema.names is None or schema.array_width)
    if (name := f"x{column}" if by_number else str(column)) not in schema.features:
        raise InputError(f"The model has no input column {column!r}. Choose from {listing(schema.features)}.")
    return name
