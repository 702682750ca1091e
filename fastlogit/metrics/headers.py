"""Reading the classes off the headers of a frame of scores."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from fastlogit.inputs.arrays import as_vector, comes_from
from fastlogit.inputs.by_class import ByClass
from fastlogit.inputs.checks import check_aligned, check_lengths

PREFIX = "probability_"  # as `fastlogit predict` writes it


def score_columns(values: Any) -> tuple[Any, list[Any] | None]:
    """The scores, and their headers if they are a frame or a dict whose columns somebody has named."""
    if isinstance(values, ByClass):
        return np.asarray(values), values.classes
    if isinstance(values, Mapping):
        headers = list(values)
    elif comes_from(values, "pandas", "polars", "pyarrow", "narwhals") and hasattr(values, "columns"):
        headers = list(values.column_names if hasattr(values, "column_names") else values.columns)
    else:
        return values, None
    prefixed = [header for header in headers if str(header).startswith(PREFIX)]
    if 1 < len(prefixed) < len(headers):  # beside `prediction` and other columns
        headers, values = prefixed, {header: values[header] for header in prefixed}
    if isinstance(values, Mapping) and headers:
        columns = {f"column {header!r}": values[header] for header in headers}
        check_aligned(**columns)
        columns = {name: as_vector(column, name) for name, column in columns.items()}
        check_lengths(**columns)
        return np.column_stack(list(columns.values())), headers
    places = range(len(headers))
    made_up = headers in (list(places), [f"column_{place}" for place in places])  # by pandas or polars
    return values, None if made_up else headers


def _spell_whole(label: Any) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _spell_float(label: Any) -> str:
    return f"{label}.0" if type(label) is int else str(label)


# A label may have changed type on its way through a file: 1 and 1.0, True and true.
_SPELLINGS: list[Callable[[Any], str]] = [str, _spell_whole, _spell_float, lambda label: str(label).lower()]


def _namings(texts: list[str], first: Any) -> Iterator[tuple[str, Callable[[Any], str], str]]:
    """Each prefix, spelling and suffix that would make one of the headers the name of the class `first`."""
    for spell in _SPELLINGS:
        word = spell(first)
        yield from (("", spell, ""), (PREFIX, spell, ""))
        for text in texts:
            for at in range(len(text)):
                if text.startswith(word, at):
                    yield text[:at], spell, text[at + len(word) :]


def named_classes(headers: list[Any], labels: list[Any], unused: list[Any]) -> list[Any] | None:
    """The class of each column, if every label has a column named for it, such as "low" or "p_low".

    A further column is a class with no rows: one of `unused`, or whatever its plain or prefixed name says.
    """
    texts = list(map(str, headers))
    if len(distinct := set(texts)) < len(texts):
        return None
    for prefix, spell, suffix in _namings(texts, labels[0]):
        if not all(prefix + spell(label) + suffix in distinct for label in labels):
            continue
        known = {prefix + spell(label) + suffix: label for label in [*unused, *labels]}
        plain = prefix in ("", PREFIX) and not suffix
        if all(text in known or (plain and text.startswith(prefix)) for text in texts):
            classes = [known.get(text, _label_like(text[len(prefix) :], labels[0])) for text in texts]
            if set(labels) <= set(classes):
                return classes
    return None


def _label_like(text: str, example: Any) -> Any:
    if isinstance(example, bool):
        return {"true": True, "false": False}.get(text.lower(), text)
    if isinstance(example, int | float):
        with suppress(ValueError):
            return type(example)(text)
    return text


def look_named(headers: list[Any], labels: list[Any]) -> bool:
    """Whether some header names a class, so that the order of the columns is no guide to the others."""
    words = {str(label).casefold() for label in labels}
    return any(text in words or text.startswith(PREFIX) for text in (str(h).casefold() for h in headers))
