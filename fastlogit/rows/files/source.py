"""Which files to read, and how they are written."""

import codecs
import glob
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastlogit.errors import InputError, listing, require
from fastlogit.inputs.marks import as_marks
from fastlogit.inputs.options import as_count, as_flag
from fastlogit.rows.parts import Result


class FileBatch(NamedTuple):
    """Consecutive rows of one file. Rows count from 1, without the header and blank rows."""

    table: Any
    path: Path
    first_row: int
    kept: dict[str, Any]  # columns as the file has them
    gapped: frozenset[str] = frozenset()  # the columns in which a missing value is no fault

    def frame(self) -> dict[str, Any]:
        """The columns, with plain numbers as NumPy views: pyarrow's own conversion would import pandas."""
        return dict(zip(self.table.column_names, map(_viewed, self.table.columns), strict=True))

    def place(self) -> str:
        """For a message that counts rows from this batch's first."""
        return f"{self.path}, in the rows from {self.first_row}"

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
    """A file, a folder, a glob or a list of them, with the options that a bare path cannot carry.

    `separator`, `decimal` and `skip_rows` (the lines above the header) are found from the file unless given.
    `skip_footer` counts the lines below the data. Without a `header`, the columns are x0, x1 and so on.
    `na` lists further texts that mean "missing"; an empty one says that all other words are real levels.
    `case_sensitive` allows levels that differ only in letter case.
    """

    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    _: KW_ONLY
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    skip_footer: int | None = None
    header: bool = True
    na: Sequence[str] | None = None
    case_sensitive: bool = False

    def __post_init__(self) -> None:
        require("pyarrow", "files")
        if self.separator is not None and not re.fullmatch(r'(?!["\r\n])[\x01-\x7f]', self.separator):
            raise InputError(f"separator= must be one ASCII character, such as ';', not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal= must be '.' or ',', not {self.decimal!r}.")
        as_count(self.skip_rows or 0, "skip_rows", low=0)
        as_count(self.skip_footer or 0, "skip_footer", low=0)
        as_flag(self.header, "header")
        if self.na is not None:
            object.__setattr__(self, "na", as_marks(self.na) or ("",))
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"encoding={self.encoding!r} is unknown. Try cp1252 or utf-16.") from None

    def found(self) -> list[tuple[Path, tuple[str, ...]]]:
        """Each file, with the folders between it and the one that was named. part-2 comes before part-10."""
        if not isinstance(self.path, str | os.PathLike):
            if not (found := [path for item in self.path for path in Files(item).paths()]):
                raise InputError("The list of files is empty. Check the pattern that made it.")
            root = Path(os.path.commonpath([path.absolute().parent for path in found]))
            return [(path, path.absolute().relative_to(root).parts[:-1]) for path in found]
        root, pattern = Path(os.path.expanduser(self.path)), ""
        while not root.exists() and root.name:
            root, pattern = root.parent, os.path.join(root.name, pattern).rstrip(os.sep)
        if not root.is_dir():
            names = [] if pattern else [""]
        else:
            names = glob.glob(pattern or "**", root_dir=root, recursive=True)
        found = [
            root / name for name in names if not _is_bookkeeping(name, pattern) and not (root / name).is_dir()
        ]
        if not found:
            raise InputError(f"No file matches {os.fspath(self.path)!r}. Check the path.")
        if others := [str(path) for path in found if not path.is_file()]:
            raise InputError(
                f"Only plain files can be read, not {listing(others, 3)}. Save a pipe to a file."
            )
        return [(path, path.relative_to(root).parts[:-1]) for path in sorted(found, key=_natural_order)]

    def paths(self) -> list[Path]:
        return [path for path, _ in self.found()]


def _is_bookkeeping(name: str, pattern: str) -> bool:
    """Such as Spark's _temporary and _SUCCESS. A pattern may ask for them, and *.csv takes _a.csv."""
    parts = Path(name).parts[: -1 if Path(pattern).suffix else None]
    hidden = any(part.startswith("_") and "=" not in part for part in parts)
    return hidden and not any(part.startswith("_") for part in Path(pattern).parts)


def _viewed(column: Any) -> Any:
    import pyarrow as pa

    numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    if not numeric or column.null_count or column.num_chunks != 1 or not len(column):
        return column
    return np.from_dlpack(column.chunk(0))


def _natural_order(path: Path) -> tuple[list[Any], Path]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], path
