"""The columns that a job needs, from every file of a glob, in batches with consistent types."""

import lzma
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from fastlogit.data.files import cells
from fastlogit.data.files.cells import BadCell
from fastlogit.data.files.columns import Category, ColumnReader, Feature, Groups, Kind, Numbers, Target
from fastlogit.data.files.delimited import CsvFile
from fastlogit.data.files.parquet import ParquetFile, is_parquet
from fastlogit.data.files.source import FileBatch, Files
from fastlogit.data.partitions import Raw
from fastlogit.errors import FastlogitWarning, InputError, listing
from fastlogit.kernels.threads import get_threads


class Reader:
    """Calling it gives a fresh iterator of batches.

    `columns` maps names to their readers. With `others`, the rest of the columns are read too, and
    listed in `features`. The columns in `verbatim` are also given as the file has them, in `FileBatch.kept`.
    """

    def __init__(
        self,
        files: Files,
        columns: Mapping[str, ColumnReader],
        *,
        others: bool = False,
        categorical: Sequence[str] = (),
        verbatim: Sequence[str] = (),
        exclude: Sequence[str] = (),
    ) -> None:
        self._files, self._columns, self._verbatim = files, dict(columns), list(verbatim)
        self._paths = files.paths()
        self._wanted = [*columns, *categorical, *verbatim]
        self._whole = others
        self.features: list[str] = []
        if others:
            first = self._open(self._paths[0])
            self._excluded = {_find(first, name) for name in exclude}
            taken = {_find(first, name) for name in columns} | self._excluded
            declared = {_find(first, name): name for name in categorical}
            for name in _data_columns(first):
                if name not in taken:
                    self.features.append(declared.get(name, name))
                    self._columns[self.features[-1]] = Category() if name in declared else Feature()
            if left_out := [
                name for name in first.names if name in first.index_columns and name not in taken
            ]:
                warnings.warn(
                    f"{first.path}: left out {listing(left_out)}, as an index or a column without a name.",
                    FastlogitWarning,
                    stacklevel=2,
                )

    def __call__(self) -> Iterator[FileBatch]:
        """The next batch is read while the caller works on this one."""
        with closing(self._batches()) as batches, ThreadPoolExecutor(1, "fastlogit-reader") as thread:
            if get_threads() == 1:
                yield from batches
                return
            coming = thread.submit(next, batches, None)
            while (batch := coming.result()) is not None:
                coming = thread.submit(next, batches, None)
                yield batch

    def first(self) -> FileBatch:
        with closing(self._batches()) as batches:
            return next(batches)

    def _open(self, path: Path) -> CsvFile | ParquetFile:
        with _reading(path):
            return ParquetFile(path) if is_parquet(path) else CsvFile(path, self._files, self._wanted)

    def _batches(self) -> Any:
        rows = 0
        for path in self._paths:
            with _reading(path):
                for batch in self._read(self._open(path)):
                    rows += len(batch.table)
                    yield batch
        if not rows:
            raise InputError(f"{self._files.path} has no rows below its header.")

    def _read(self, file: CsvFile | ParquetFile) -> Iterator[FileBatch]:
        found = {name: _find(file, name) for name in [*self._columns, *self._verbatim]}
        if self._whole and (
            extra := [name for name in _data_columns(file) if name not in {*found.values(), *self._excluded}]
        ):
            raise InputError(
                f"{file.path} has {listing(extra)}, which {self._paths[0]} does not. "
                "Give the files the same columns, or choose among them with features=."
            )
        meant: dict[str, str] = {}
        for name in self._columns:
            if meant.setdefault(found[name], name) != name:
                raise InputError(
                    f"{meant[found[name]]!r} and {name!r} are one column of {file.path}. Use it once."
                )
        numbers: set[str] = set()
        row = 1
        for table in file.tables(list(dict.fromkeys(found.values())), numbers):
            if not len(table):
                continue
            values = {name: table[found[name]] for name in self._columns}
            for name, column in self._columns.items():
                if not cells.is_plain(kind := values[name].type):
                    raise InputError(
                        f"{file.path}: column {name!r} holds {kind}, not numbers or text. "
                        "Convert it or leave it out."
                    )
                column.look_at(values[name], self._files, file.typed)
            numeric = [name for name, column in self._columns.items() if column.kind is Kind.NUMBER]
            if file.decimal is None:
                file.decimal = cells.decimal_mark([values[name] for name in numeric], file.separator)
            if file.decimal is not None:
                numbers |= {found[name] for name in numeric} - {found[name] for name in self._verbatim}
            batch = FileBatch(table, file.path, row, {name: table[found[name]] for name in self._verbatim})
            for name, column in self._columns.items():
                try:
                    values[name] = column.read(values[name], self._files, file.decimal)
                except BadCell as bad:
                    raise batch.error(bad.row, name, bad.problem) from None
            yield batch._replace(table=pa.Table.from_arrays(list(values.values()), list(values)))
            row += len(table)


def training_reader(
    files: Files,
    raw: Raw,
    features: Sequence[str] | None,
    categorical: Sequence[str],
    exclude: Sequence[str] = (),
) -> Reader:
    """The reader of a fit's columns, which `raw` names."""
    columns: dict[str, ColumnReader] = {
        name: Category() if name in categorical else Feature() for name in features or ()
    }
    roles = {"cluster": Groups, "offset": Numbers, "sample_weight": Numbers, "y": Target}
    for role, reader in roles.items():
        if isinstance(name := getattr(raw, role), str):
            columns.setdefault(name, reader())
        elif name is not None or role == "y":
            raise InputError(f"With a file, {role} must be the name of one of its columns.")
    return Reader(files, columns, others=features is None, categorical=categorical, exclude=exclude)


def _data_columns(file: CsvFile | ParquetFile) -> list[str]:
    return [name for name in file.names if name not in file.index_columns]


def _find(file: CsvFile | ParquetFile, name: str) -> str:
    """A column's name as the file spells it."""
    matches = [own for own in file.names if own == name] or [
        own for own in file.names if cells.tidy(own).casefold() == cells.tidy(name).casefold()
    ]
    if len(matches) > 1:
        raise InputError(f"{file.path} has {len(matches)} columns named {name!r}. Rename all but one.")
    if not matches:
        hint = "" if file.typed else " If those are not its columns, set separator=, skip_rows= or encoding=."
        raise InputError(f"{file.path} has no column {name!r}, only {listing(file.names, 30)}.{hint}")
    return matches[0]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not in the encoding given ({error}). Set encoding= to its own."
        ) from None
    except (pa.ArrowException, OSError, EOFError, lzma.LZMAError) as error:
        raise InputError(f"{path} cannot be read: {error}. Check that it is whole and readable.") from error
