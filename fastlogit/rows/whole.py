"""Files read whole, for effects, and for work on strata, whose rows may lie anywhere."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa

from fastlogit.errors import InputError
from fastlogit.rows.files import cells
from fastlogit.rows.files.columns import Groups, model_columns
from fastlogit.rows.files.reader import Reader, training_reader
from fastlogit.rows.files.source import FileBatch, Files, rereading
from fastlogit.rows.parts import Part


def joined(batches: Sequence[FileBatch]) -> FileBatch:
    def join(tables: list[pa.Table]) -> pa.Table:
        plain = [pa.table({name: cells.decoded(t[name]) for name in t.column_names}) for t in tables]
        same = all(table.schema == tables[0].schema for table in tables)
        return pa.concat_tables(tables if same else plain, promote_options="permissive").combine_chunks()

    kept = join([pa.table(batch.kept) for batch in batches])
    table = join([batch.table for batch in batches])
    return batches[0]._replace(table=table, kept={name: kept[name] for name in kept.column_names})


def training_columns(
    files: Files,
    raw: Part,
    strata: Any,
    features: list[str] | None,
    categorical: list[str],
    exclude: list[str],
) -> dict[str, Any]:
    """`exclude` has the strata's column."""
    return _with_strata(training_reader(files, raw, features, categorical, exclude), strata)


def scoring_columns(
    files: Files, strata: Any, known: Mapping[str, list[Any] | None], offset: str | None
) -> dict[str, Any]:
    return _with_strata(Reader(files, model_columns(known, offset)), strata)


def effect_columns(
    files: Files, known: Mapping[str, list[Any] | None], shares: Collection[str], groups: Any
) -> dict[str, Any]:
    """`groups` may name one more column."""
    reader = Reader(files, model_columns(known, None, shares))
    if isinstance(groups, str):
        reader.columns.setdefault(groups, Groups())
    return _whole(reader)


def _whole(reader: Reader) -> dict[str, Any]:
    return joined(rereading(lambda: list(reader()))).frame()


def _with_strata(reader: Reader, strata: Any) -> dict[str, Any]:
    if not isinstance(strata, str):
        raise InputError("With a file, strata must be the name of one of its columns.")
    reader.columns.setdefault(strata, Groups())
    return _whole(reader)
