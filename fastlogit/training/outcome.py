"""Which classes a fit has, and what each weighs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.labels import MAX_CLASSES, positive_class
from fastlogit.inputs.levels import sort_levels
from fastlogit.inputs.options import as_number
from fastlogit.training.survey import Survey


def choose_classes(
    survey: Survey, pos_label: Any, baseline: Any, order: Sequence[Any] | None = None
) -> tuple[list[Any], int | None, int | None]:
    """The sorted classes, and the place of the positive one or the baseline, which a declared order picks."""
    declared = survey.classes.present()
    classes = sort_levels(declared)
    if order is not None and set(order) == set(classes):
        classes = list(order)
    if len(classes) < 2:
        among = " among the rows with weight" if survey.used_rows < survey.rows else ""
        raise InputError(f"y has only one class{among}, {classes[0]!r}. A fit needs rows of at least two.")
    fractional = [label for label in classes if isinstance(label, float) and not label.is_integer()]
    if len(classes) > 2 and (fractional or survey.proportions):
        raise InputError(
            f"y is continuous, with values such as {listing(fractional or classes, 3)}. "
            "It must hold class labels, or proportions from 0 to 1."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"y has {len(classes):,} different values, and the limit is {MAX_CLASSES:,} classes. "
            "If it is a measurement or an identifier, choose another target."
        )
    if baseline is not None and (np.ndim(baseline) or baseline not in classes):
        raise InputError(f"baseline={baseline!r} is not a class of y. Choose from {listing(classes)}.")
    if len(classes) > 2:
        if pos_label is not None:
            raise InputError(
                f"pos_label needs two classes, but y has {listing(classes)}. Use baseline= instead."
            )
        return classes, None, classes.index(declared[0] if baseline is None else baseline)
    if pos_label is None and baseline is not None:
        pos_label = classes[1 - classes.index(baseline)]
    positive = classes.index(positive_class(classes, pos_label))
    if baseline is not None and classes[positive] == baseline:
        raise InputError(f"{baseline!r} cannot be both pos_label and baseline. Give just one of them.")
    return classes, positive, None


def choose_class_weights(class_weight: Any, classes: list[Any], totals: Array) -> Array | None:
    if class_weight is None:
        return None
    if not isinstance(class_weight, Mapping):
        if not isinstance(class_weight, str) or class_weight != "balanced":
            raise InputError(
                f'class_weight must be "balanced" or a dict of weights by class, not {class_weight!r}.'
            )
        return totals.sum() / (len(totals) * totals)
    if unknown := [label for label in class_weight if label not in classes]:
        raise InputError(f"class_weight has {listing(unknown)}, not among the classes {listing(classes)}.")
    return np.array(
        [as_number(class_weight.get(c, 1), f"class_weight[{c!r}]", 1e-100, 1e100) for c in classes]
    )
