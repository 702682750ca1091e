"""Tables to one CSV or Parquet file, which appears whole or not at all."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fastlogit.errors import InputError
from fastlogit.output import replacing
from fastlogit.rows.files.cells import is_text
from fastlogit.rows.files.delimited import COMPRESSIONS

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def check_format(path: Path) -> tuple[str | None, str | None]:
    """The compression and the separator that the name asks for. Parquet has neither."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    separator = _SEPARATORS.get((Path(path.stem) if compression else path).suffix.lower())
    if separator is None and path.suffix.lower() != ".parquet":
        raise InputError(f"{path} must end in .parquet, .csv, .tsv or .csv.gz, to say which format to write.")
    return compression, separator


def write_tables(tables: Iterable[pa.Table], path: Path) -> int:
    """Returns the number of rows. The name gives the format."""
    compression, separator = check_format(path)
    rows, writer = 0, None
    with replacing(path) as draft, pa.output_stream(draft, compression) as stream, ExitStack() as stack:
        for table in tables:
            try:
                table = _for_spreadsheets(table) if separator else table
                if writer is None:
                    schema = table.schema
                    writer = stack.enter_context(_writer(stream, schema, separator))
                writer.write_table(table if table.schema == schema else _widened(table, schema))
            except pa.ArrowException as error:
                raise InputError(f"The kept columns cannot be written to {path}: {error}.") from error
            rows += len(table)
    return rows


def _writer(stream: Any, schema: pa.Schema, separator: str | None) -> Any:
    if separator:
        return pyarrow.csv.CSVWriter(
            stream, schema, write_options=pyarrow.csv.WriteOptions(delimiter=separator)
        )
    varied = [field.name for field in schema if pa.types.is_floating(field.type)]
    return pyarrow.parquet.ParquetWriter(
        stream,
        schema,
        use_dictionary=[name for name in schema.names if name not in varied],
        compression={name: "none" if name in varied else "snappy" for name in schema.names},
    )


def _widened(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """A later file's table in the first one's types, unless that would turn "007" into 7."""
    for own, wanted in zip(table.schema, schema, strict=True):
        if is_text(own.type) and not is_text(wanted.type):
            raise pa.ArrowInvalid(f"{own.name!r} is {wanted.type} in one file and text in another")
    return table.cast(schema)


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    columns = [
        column if pa.types.is_primitive(column.type) else _inert(column.cast(pa.string()))
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, _inert(pa.array(table.column_names)).to_pylist())


def _inert(text: Any) -> Any:
    """Put an apostrophe before what a spreadsheet would run as a formula. Signed numbers are safe."""
    risky = pc.match_substring_regex(text, r"^(\s*[-+=@]|[\t\r])")
    if not pc.any(risky).as_py():
        return text
    number = pc.match_substring_regex(text, r"^ *[-+]\d*[.,]?\d+([eE][-+]?\d+)? *$")
    return pc.if_else(pc.and_not(risky, number), pc.binary_join_element_wise("'", text, ""), text)
