"""All that many fits leave behind, and the way from a label to its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.errors import ConvergenceError, InputError, SeparationError
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import as_level
from fastlogit.many.general import COLLINEAR, NOT_CONVERGED, OK, SEPARATED, STATUSES
from fastlogit.many.stack import Stack
from fastlogit.metrics.classes import label_array
from fastlogit.model.fitted import Model
from fastlogit.model.record import frozen
from fastlogit.terms.category import Category

KINDS = ("group", "target", "draw")
_ERRORS = {SEPARATED: SeparationError, COLLINEAR: ConvergenceError, NOT_CONVERGED: ConvergenceError}


@dataclass(frozen=True, eq=False, repr=False)
class FitsRecord:
    kind: str  # what there is a fit for
    names: tuple[Any, ...]  # the labels, as Python's own values
    codes: Array  # of the statuses
    dropped: Array  # each fit's rows with a missing value
    stacks: Sequence[Stack]  # a fit that succeeded is in one of these,
    models: Mapping[int, Model]  # or here, by its place
    terms: list[str]  # of any fit: `intercept`, if there is one, then a name for each column of `coef`
    classes: tuple[Any, ...]  # of any fit, if there are more than two
    by: tuple[str, ...] = ()  # the columns that held the groups
    model: Model | None = None  # of the data that was resampled

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, entry.name) for entry in fields(self))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def labels(self) -> Array:
        """The groups in order, the targets' names or numbers, or the draws' numbers."""
        return frozen(label_array(self.names))

    @cached_property
    def status(self) -> Array:
        return frozen(np.array(STATUSES)[self.codes])

    @property
    def has_intercept(self) -> bool:
        return self.terms[:1] == ["intercept"] and all(model.spec.intercept for model in self.examples[:1])

    @cached_property
    def examples(self) -> list[Model]:
        """Models that between them have all the columns and levels."""
        return [*(stack.template for stack in self.stacks), *self.models.values()]

    @property
    def parts(self) -> list[Sequence[Any]]:
        """The labels, split into a column for each key."""
        return list(zip(*self.names, strict=True)) if len(self.by) > 1 else [self.names]

    @cached_property
    def keys(self) -> list[Category]:
        """The values of each part of a label, which are matched as a category's are."""
        return [
            Category(name, list(dict.fromkeys(part)))
            for name, part in zip(self.by or ["by"], self.parts, strict=True)
        ]

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {label: place for place, label in enumerate(self.names)}

    def place_of(self, label: Any) -> int | None:
        place = self._places.get(label) if type(label) in (int, str) else None
        if place is not None and type(self.names[place]) is type(label):
            return place
        parts = label if isinstance(label, tuple) else (label,)
        if len(parts) != len(self.keys):
            return None
        places = [key.place_of(as_level(part)) for key, part in zip(self.keys, parts, strict=True)]
        found = tuple(None if p is None else key.levels[p] for key, p in zip(self.keys, places, strict=True))
        return self._places.get(found if len(found) > 1 else found[0])

    @cached_property
    def homes(self) -> Array:
        """For each fit, the number of its stack and its row there; -1 if it is in none."""
        homes = np.full((len(self), 2), -1)
        for number, stack in enumerate(self.stacks):
            homes[stack.places, 0], homes[stack.places, 1] = number, np.arange(len(stack.places))
        return homes

    def model_at(self, place: int) -> Model:
        label = self.names[place]
        if (code := int(self.codes[place])) != OK:
            raise _ERRORS.get(code, InputError)(
                f"The fit for {label!r} has no model: its status is {STATUSES[code]!r}. "
                "Check .status first, or call fit on its rows to learn more."
            )
        number, row = self.homes[place].tolist()
        model = self.models[place] if number < 0 else self.stacks[number].model(row, int(self.dropped[place]))
        if self.kind == "target":
            return replace(model, target=label if isinstance(label, str) else None)
        return model
