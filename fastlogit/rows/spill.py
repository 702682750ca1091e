"""Parts kept on disk, so that memory does not grow with the rows."""

import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import chain, starmap
from typing import Any

from fastlogit.rows.parts import Parts, Result

_ALIGNMENT = 64
_MAPPED_BYTES, _MAPPED_PARTS = 200e6, 32  # each part holds a file descriptor


class Spilled(Parts):
    """The file has no name, so the system frees it however the process ends.

    Arrays are written as they lie in memory, and mapped back one part at a time without a copy. The first
    few stay mapped, since to map a part anew takes as long as a pass over it.
    """

    def __init__(self, parts: Iterable[Any], cleanup: ExitStack) -> None:
        self._file = cleanup.enter_context(tempfile.TemporaryFile(prefix="fastlogit-", buffering=0))  # noqa: SIM115
        self._extents = [self._write(part) for part in parts]
        self._mapped = [
            self._read(start, pieces)
            for start, pieces in self._extents[:_MAPPED_PARTS]
            if start + pieces[-1].stop <= _MAPPED_BYTES
        ]
        cleanup.callback(self._mapped.clear)

    def gather(self, function: Callable[[Any], Result]) -> Iterable[Result]:
        others = starmap(self._read, self._extents[len(self._mapped) :])
        return (function(part) for part in chain(self._mapped, others))

    def keep(self, function: Callable[[Any], Any], cleanup: ExitStack) -> Parts:
        return Spilled(self.gather(function), cleanup)

    def _write(self, part: Any) -> tuple[int, list[slice]]:
        """Where the part starts, and where its arrays and (last) its pickle lie from there."""
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(part, protocol=5, buffer_callback=buffers.append)
        start, pieces = self._align(mmap.ALLOCATIONGRANULARITY), []
        for data in [*(buffer.raw() for buffer in buffers), memoryview(outline)]:
            at = self._align(_ALIGNMENT) - start
            pieces.append(slice(at, at + len(data)))
            try:
                while data:
                    data = data[self._file.write(data) :]
            except OSError as error:
                raise OSError(
                    error.errno,
                    f"{error.strerror} while keeping the rows between passes. Set TMPDIR to a roomier folder",
                    tempfile.gettempdir(),
                ) from None
        return start, pieces

    def _align(self, multiple: int) -> int:
        return self._file.seek(-self._file.tell() % multiple, 1)

    def _read(self, start: int, pieces: list[slice]) -> Any:
        mapped = memoryview(mmap.mmap(self._file.fileno(), pieces[-1].stop, offset=start))
        return pickle.loads(mapped[pieces[-1]], buffers=[mapped[piece] for piece in pieces[:-1]])
