"""Which files to read, and how they are written."""

import codecs
import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastlogit.data.options import as_count
from fastlogit.data.partitions import Result
from fastlogit.errors import InputError, listing, require


class FileBatch(NamedTuple):
    """Consecutive rows of one file. Rows count from 1, without the header and blank rows."""

    table: Any
    path: Path
    first_row: int
    kept: dict[str, Any]  # columns as the file has them

    def frame(self) -> dict[str, Any]:
        """The columns, with plain numbers as NumPy views: pyarrow's own conversion would import pandas."""
        return {name: _viewed(self.table[name]) for name in self.table.column_names}

    def error(self, index: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.first_row + index}, column {column!r}: {problem}")


class ReadAgain(Exception):
    """A column of codes or gaps turned out to hold text, so the earlier batches have the wrong type."""


def rereading(read: Callable[[], Result]) -> Result:
    """Start `read` again whenever a column changes its type, which each does at most once."""
    while True:
        with suppress(ReadAgain):
            return read()


@dataclass(frozen=True)
class Files:
    """A file, a folder or a glob, with the options that a bare path cannot carry. Pass it to `fit`.

    `separator`, `decimal` and `skip_rows` (the lines above the header) are found from the file unless
    given. `na` lists the texts that mean "missing" in any column; by default NA, NaN, null and the like
    do, but only among numbers. `case_sensitive` allows levels that differ only in letter case.
    """

    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    _: KW_ONLY
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    na: Sequence[str] | None = None
    case_sensitive: bool = False

    def __post_init__(self) -> None:
        require("pyarrow", "files")
        if self.separator is not None and not re.fullmatch(r'(?!["\r\n])[\x01-\x7f]', self.separator):
            raise InputError(f"separator= must be one ASCII character, such as ';', not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal= must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None:
            as_count(self.skip_rows, "skip_rows", low=0)
        if isinstance(self.na, str):
            object.__setattr__(self, "na", [self.na])
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"encoding={self.encoding!r} is unknown. Try cp1252 or utf-16.") from None

    def paths(self) -> list[Path]:
        """The files, in the order of their names, where part-2 comes before part-10."""
        if not isinstance(self.path, str | os.PathLike):
            return [path for item in self.path for path in Files(item).paths()]
        path = Path(os.path.expanduser(self.path))
        if path.is_dir():
            found = [child for child in path.iterdir() if not child.name.startswith((".", "_"))]
        elif path.exists():
            found = [path]
        else:
            found = [match for match in map(Path, glob.glob(str(path), recursive=True)) if not match.is_dir()]
        if not found:
            raise InputError(f"No file matches {os.fspath(self.path)!r}. Check the path.")
        if others := [str(path) for path in found if not path.is_file()]:
            raise InputError(
                f"Only plain files can be read, not {listing(others, 3)}. "
                "Save a pipe to a file; for nested folders use a glob such as 'data/**/*.parquet'."
            )
        return sorted(found, key=_natural_order)

    def __call__(self) -> Iterator[FileBatch]:
        """Batches of all the columns."""
        from fastlogit.data.files.reader import Reader

        return Reader(self, {}, others=True)()


def _viewed(column: Any) -> Any:
    import pyarrow as pa

    numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    if not numeric or column.null_count or column.num_chunks != 1 or not len(column):
        return column
    return np.from_dlpack(column.chunk(0))


def _natural_order(path: Path) -> tuple[list[Any], Path]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], path
