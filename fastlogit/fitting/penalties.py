"""From the penalty and bounds as users give them to the solver's, by design column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.inputs.arrays import Array, as_numbers
from fastlogit.inputs.options import as_number
from fastlogit.kernels.matrix.limited import Limits
from fastlogit.solver.penalty import Penalty
from fastlogit.terms.spec import INTERCEPT, ModelSpec

_CONSTANT = 1e-12  # a column's variation, over its sum of squares


class Penalties:
    """The penalty at any alpha."""

    def __init__(self, spec: ModelSpec, l1_ratio: Any, penalty_factor: Any, bounds: Any) -> None:
        self.spec, self.l1_ratio = spec, as_number(l1_ratio, "l1_ratio", 0, 1)
        self.factors = _by_column(spec, penalty_factor, "penalty_factor", 1.0)
        self.factors[[INTERCEPT, *spec.reserved]] = 0
        if penalty_factor is not None and not (np.isfinite(self.factors) & (self.factors >= 0)).all():
            raise InputError("penalty_factor must be finite and 0 or more.")
        self.bounds = None if bounds is None else _read_bounds(spec, bounds)
        self.scales: Array | float = 1.0  # the penalty acts on each coefficient times this

    def standardize(self, sums: Array, squares: Array) -> None:
        """Scale by the standard deviations, from the columns' weighted moments. The first column is ones."""
        self.scales = np.sqrt(variances(sums, squares))

    def at(self, alpha: float) -> Penalty:
        ridge, limits = alpha * (1 - self.l1_ratio) * self.factors * self.scales**2, None
        if alpha * self.l1_ratio or self.bounds is not None:
            no_bounds = np.full((2, len(ridge)), [[-np.inf], [np.inf]])
            lasso = alpha * self.l1_ratio * self.factors * self.scales
            limits = Limits(lasso, *(no_bounds if self.bounds is None else self.bounds))
        penalty = Penalty(self.spec.fitted, ridge, limits)
        for name, baseline in self.spec.baselines.items():
            # A baseline never moves, but can be blamed for separation only if the other levels are free to.
            ridge[baseline] = not penalty.unconstrained()[self.spec.fitted_of[name]].all()
        return penalty

    def penalises(self, alpha: float) -> bool:
        return bool(alpha) and bool(self.factors[self.spec.fitted].any())


def variation_of(sums: Array, squares: Array, centred: bool = True) -> Array:
    """Sums of squares along the last axis, about the means if `centred`. Zero where only rounding is left."""
    variation = squares - centred * sums * (sums / sums[..., :1])
    return np.where(variation > _CONSTANT * squares, variation, 0.0)


def variances(sums: Array, squares: Array, centred: bool = True) -> Array:
    """Of a constant column, 1."""
    variation = variation_of(sums, squares, centred)
    return np.where(variation > 0, variation / sums[..., :1], 1.0)


def _by_column(spec: ModelSpec, given: Any, name: str, default: float) -> Array:
    """One number for all, one for each feature or term, or a dict by feature or term."""
    values = np.full(spec.size, default)
    if given is None:
        return values
    slopes = spec.fitted[spec.slopes]
    if hasattr(given, "iloc") and all(isinstance(label, str) for label in given.index):
        given = given.to_dict()
    if isinstance(given, Mapping):
        places: dict[Any, Any] = {}
        for term in spec.chosen or ():  # an input column that is no term stands for all those that use it
            for column in term.inputs:
                places.setdefault(column, []).extend(spec.fitted_of[term.name])
        places |= {spec.labels[number]: number for number in slopes.tolist()} | spec.fitted_of
        keys = {
            key: f"x{key}" if spec.schema.names is None and not isinstance(key, str) else str(key)
            for key in given
        }
        if unknown := [key for key in given if keys[key] not in places]:
            raise InputError(
                f"{name} has {listing(unknown)}, not among the columns and terms {listing(list(places))}."
            )
        for key, value in given.items():
            values[places[keys[key]]] = default if value is None else as_number(value, f"{name}[{key!r}]")
        return values
    numbers = as_numbers(
        [default if v is None else v for v in given] if isinstance(given, list | tuple) else given, name
    )
    if not spec.is_matrix and numbers.shape == (len(spec.terms),):
        numbers = np.repeat(numbers, [len(place) for place in spec.fitted_of.values()])
    if numbers.shape not in ((), slopes.shape):
        raise InputError(
            f"{name} needs a number for each of the {len(spec.terms):,} columns, not shape {numbers.shape}."
        )
    values[slopes] = numbers
    return values


def _read_bounds(spec: ModelSpec, bounds: Any) -> Array | None:
    pairs = list(bounds.values()) if isinstance(bounds, Mapping) else [bounds]
    # SciPy's form, a list with a pair for each column, would be misread if there were two columns.
    by_column = isinstance(bounds, list) and any(isinstance(item, tuple | list) for item in bounds)
    if by_column or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError(
            "bounds must be the tuple (lower, upper), or a dict of such pairs by column. None means no bound."
        )
    if isinstance(bounds, Mapping):
        bounds = [{key: pair[side] for key, pair in bounds.items()} for side in (0, 1)]
    lower, upper = (
        _by_column(spec, bounds[0], "bounds", -np.inf),
        _by_column(spec, bounds[1], "bounds", np.inf),
    )
    if len(empty := np.flatnonzero(~((lower <= upper) & (lower < np.inf) & (upper > -np.inf)))):
        raise InputError(
            f"The bounds of {spec.labels[empty[0]]!r} leave no value. Give lower first, then upper."
        )
    return np.array([lower, upper]) if np.isfinite([lower, upper]).any() else None
