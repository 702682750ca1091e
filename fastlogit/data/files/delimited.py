"""One CSV file, cut into chunks that pyarrow parses on all cores."""

import csv
import lzma
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastlogit.data.files.cells import missing_texts, tidy
from fastlogit.data.files.source import Files
from fastlogit.errors import InputError
from fastlogit.kernels.threads import get_threads

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
HEAD_BYTES = 1 << 20  # the first chunk, which shows the header and the types
CHUNK_BYTES = 1 << 24
_HEADER_SEARCH_LINES = 50
_SNIFFED_LINES = 20
_SNIFFED_CHARACTERS = 1 << 13  # the sniffer's time is quadratic


class CsvFile:
    """The header is the first row that names most of the `wanted` columns; above it is a title."""

    typed = False
    index_columns = ("",)

    def __init__(self, path: Path, files: Files, wanted: Collection[str]) -> None:
        self.path, self._files = path, files
        with self._open() as stream:
            head = stream.read(HEAD_BYTES)
        lines = head.splitlines(keepends=True)
        if len(head) == HEAD_BYTES:
            lines.pop()
        lines = lines[: (files.skip_rows or 0) + _HEADER_SEARCH_LINES + _SNIFFED_LINES]
        self._check_encoding(b"".join(lines), 1)
        texts = [line.decode("utf-8-sig") for line in lines]
        folded, most = {tidy(name).casefold() for name in wanted}, -1
        for separator, names, end in _possible_headers(texts, files):
            if (named := len(folded & {name.casefold() for name in names})) > most:
                self.separator, self.names, header_end, most = separator, names, end, named
            if most == len(folded):
                break
        if most < 0:
            raise InputError(f"{path} has no header row. Its first row must name the columns.")
        self._start = sum(map(len, lines[:header_end]))
        self.decimal = files.decimal or ("." if self.separator == "," else None)
        # This line has too many cells, so the parser hands it back: alone if the chunk ended between
        # two rows, and with the unfinished row in front if it ended inside quotes.
        self._probe = f'{os.urandom(8).hex()}"{self.separator * len(self.names)}'

    def tables(self, columns: list[str], numbers: Collection[str]) -> Iterator[pa.Table]:
        """The columns as text. Those in `numbers`, which may grow, come as floats where they parse."""
        row, size, rest = 1, HEAD_BYTES, b""
        with self._open() as stream:
            stream.read(self._start)
            while True:
                chunk = _read_after(rest, stream, size)
                last = len(chunk) < len(rest) + size
                if last and chunk[-1:] not in b"\r\n":
                    chunk += b"\n"
                end = len(chunk) if last else chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
                rest = bytes(chunk[end:])
                del chunk[end:]
                table, unfinished = self._parse(chunk, columns, numbers, row)
                row += len(table)
                if unfinished and (last or len(unfinished) > CHUNK_BYTES):
                    raise InputError(
                        f"{self.path}, row {row}: a quote opens and is never closed, in "
                        f"{_excerpt(unfinished.decode())}. Close or remove it."
                    )
                yield table
                if last:
                    return
                size, rest = CHUNK_BYTES, unfinished + rest

    def _open(self) -> Any:
        if self.path.suffix.lower() == ".xz":
            stream = pa.PythonFile(lzma.open(self.path))  # noqa: SIM115
        else:
            stream = pa.input_stream(self.path, COMPRESSIONS.get(self.path.suffix.lower()))
        return pa.transcoding_input_stream(stream, self._files.encoding, "utf-8")

    def _check_encoding(self, data: bytes | bytearray, row: int) -> None:
        try:
            data.isascii() or data.decode()
        except UnicodeDecodeError as error:
            row += data.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.path} is not UTF-8 text: see near row {row}. If it is a CSV file, name its encoding "
                "with encoding= (such as cp1252 or utf-16); otherwise save it as CSV or Parquet."
            ) from None

    def _parse(
        self, chunk: bytearray, columns: list[str], numbers: Collection[str], row: int
    ) -> tuple[pa.Table, bytes]:
        """The whole rows of a chunk, and the text of a last row that goes on in the next chunk."""
        self._check_encoding(chunk, row)
        quoted, length = b'"' in chunk, len(chunk)
        chunk += f"{self._probe}\n".encode()
        keys = [str(self.names.index(name)) for name in columns]
        types = {
            key: pa.float64() if name in numbers else pa.string()
            for key, name in zip(keys, columns, strict=True)
        }
        try:
            table, unfinished = self._read(chunk, types, quoted)
            maybe_blank = all(_has_gaps(column) for column in table.columns)
        except pa.ArrowInvalid:
            maybe_blank = True
        if maybe_blank:
            table, unfinished = self._read_slowly(chunk, row)
        if quoted and chunk.count(b"\n" if b"\n" in chunk[:length] else b"\r", 0, length) > len(table):
            self._check_quotes(chunk[: length - len(unfinished)], row)
        return table.select(keys).rename_columns(columns).combine_chunks(), unfinished

    def _read(
        self, chunk: bytearray, types: dict[str, Any], quoted: bool, skipped: list[Any] | None = None
    ) -> tuple[pa.Table, bytes]:
        """Given `skipped`, it reads in one piece, so that the irregular rows it lists have numbers."""
        unfinished = []

        def irregular(row: Any) -> str:
            if skipped is not None:
                skipped.append(row)
            if row.text.endswith(self._probe):
                unfinished.append(row.text.removesuffix(self._probe).encode())
            elif row.text.replace(self.separator, "").strip():
                return "error"
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                column_names=[str(place) for place in range(len(self.names))],
                use_threads=skipped is None and get_threads() > 1,
                block_size=max(1 << 20, len(self.names) << 12) if skipped is None else len(chunk) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=quoted,
                ignore_empty_lines=len(self.names) > 1,  # with one column, that is a missing value
                invalid_row_handler=irregular,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types),
                null_values=missing_texts(self._files.na, numbers=True),
                decimal_point=self.decimal or ".",
            ),
        )
        return table, unfinished[0]

    def _read_slowly(self, chunk: bytearray, row: int) -> tuple[pa.Table, bytes]:
        """All the columns as text, without the rows in which every one is blank."""
        skipped: list[Any] = []
        try:
            table, unfinished = self._read(
                chunk, {str(place): pa.string() for place in range(len(self.names))}, True, skipped
            )
        except pa.ArrowInvalid:
            if not skipped:
                raise
            bad = skipped[-1]
            raise InputError(
                f"{self.path}, row {row + bad.number - len(skipped)}: the header has {bad.expected_columns} "
                f"cells, but this row has {bad.actual_columns}: {_excerpt(bad.text)}. Mend or remove it, and "
                f"quote any text that holds {self.separator!r}. If the header is not "
                f"{_excerpt(self.separator.join(self.names))}, set separator= or skip_rows=."
            ) from None
        if len(self.names) > 1:
            filled = _filled(table.column(0))
            for column in table.columns[1:]:
                if pc.all(filled).as_py():
                    break
                filled = pc.or_(filled, _filled(column))
            table = table.filter(filled)
        return table, unfinished

    def _check_quotes(self, data: bytearray, row: int) -> None:
        """pyarrow lets a stray quote run on to the next one, swallowing the rows between them."""
        lines = [line.decode() for line in data.splitlines(keepends=True)]
        records = csv.reader(lines, delimiter=self.separator, strict=True)
        while (start := records.line_num) < len(lines):
            try:
                row += bool(next(records))
            except csv.Error as error:
                if records.line_num > start + 1 and "field limit" not in str(error):
                    raise InputError(
                        f"{self.path}, row {row}: a quote opens and is not closed at the end of a cell, in "
                        f"{_excerpt(lines[start])}. Close or remove it."
                    ) from None


