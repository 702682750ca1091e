"""Coefficients moved from one spec's design columns to another's, by name."""

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.terms.spec import INTERCEPT, ModelSpec


def carried_over(coef: Array, old: ModelSpec, new: ModelSpec) -> Array:
    """A row for each score. The scores stay the same if the terms do, whatever the centres and baselines.

    A new column gets zero, and a number that is gone counts at its centre.
    """
    places = {label: column for column, label in enumerate(old.labels)}
    sources = np.array([INTERCEPT, *(places.get(label, -1) for label in new.labels[1:])])
    moved = np.where(sources >= 0, coef[:, sources], 0.0)
    moved[:, INTERCEPT] += np.einsum("kj,j->k", moved, new.centres - old.centres[sources])
    for name, baseline in new.baselines.items():
        moved[:, INTERCEPT] += moved[:, baseline]
        moved[:, new.coded[name]] -= moved[:, [baseline]]
    for name in new.coded.keys() - new.baselines.keys():  # a term that stands in for the intercept
        moved[:, new.coded[name]] += moved[:, [INTERCEPT]]
    return moved
