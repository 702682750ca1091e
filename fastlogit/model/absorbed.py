"""A model's absorbed effects, and how they score new rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing, warn
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import as_frame
from fastlogit.inputs.keys import read_key
from fastlogit.inputs.matching import Spellings
from fastlogit.inputs.missing import Fault, column_place, fault_error
from fastlogit.table import Table


@dataclass(frozen=True, eq=False)
class Effects:
    """Of one category."""

    levels: Array  # sorted
    effects: Array  # 0 for a dropped group
    dropped_in: Array  # the round, from 1; negative if the group had no events, and 0 if it was kept
    mean: float  # over the rows of the fit

    @property
    def kept(self) -> int:
        return int(np.count_nonzero(self.dropped_in == 0))

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings("absorbed", self.levels.tolist())

    def places_of(self, values: Array) -> Array:
        """-1 for an unseen value. As for any category, a number and the text that spells it match."""
        places = np.full(len(values), -1)
        same_kind = (values.dtype.kind == "U") == (self.levels.dtype.kind == "U")
        if same_kind:
            nearest = np.searchsorted(self.levels, values).clip(max=len(self.levels) - 1)
            places = np.where(self.levels[nearest] == values, nearest, -1)
        if not same_kind or values.dtype.kind == "U":
            for at in np.flatnonzero(places < 0):
                if (level := self._spellings.find(values[at].item())) is not None:
                    places[at] = np.searchsorted(self.levels, level)
        return places


class RowEffects(NamedTuple):
    total: Array
    limit: Array  # 1 or -1 in a row of a dropped group, whose log-odds are infinite; else 0


@dataclass(frozen=True, eq=False, repr=False)
class Absorbed(Mapping[str, Table]):
    """For each absorbed column, a table of `level` and `effect`, which is infinite for a dropped group."""

    categories: dict[str, Effects]
    dropped_rows: int

    def __getitem__(self, name: str) -> Table:
        own = self.categories[name]
        effects = np.where(own.dropped_in == 0, own.effects, np.copysign(np.inf, own.dropped_in))
        return Table({"level": own.levels.copy(), "effect": effects})

    def __iter__(self) -> Iterator[str]:
        return iter(self.categories)

    def __len__(self) -> int:
        return len(self.categories)

    def __repr__(self) -> str:
        return f"<Absorbed effects of {listing(list(self))}>"

    @property
    def dropped_groups(self) -> dict[str, int]:
        return {name: len(own.levels) - own.kept for name, own in self.categories.items()}

    @property
    def n_parameters(self) -> int:
        """A constant can move between any two categories."""
        return sum(own.kept - 1 for own in self.categories.values()) + 1

    @property
    def typical(self) -> float:
        """The mean of the rows' summed effects."""
        return sum(own.mean for own in self.categories.values())

    @property
    def known_values(self) -> dict[str, list[Any]]:
        return {name: own.levels.tolist() for name, own in self.categories.items()}

    def of_rows(self, X: Any, unseen: str, na: tuple[str, ...]) -> RowEffects:
        if (frame := as_frame(X)) is None:
            raise InputError(f"This model absorbs {listing(list(self))}, so X must be a frame that has them.")
        total, first_dropped = np.zeros(frame.rows), np.zeros(frame.rows, np.int32)
        for name, own in self.categories.items():
            codes, values, missing = read_key(frame[name], f"Column {name!r}", na or None)
            if missing is not None:
                fault = Fault(int(missing.sum()), int(missing.argmax()))
                raise fault_error({(column_place(name), "missing"): fault}, can_drop=False)
            places = own.places_of(values)
            effects, dropped_in = own.effects[places], own.dropped_in[places]
            unknown = places < 0 if unseen == "error" else (places < 0) | (dropped_in != 0)
            if unknown.any() and (rows := unknown[codes]).any():
                _report(name, values[np.unique(codes[rows])[:6]].tolist(), int(rows.sum()), unseen)
            total += np.where(unknown, own.mean, effects)[codes]
            if unseen == "error" and dropped_in.any():
                # A group that was dropped later had one outcome only without this row.
                rounds = dropped_in[codes]
                earlier = (rounds != 0) & ((first_dropped == 0) | (np.abs(rounds) < np.abs(first_dropped)))
                first_dropped = np.where(earlier, rounds, first_dropped)
        return RowEffects(total, np.sign(first_dropped))


def describe(absorbed: Absorbed, rows: int) -> dict[str, str]:
    """The summary's lines on the effects of a fit to so many rows."""
    sizes = {name: (own.kept, rows / own.kept) for name, own in absorbed.categories.items()}
    dropped = ", ".join(f"{count:,} of {name}" for name, count in absorbed.dropped_groups.items() if count)
    fewest = min(mean for _, mean in sizes.values())
    return {
        "Absorbed": "; ".join(
            f"{name} ({count:,} groups, mean {mean:,.1f} rows a group)"
            for name, (count, mean) in sizes.items()
        ),
        "Dropped groups": dropped and f"{dropped}, for having one outcome ({absorbed.dropped_rows:,} rows)",
        "Bias": f"few rows a group bias the coefficients away from zero, here by very roughly "
        f"{100 / max(fewest - 1, 1):.2g}%; strata= has no such bias",
    }


def _report(name: str, values: list[Any], rows: int, unseen: str) -> None:
    examples = listing(values[:5]) + " and more" * (len(values) > 5)
    if unseen != "baseline":
        raise InputError(
            f"Column {name!r} has {examples}, for which the model has no absorbed effect. Correct the data, "
            'or pass unseen="baseline" to give such rows the mean effect.'
        )
    warn(
        f"{rows:,} rows have a group of {name!r} with no finite effect ({examples}), and got the mean effect."
    )
