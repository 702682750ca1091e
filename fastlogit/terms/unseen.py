"""Rows to score whose level the fit did not see."""

from typing import Any

from fastlogit.errors import InputError, listing, warn
from fastlogit.inputs.features import Features
from fastlogit.inputs.matching import kind_of_level
from fastlogit.terms.category import MISSING, POOLED, Category
from fastlogit.terms.schema import Schema


def replace_unseen(schema: Schema, features: Features, unseen: str) -> Features:
    """Give those rows the "baseline" level or the "other" one, and warn with their number."""
    if not schema.categories:
        return features
    columns, remarks = dict(features.by_name()), []
    for name, category in schema.categories.items():
        if None not in map(category.place_of, columns[name].levels):
            continue
        column = columns[name].without_unused()
        known = [category.place_of(value) is not None for value in column.levels]
        if not (values := [value for value, seen in zip(column.levels, known, strict=True) if not seen]):
            continue
        new, levels = [value for value in values if value != MISSING], category.levels
        if new and not any(known):
            _check_kind(category, new)
        if unseen == "other" and POOLED not in levels:
            category.check_known(
                values,
                f'There is no {POOLED} level, as none were pooled with min_count=. Pass unseen="baseline".',
            )
        stand_in = POOLED if unseen == "other" else levels[0]
        count = int(column.counts()[[not seen for seen in known]].sum())
        causes = [f"a level of {name!r} that the model was not fitted on ({listing(new, 5)})"] * bool(new)
        causes += [f"a missing value in {name!r}, which no row of the fit had"] * (MISSING in values)
        cause = " or ".join(causes)
        remarks.append(f"{count:,} of {features.rows:,} rows have {cause}, and were scored as {stand_in!r}.")
        renamed = [value if seen else stand_in for value, seen in zip(column.levels, known, strict=True)]
        columns[name] = column.renamed(renamed, name)
    if remarks:
        warn(" ".join(remarks))
    return features._replace(columns=columns)


def _check_kind(category: Category, values: list[Any]) -> None:
    """A column of another type is no new level, and must not be scored as one."""
    fitted = [level for level in category.known_values if level != MISSING]
    kinds, fitted_kinds = set(map(kind_of_level, values)), set(map(kind_of_level, fitted))
    if fitted and kinds.isdisjoint(fitted_kinds):
        raise InputError(
            f"Column {category.name!r} holds {min(kinds)}, such as {listing(values, 3)}, but the model's "
            f"levels are {min(fitted_kinds)}, such as {listing(fitted, 3)}. "
            "Convert the column to what it was at the fit."
        )
