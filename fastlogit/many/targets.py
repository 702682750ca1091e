"""Several outcomes, as users pass them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array, as_array, comes_from, computed_together
from fastlogit.inputs.checks import check_aligned
from fastlogit.inputs.features import ColumnRules, as_frame, collected, take
from fastlogit.inputs.levels import Coded
from fastlogit.inputs.located import located
from fastlogit.inputs.marks import as_marks
from fastlogit.inputs.options import names_in
from fastlogit.kernels.runtime import threads
from fastlogit.many.rows import in_memory
from fastlogit.rows.parts import Part
from fastlogit.terms.formula import Formula
from fastlogit.training.batch import Reading, read_batch
from fastlogit.training.recipe import formula_in
from fastlogit.training.training import Training

_TRANSPOSED_ROWS = 2048


class Targets(NamedTuple):
    labels: list[Any]
    columns: Callable[[Array], Sequence[Any]]  # those at some places
    formulas: Sequence[Formula | None] = ()  # if the targets are columns of X


class Target(NamedTuple):
    y: Array | Coded
    present: Array | None  # the mask of the rows that have a value, unless all do
    weight_kind: str | None


def open_targets(X: Any, Y: Any, data: Any, progress: bool) -> tuple[Any, Any, Targets]:
    """With X and the data options in memory."""
    texts = [Y] if isinstance(Y, str) else Y
    if isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts):
        formulas = [formula_in(text, X) for text in texts]
        names = [formula.target if formula else text for formula, text in zip(formulas, texts, strict=True)]
        X, _, data = in_memory(X, names[0] if names else None, data, progress, targets=names)
        targets = _named(names, X)._replace(formulas=formulas)
    else:
        X, Y, *values = computed_together(X, collected(Y), *data.values())
        check_aligned(X=X, Y=Y)
        X, _, data = in_memory(X, None, dict(zip(data, values, strict=True)), progress)
        targets = _given(Y, X, data)
    if not targets.labels:
        raise InputError("Y has no targets. Give it at least one.")
    if len(set(targets.labels)) < len(targets.labels):
        raise InputError(f"Y has a target twice: {listing(targets.labels, 30)}.")
    return X, data, targets


def _named(names: list[str], X: Any) -> Targets:
    if (frame := as_frame(X)) is None:
        raise InputError("Y names columns, but X has no column names. Pass the targets as a matrix instead.")
    frame.check_has(names)
    return Targets(names, lambda places: [frame[names[place]] for place in places])


def _given(Y: Any, X: Any, data: Any) -> Targets:
    if (frame := as_frame(Y)) is not None:
        own, left_out = as_frame(X), names_in(data.get("exclude"))
        features = own.names if own and data.get("features") is None else names_in(data.get("features"))
        if shared := [name for name in frame.names if name in features and name not in left_out]:
            raise InputError(
                f"Y's {listing(shared)} are also columns of X, and would predict themselves. "
                "Pass their names as Y, or drop them from X."
            )
        return Targets(frame.names, lambda places: [frame[frame.names[place]] for place in places])
    if comes_from(Y, "scipy"):
        by_column = Y.tocsc()
        return Targets(list(range(Y.shape[1])), lambda places: by_column[:, places].T.toarray())
    matrix = as_array(Y, "Y")
    matrix = np.asarray(Y, object) if matrix.dtype.kind in "US" and matrix is not Y else matrix
    if matrix.ndim not in (1, 2):
        raise InputError(f"Y must have a column for each target, but has shape {matrix.shape}.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix

    def columns(places: Array) -> Any:
        """Copied a few rows at a time, so that each cache line is fetched once."""
        part, out = (
            matrix[:, places[0] : places[-1] + 1].T,
            np.empty((len(places), len(matrix)), matrix.dtype),
        )
        for rows in threads.spans(len(matrix), _TRANSPOSED_ROWS):
            out[:, rows] = part[:, rows]
        return out

    return Targets(list(range(matrix.shape[1])), columns)


def read_targets(
    targets: Targets, places: Array, training: Training, data: Any, kept: Array | None
) -> list[Target]:
    """Those at some places, on the rows that the training data has `kept`."""
    labels_only, found = data.get("pos_label") not in (None, 1), []
    reading = Reading(None, [], ColumnRules(na=as_marks(data.get("na"))), False, labels_only)
    no_columns = np.zeros((training.survey.rows + training.survey.dropped, 0))
    # X was read beside a proportion, so whole weights have been taken for its trials.
    guessed = training.weight_kind == "counts" and data.get("weight_kind", "auto") == "auto"
    for place, column in zip(places.tolist(), targets.columns(places), strict=True):
        with located(f"Target {targets.labels[place]!r}"):
            batch = read_batch(reading, Part(no_columns, column))
        y: Any
        y, summary = batch.y if kept is None else take(batch.y, kept), batch.y_summary
        missing = y.missing() if summary is None else np.isnan(y) if np.isnan(summary.total) else None
        unknown = guessed and not (summary and summary.fractions)
        found.append(
            Target(y, None if missing is None else ~missing, "unknown" if unknown else training.weight_kind)
        )
    return found