def _read_after(start: bytes, stream: Any, size: int) -> bytearray:
    """`start`, and the next `size` bytes or as many as are left."""
    chunk, filled = bytearray(len(start) + size), len(start)
    chunk[:filled] = start
    while filled < len(chunk) and (count := stream.readinto(memoryview(chunk)[filled:])):
        filled += count
    del chunk[filled:]
    return chunk


def _possible_headers(lines: list[str], files: Files) -> Iterator[tuple[str, list[str], int]]:
    """A separator, the cells it gives, and the line after them."""
    for start in range(_HEADER_SEARCH_LINES) if files.skip_rows is None else [files.skip_rows]:
        if start < len(lines) and lines[start].strip():
            for separator in [files.separator] if files.separator else _sniff(lines[start:]):
                yield separator, *_first_record(lines, start, separator)


def _sniff(lines: list[str]) -> list[str]:
    """Likely separators, if the first line is the header. Ragged rows mislead, so it is also tried alone."""
    separators = []
    for sample in ("".join(lines[:_SNIFFED_LINES]), lines[0]):
        with suppress(csv.Error):
            separator = csv.Sniffer().sniff(sample[:_SNIFFED_CHARACTERS], ",;\t|").delimiter
            separators += [separator] if separator in lines[0] else []
    return separators or [","]


def _first_record(lines: list[str], start: int, separator: str) -> tuple[list[str], int]:
    """The cells of the row that begins at line `start`, and the line after it."""
    records = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        return [tidy(cell) for cell in next(records)], start + records.line_num
    return [], start


def _filled(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_length(pc.utf8_trim_whitespace(text)).cast(pa.bool_())


def _has_gaps(column: pa.ChunkedArray) -> bool:
    return column.null_count > 0 if column.type != pa.string() else pc.all(_filled(column)).as_py() is False


def _excerpt(text: str) -> str:
    return repr(text.strip() if len(text) <= 80 else text[:80] + "...")
