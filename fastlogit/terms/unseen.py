"""Rows to score whose level the fit did not see."""

from fastlogit.errors import InputError, listing, warn
from fastlogit.inputs.features import Features
from fastlogit.inputs.matching import kind_of_level
from fastlogit.terms.category import POOLED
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
        fitted, levels = category.known_values, category.levels
        kinds, fitted_kinds = set(map(kind_of_level, values)), set(map(kind_of_level, fitted))
        if not any(known) and kinds.isdisjoint(fitted_kinds):
            raise InputError(
                f"Column {name!r} holds {min(kinds)}, such as {listing(values, 3)}, but the model's "
                f"levels are {min(fitted_kinds)}, such as {listing(fitted, 3)}. "
                "Convert the column to what it was at the fit."
            )
        if unseen == "other" and POOLED not in levels:
            raise InputError(
                f"Column {name!r} has {listing(values)}, which the model was not fitted on, and it has no "
                f'{POOLED} level, as none were pooled with min_count=. Pass unseen="baseline".'
            )
        stand_in = POOLED if unseen == "other" else levels[0]
        count = int(column.counts()[[not seen for seen in known]].sum())
        remarks.append(
            f"{count:,} of {features.rows:,} rows have a level of {name!r} that the model was not fitted on "
            f"({listing(values, 5)}), and were scored as {stand_in!r}."
        )
        renamed = [value if seen else stand_in for value, seen in zip(column.levels, known, strict=True)]
        columns[name] = column.renamed(renamed, name)
    if remarks:
        warn(" ".join(remarks))
    return features._replace(columns=columns)
