"""Files read whole, for effects, many fits, and work on strata, whose rows may lie anywhere."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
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
        if any(table.schema != tables[0].schema for table in tables):
            kinds = zip(*(table.schema.types for table in tables), strict=True)
            differ = [len(set(own)) > 1 for own in kinds]
            tables = [_decoded(table, differ) for table in tables]
        table = pa.concat_tables(tables, promote_options="permissive")
        with suppress(pa.ArrowInvalid):  # a dictionary's index type may be too narrow for all its values
            return table.combine_chunks()
        return table

    kept = join([pa.table(batch.kept) for batch in batches])
    table = join([batch.table for batch in batches])
    return batches[0]._replace(table=table, kept={name: kept[name] for name in kept.column_names})


def _decoded(table: pa.Table, chosen: list[bool]) -> pa.Table:
    columns = [
        cells.decoded(own) if is_chosen else own for own, is_chosen in zip(table.columns, chosen, strict=True)
    ]
    return pa.Table.from_arrays(columns, table.column_names)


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
