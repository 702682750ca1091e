"""The columns that a job needs, from every file of a glob, in batches with consistent types."""

import lzma
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from fastlogit.errors import InputError, listing, warn
from fastlogit.kernels.runtime.threads import get_threads
from fastlogit.rows.files import cells
from fastlogit.rows.files.cells import BadCell
from fastlogit.rows.files.columns import Category, Feature, Groups, Kind, Numbers, Target
from fastlogit.rows.files.delimited import CsvFile, footer_advice
from fastlogit.rows.files.numbers import decimal_marks
from fastlogit.rows.files.parquet import ParquetFile, is_parquet
from fastlogit.rows.files.source import FileBatch, Files
from fastlogit.rows.parts import Part

_MOST_FAULTS = 30  # in one message


class BadColumns(InputError):
    """A fault in each of `columns`."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


class Reader:
    """Calling it gives a fresh iterator of batches.

    `columns` maps names to their readers. With `others`, the rest are read too, but for those in `exclude`.
    The columns in `verbatim` are also given as the file has them, in `FileBatch.kept`.
    """

    def __init__(
        self,
        files: Files,
        columns: Mapping[str, Numbers],
        *,
        others: bool = False,
        categorical: Sequence[str] = (),
        verbatim: Sequence[str] = (),
        exclude: Sequence[str] = (),
        gapped: frozenset[str] = frozenset(),
    ) -> None:
        self.gapped = gapped
        self._files, self.columns, self._verbatim = files, dict(columns), list(verbatim)
        found = files.found()
        self._paths = [path for path, _ in found]
        self._keys = _partition_keys([folders for _, folders in found])
        self._wanted = [*columns, *categorical, *verbatim, *exclude]
        self._expected: set[str] | None = None
        if others:
            first = self._open(self._paths[0])
            names = self._names(first)
            self._expected = set(names)
            taken = set(_spellings(first, names, [*columns, *exclude]).values())
            declared = {own: name for name, own in _spellings(first, names, categorical).items()}
            rest = [name for name in names if name not in taken]
            for name in rest:
                if name not in first.index_columns:
                    self.columns[declared.get(name, name)] = Category() if name in declared else Feature()
            if left_out := [name for name in rest if name in first.index_columns]:
                warn(f"{first.path}: left out {listing(left_out)}, as an index or a column without a name.")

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

    def column_names(self) -> list[str]:
        """All those of the first file."""
        return self._names(self._open(self._paths[0]))

    def _names(self, file: CsvFile | ParquetFile) -> list[str]:
        return [*file.names, *(key for key in self._keys if key not in file.names)]

    def _open(self, path: Path) -> CsvFile | ParquetFile:
        with _reading(path):
            return ParquetFile(path) if is_parquet(path) else CsvFile(path, self._files, self._wanted)

    def _batches(self) -> Any:
        rows = 0
        for number, path in enumerate(self._paths):
            with _reading(path):
                for batch in self._read(self._open(path), number):
                    rows += len(batch.table)
                    yield batch
        if not rows:
            raise InputError(f"{self._files.path} has no rows below its header.")

    def _read(self, file: CsvFile | ParquetFile, number: int) -> Iterator[FileBatch]:
        names = self._names(file)
        found = _spellings(file, names, [*self.columns, *self._verbatim])
        if self._expected and (extra := set(names) - {*self._expected, *found.values(), *file.index_columns}):
            raise InputError(
                f"{file.path} has {listing(sorted(extra))}, which {self._paths[0]} does not. "
                "Give the files the same columns, or choose among them with features=."
            )
        meant: dict[str, str] = {}
        for name in self.columns:
            if (other := meant.setdefault(found[name], name)) != name:
                raise InputError(f"{other!r} and {name!r} are one column of {file.path}. Use it once.")
        in_folders = set(found.values()).difference(file.names)
        stored = [name for name in dict.fromkeys(found.values()) if name not in in_folders]
        marks: dict[str, str] = {}  # each column's decimal mark, once it is known
        numbers: dict[str, str | None] = {}
        row, as_text = 1, {found[name] for name in self._verbatim}
        for table in filter(len, file.tables(stored or file.names[:1], numbers)):
            for key in in_folders:
                table = table.append_column(key, pa.repeat(self._keys[key][number], len(table)))
            kept = {name: table[found[name]] for name in self._verbatim}
            batch = FileBatch(table, file.path, row, kept, self.gapped)
            values = self._typed(file, batch, {name: table[found[name]] for name in self.columns}, marks)
            for name, column in self.columns.items():  # the parser can convert these from now on
                if column.kind is Kind.NUMBER and not column.unit and found[name] not in as_text:
                    numbers[found[name]] = marks.get(name)
            yield batch._replace(table=pa.Table.from_arrays(list(values.values()), list(values)))
            row += len(table)

    def _typed(
        self, file: CsvFile | ParquetFile, batch: FileBatch, values: dict[str, Any], marks: dict[str, str]
    ) -> dict[str, Any]:
        """The columns as numbers or levels, or an error that lists all that are faulty."""
        faults, unmarked = {}, {}
        for name, column in self.columns.items():
            if not cells.is_plain(kind := values[name].type):
                faults[name] = (
                    f"{file.path}: column {name!r} holds {kind}, not numbers or text. Use exclude=."
                )
                continue
            column.look_at(values[name], self._files, file.typed)
            if column.kind is Kind.NUMBER and name not in marks and cells.is_text(kind):
                unmarked[name] = cells.decoded(values[name])
        given = self._files.decimal or ("." if file.typed else None)
        known = next(iter(marks.values()), None)
        marks |= (
            dict.fromkeys(unmarked, given) if given else decimal_marks(unmarked, known, file.separator == ",")
        )
        usual, na = given or next(iter(marks.values()), None), self._files.na
        for name, column in self.columns.items():
            mark = marks.get(name) if column.kind is Kind.NUMBER else usual
            try:
                if name not in faults:
                    values[name] = cells.without_marks(column.read(values[name], self._files, mark), na)
            except BadCell as bad:
                footer = footer_advice(self._files, len(batch.table) - bad.row, file.ended and bad.row > 0)
                faults[name] = str(batch.error(bad.row, name, bad.problem + footer))
        if faults:
            raise BadColumns("\n".join(list(faults.values())[:_MOST_FAULTS]), list(faults))
        return values


def training_reader(
    files: Files,
    raw: Part,
    features: Sequence[str] | None,
    categorical: Sequence[str],
    exclude: Sequence[str] = (),
    keys: Sequence[str] = (),
) -> Reader:
    """The reader of a fit's columns, which `raw` names. The `keys` are identifiers, as a cluster's are."""
    columns: dict[str, Numbers] = {
        name: Category() if name in categorical else Feature() for name in features or ()
    }
    roles = {"cluster": Groups(), "offset": Numbers(), "sample_weight": Numbers(), "y": Target(shares=True)}
    for role, column in roles.items():
        if isinstance(name := getattr(raw, role), str):
            columns.setdefault(name, column)
        elif name is not None or role == "y":
            raise InputError(f"With a file, {role} must be the name of one of its columns.")
    reader = Reader(
        files, columns, others=features is None, categorical=[*categorical, *keys], exclude=exclude
    )
    reader.columns.update({name: Groups() for name in keys if name not in (*categorical, raw.y)})
    return reader


def _partition_keys(folders: list[tuple[str, ...]]) -> dict[str, pa.Array]:
    """Each file's values in its key=value folders."""
    names = dict.fromkeys(unquote(part.split("=")[0]) for parts in folders for part in parts if "=" in part)
    if not names:
        return {}
    import pyarrow.dataset  # only now, as it imports pandas

    hive = pyarrow.dataset.HivePartitioning(pa.schema(dict.fromkeys(names, pa.string())))
    rows = [pyarrow.dataset.get_partition_keys(hive.parse("/".join(parts) + "/")) for parts in folders]
    keys = {name: pa.array([row.get(name) for row in rows], pa.string()) for name in names}
    for name, texts in keys.items():
        with suppress(pa.ArrowInvalid):
            keys[name] = texts.cast(pa.int64())
    return keys


def _spellings(file: CsvFile | ParquetFile, names: list[str], wanted: Iterable[str]) -> dict[str, str]:
    """Each wanted column's name as the file spells it."""
    counts, found = Counter(names), {}
    for name in wanted:
        matches = [name] * counts[name] or [own for own in names if cells.folded(own) == cells.folded(name)]
        if len(matches) > 1:
            raise InputError(f"{file.path} has {len(matches)} columns named {name!r}. Rename all but one.")
        if not matches:
            hint = " If those are not its columns, set separator=, skip_rows= or header=False."
            raise InputError(
                f"{file.path} has no column {name!r}, only {listing(names, 30)}.{hint * (not file.typed)}"
            )
        found[name] = matches[0]
    return found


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
