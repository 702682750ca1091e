"""The rules about classes that fits and metrics share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array, is_missing
from fastlogit.inputs.levels import Coded, code_dtype, factorize, sort_levels, translate

MAX_CLASSES = 1_000


def observed_levels(coded: Coded) -> list[Any]:
    """The levels that have rows: in their declared order, or else sorted."""
    if coded.declared:
        return [level for level, count in zip(coded.levels, coded.counts(), strict=True) if count]
    return sort_levels(coded.levels)


def positive_class(labels: Sequence[Any], pos_label: Any) -> Any:
    """The positive one among at most two labels. Where only one occurs, the other may be the positive."""
    if len(labels) > 2:
        raise InputError(f"y must have two classes here, but has {len(labels):,}: {listing(labels)}.")
    if pos_label is None:
        if set(labels) <= {0, 1} or set(labels) <= {-1, 1}:
            return next((label for label in labels if label == 1), 1)
        raise InputError(
            f"y has the label{'s' * (len(labels) > 1)} {' and '.join(map(repr, labels))}. "
            "Say which class is the positive one with pos_label=."
        )
    if np.ndim(pos_label) != 0 or is_missing(pos_label):
        raise InputError(f"pos_label must be one label, not {pos_label!r}.")
    if pos_label in labels:
        return labels[list(labels).index(pos_label)]
    if len(labels) == 2 or any(isinstance(label, str) != isinstance(pos_label, str) for label in labels):
        raise InputError(f"pos_label={pos_label!r} is not a label of y. Choose from {listing(labels)}.")
    return pos_label


def positive_rows(y: Any, pos_label: Any) -> Array:
    """The mask of the positive class in a column of two labels."""
    coded = factorize(y, "y", most=MAX_CLASSES)
    positive = positive_class(observed_levels(coded), pos_label)
    return coded.rows_with([level == positive for level in coded.levels])


def class_codes(coded: Coded, classes: Sequence[Any], name: str = "y") -> Array:
    """Each row's position in `classes`."""
    places = {label: place for place, label in enumerate(classes)}
    if len(places) != len(classes):
        raise InputError(f"classes must not repeat a label, but is {listing(classes)}.")
    if any(level not in places for level in coded.levels) and (
        unknown := [level for level in observed_levels(coded) if level not in places]
    ):
        raise InputError(f"{name} has {listing(unknown)}, not among the classes {listing(classes)}.")
    return translate(
        coded.codes, np.array([places.get(level, 0) for level in coded.levels], code_dtype(len(places)))
    )
