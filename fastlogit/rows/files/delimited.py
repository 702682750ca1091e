"""One CSV file, cut into chunks that pyarrow parses on all cores."""

import csv
import lzma
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastlogit.errors import InputError
from fastlogit.kernels.runtime.threads import get_threads
from fastlogit.rows.files.cells import NA_WORDS
from fastlogit.rows.files.header import SEARCHED_LINES, check_format, find_header
from fastlogit.rows.files.source import Files

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
HEAD_BYTES = 1 << 20  # the first chunk, which shows the header and the types
CHUNK_BYTES = 1 << 24
_MOST_FOOTER_LINES = 5
# The parser takes a fifth longer if a mark starts as numbers do, like -1.#IND. Those are read as text.
_COMMON_MARKS = [word for word in NA_WORDS if not word.startswith(("-", "1"))]
_PADDING = re.compile(rb'("[^"]*")|^ +| +(?=[ \r\n])', re.MULTILINE)
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


class CsvFile:
    """pyarrow's streaming reader parses on one core only, so the file is cut for its parallel one."""

    typed = False
    index_columns = ("",)
    ended = False  # whether the last table has been given

    def __init__(self, path: Path, files: Files, wanted: Collection[str]) -> None:
        self.path, self._files = path, files
        with self._open() as stream:
            head = stream.read(HEAD_BYTES)
        check_format(path, head)
        lines = head.splitlines(keepends=True)[: -1 if len(head) == HEAD_BYTES else None]
        lines = lines[: (files.skip_rows or 0) + SEARCHED_LINES]
        self._check_encoding(b"".join(lines), 1)
        texts = [line.decode("utf-8-sig") for line in lines]
        self.separator, self.names, header_end = find_header(path, texts, files, wanted)
        self._keys = {name: str(place) for place, name in enumerate(self.names)}  # what the parser calls them
        self._start = sum(map(len, lines[:header_end]))
        # This line has too many cells, so the parser hands it back: alone if the chunk ended between
        # two rows, and with the unfinished row in front if it ended inside quotes.
        self._probe = f'{os.urandom(8).hex()}"{self.separator * len(self.names)}'

    def tables(self, columns: list[str], numbers: Mapping[str, str | None]) -> Iterator[pa.Table]:
        """The columns as text, but as floats if they parse and have their decimal mark in `numbers`."""
        row, size, rest = 1, HEAD_BYTES, b""
        with self._open() as stream:
            stream.read(self._start)
            while not self.ended:
                chunk = _read_after(rest, stream, size)
                self.ended = len(chunk) < len(rest) + size
                if self.ended and chunk[-1:] not in b"\r\n":
                    chunk += b"\n"
                end = len(chunk) if self.ended else chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
                for _ in range(self._files.skip_footer or 0):
                    end = self._last_line(chunk, end)
                rest = bytes(chunk[end:])
                del chunk[end:]
                if self.separator == " " and self._files.separator is None:
                    chunk = bytearray(_PADDING.sub(rb"\1", chunk))
                totals = self.ended and self._files.skip_footer is None and self._totals(chunk)
                table, unfinished = self._parse(chunk, columns, numbers, row)
                row += len(table)
                if totals:
                    raise InputError(
                        f"{self.path}, row {row - 1}: {_excerpt(totals)} looks like a row of totals. "
                        "Leave it out with skip_footer=1, or keep it with skip_footer=0."
                    )
                if unfinished and (self.ended or len(unfinished) > CHUNK_BYTES):
                    raise _open_quote(self.path, row, "is never closed", unfinished.decode())
                yield table
                size, rest = CHUNK_BYTES, unfinished + rest

    def _last_line(self, chunk: bytearray, end: int) -> int:
        """Where the last line before `end` starts, of those that are not blank."""
        while end and chr(chunk[end - 1]) in f"\r\n {self.separator}":
            end -= 1
        newline = chunk.rfind(b"\n", 0, end)
        return max(newline, chunk.rfind(b"\r", newline + 1, end)) + 1

    def _totals(self, chunk: bytearray) -> str | None:
        """The last line, if it alone has a cell such as Total."""
        start = self._last_line(chunk, len(chunk))
        line = chunk[start:].decode(errors="replace")
        words = filter(_TOTAL.fullmatch, (cell.strip('" \r\n') for cell in line.split(self.separator)))
        return line if start and any(chunk.find(word.encode(), 0, start) < 0 for word in words) else None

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
        self, chunk: bytearray, columns: list[str], numbers: Mapping[str, str | None], row: int
    ) -> tuple[pa.Table, bytes]:
        """The whole rows of a chunk, and the text of a last row that goes on in the next chunk."""
        self._check_encoding(chunk, row)
        quoted, length = b'"' in chunk, len(chunk)
        chunk += f"{self._probe}\n".encode()
        keys = [self._keys[name] for name in columns]
        # Until a mark is known only whole numbers are parsed, as 1.234 may be over a thousand.
        decimal = next(filter(None, numbers.values()), None)
        parsed = {
            name: pa.float64() if mark else pa.int64()
            for name, mark in numbers.items()
            if mark in (decimal, None)
        }
        types = {key: parsed.get(name, pa.string()) for key, name in zip(keys, columns, strict=True)}
        try:
            table, unfinished = self._read(chunk, types, quoted, decimal)
            maybe_blank = all(_has_gaps(column) for column in table.columns)
        except pa.ArrowInvalid:
            maybe_blank = True
        if maybe_blank:
            table, unfinished = self._read_slowly(chunk, row)
        if quoted and chunk.count(b"\n" if b"\n" in chunk[:length] else b"\r", 0, length) > len(table):
            self._check_quotes(chunk[: length - len(unfinished)], row)
        floats = [pa.float64() if kind == pa.int64() else kind for kind in table.select(keys).schema.types]
        table = table.select(keys).rename_columns(columns).combine_chunks()
        return table.cast(pa.schema(zip(columns, floats, strict=True)), safe=False), unfinished

    def _read(
        self,
        chunk: bytearray,
        types: dict[str, Any],
        quoted: bool,
        decimal: str | None,
        skipped: list[Any] | None = None,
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
                null_values=[*_COMMON_MARKS, *(self._files.na or ())],
                decimal_point=decimal or ".",
            ),
        )
        return table, unfinished[0]

    def _read_slowly(self, chunk: bytearray, row: int) -> tuple[pa.Table, bytes]:
        """All the columns as text, without the rows in which every one is blank."""
        skipped: list[Any] = []
        texts = {str(place): pa.string() for place in range(len(self.names))}
        try:
            table, unfinished = self._read(chunk, texts, True, None, skipped)
        except pa.ArrowInvalid:
            if not skipped:
                raise
            bad = skipped[-1]
            below = chunk[chunk.rfind(bad.text.encode()) :].splitlines()[:-1]  # the last is the probe
            lines = sum(bool(line.strip(f" {self.separator}".encode())) for line in below)
            raise InputError(
                f"{self.path}, row {row + bad.number - len(skipped)}: the header has {bad.expected_columns} "
                f"cells, but this row has {bad.actual_columns}: {_excerpt(bad.text)}. Mend or remove it, and "
                f"quote any text that holds {self.separator!r}. If the header is not "
                f"{_excerpt(self.separator.join(self.names))}, set separator= or skip_rows=."
                + footer_advice(self._files, lines, self.ended)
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
                    raise _open_quote(
                        self.path, row, "is not closed at the end of a cell", lines[start]
                    ) from None


def footer_advice(files: Files, lines: int, ended: bool) -> str:
    """For a fault that many `lines` from the end of a table."""
    advice = f" If a footer starts here, skip it with skip_footer={lines + (files.skip_footer or 0)}."
    return advice if ended and lines <= _MOST_FOOTER_LINES else ""


def _open_quote(path: Path, row: int, fault: str, text: str) -> InputError:
    return InputError(
        f"{path}, row {row}: a quote opens and {fault}, in {_excerpt(text)}. Close or remove it."
    )


def _read_after(start: bytes, stream: Any, size: int) -> bytearray:
    """`start`, and the next `size` bytes or as many as are left."""
    chunk, filled = bytearray(len(start) + size), len(start)
    chunk[:filled] = start
    while filled < len(chunk) and (count := stream.readinto(memoryview(chunk)[filled:])):
        filled += count
    del chunk[filled:]
    return chunk


def _filled(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.binary_length(pc.utf8_trim_whitespace(text)).cast(pa.bool_())


def _has_gaps(column: pa.ChunkedArray) -> bool:
    return column.null_count > 0 if column.type != pa.string() else pc.all(_filled(column)).as_py() is False


def _excerpt(text: str) -> str:
    return repr(text.strip() if len(text) <= 80 else text[:80] + "...")
