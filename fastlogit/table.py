"""A small column store for results."""

from collections.abc import Mapping
from html import escape
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.errors import InputError, listing

_SHOWN_ROWS, _SHOWN_ENDS = 60, 5


class _NotIterable(InputError, TypeError):
    """Also a TypeError, which is how other libraries tell that an object is not a sequence."""


class Table:
    """Named columns of equal length. `table["se"]` is an array and `len(table)` counts rows.

    `formats` gives format specifications by column, which change only how it prints.
    """

    def __init__(self, columns: Mapping[str, ArrayLike], formats: Mapping[str, str] | None = None) -> None:
        self._formats = dict(formats or {})
        self._columns = {name: np.asarray(values) for name, values in columns.items()}

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            raise KeyError(f"No column {name!r}; the table has {listing(self.columns, 20)}.")
        return self._columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> NoReturn:
        """Refused: `fpr, tpr, threshold = roc_curve(...)` would give names, or the wrong columns."""
        noun = "curve" if self.columns[:1] == ["threshold"] else "table"
        shown = ", ".join(f'{noun}["{name}"]' for name in self.columns[:8])
        raise _NotIterable(
            f"A Table cannot be unpacked or looped over. Take its columns by name: {shown}. "
            f"Their names are {noun}.columns, and {noun}.to_pandas() has the rows."
        )

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def without_empty(self) -> "Table":
        """The table without the columns that hold only NaN."""
        kept = {name: v for name, v in self._columns.items() if v.dtype.kind != "f" or not np.isnan(v).all()}
        return Table(kept, self._formats)

    def with_columns(self, columns: Mapping[str, ArrayLike]) -> "Table":
        """The table with these columns replaced or added."""
        return Table({**self._columns, **columns}, self._formats)

    def without(self, column: str) -> "Table":
        return Table({name: v for name, v in self._columns.items() if name != column}, self._formats)

    def renamed(self, names: Mapping[str, str]) -> "Table":
        formats = {names.get(name, name): style for name, style in self._formats.items()}
        return Table({names.get(name, name): v for name, v in self._columns.items()}, formats)

    def take(self, rows: Any) -> "Table":
        """Some of its rows, by a slice, a mask or their numbers."""
        return Table({name: values[rows] for name, values in self._columns.items()}, self._formats)

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns as lists of plain Python values."""
        return {name: values.tolist() for name, values in self._columns.items()}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self._columns)

    def to_polars(self) -> Any:
        import polars

        return polars.DataFrame(
            {name: v.tolist() if v.dtype == object else v for name, v in self._columns.items()}
        )

    def to_text(self, max_rows: int = _SHOWN_ROWS) -> str:
        """Aligned columns; a table longer than `max_rows` shows its two ends."""
        padded = []
        for name, values in self._columns.items():
            cells = [printable(cell) for cell in (name, *self._cells(name, max_rows))]
            align = str.rjust if values.dtype.kind in "iuf" else str.ljust
            width = max(map(len, cells))
            padded.append([align(cell, width) for cell in cells])
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        if len(self) > max_rows:
            lines.append(f"[{len(self):,} rows]")
        return "\n".join(lines)

    def to_html(self, max_rows: int = _SHOWN_ROWS) -> str:
        """An HTML `<table>` element, with all text escaped."""
        head, body = [], []
        for name, values in self._columns.items():
            style = f' style="text-align:{"right" if values.dtype.kind in "iuf" else "left"}"'
            head.append(f"<th{style}>{escape(name)}</th>")
            body.append([f"<td{style}>{escape(cell)}</td>" for cell in self._cells(name, max_rows)])
        rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*body, strict=True))
        if len(self) > max_rows:
            rows += f'<tr><td colspan="{len(head)}">{len(self):,} rows</td></tr>'
        return f"<table><thead><tr>{''.join(head)}</tr></thead><tbody>{rows}</tbody></table>"

    def _cells(self, name: str, max_rows: int) -> list[str]:
        values = self._columns[name]
        style = self._formats.get(name, ".5g" if values.dtype.kind == "f" else "")
        if len(values) <= max_rows:
            return [format(value, style) for value in values.tolist()]
        shown = min(_SHOWN_ENDS, max(1, max_rows // 2))
        cells = [format(value, style) for value in (*values[:shown].tolist(), *values[-shown:].tolist())]
        return [*cells[:shown], "...", *cells[shown:]]

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def printable(text: str) -> str:
    """Keep a level's line breaks and terminal escapes from acting on the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]
