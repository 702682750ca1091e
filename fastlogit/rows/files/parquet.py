"""One Parquet file."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet
from pyarrow.types import is_integer

from fastlogit.kernels.runtime.threads import get_threads

BATCH_BYTES = 1 << 25
_LEAST_ROW_BYTES = 64  # what is made of a batch has several numbers for each row
# Few of pyarrow's functions take the types on the left.
_USUAL = {pa.float16(): pa.float32(), pa.string_view(): pa.large_string()}


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".parquet" or file.read(5) == b"PAR1\x15"


class ParquetFile:
    typed = True
    separator = None
    ended = False  # it has no footer

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            schema = file.schema_arrow
        self.names: list[str] = schema.names
        self._bytes: Any = {own.name: own.type.byte_width if is_integer(own.type) else 8 for own in schema}
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.index_columns = [name for name in index if isinstance(name, str)]  # a range is not stored

    def tables(self, columns: list[str], numbers: Collection[str]) -> Iterator[pa.Table]:
        with self._open() as file:
            rows = max(BATCH_BYTES // max(sum(map(self._bytes.get, columns)), _LEAST_ROW_BYTES), 1024)
            usual = None
            for batch in file.iter_batches(rows, columns=columns, use_threads=get_threads() > 1):
                usual = usual or pa.schema(
                    own.with_type(_USUAL.get(own.type, own.type)) for own in batch.schema
                )
                table = pa.Table.from_batches([batch])
                yield table if usual == table.schema else table.cast(usual)

    def _open(self) -> pyarrow.parquet.ParquetFile:
        # By default pyarrow holds whole row groups, which may be the whole file.
        return pyarrow.parquet.ParquetFile(
            pa.OSFile(str(self.path)), pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
        )
