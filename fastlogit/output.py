"""Writing results: as files that appear whole or not at all, and as values that JSON can hold."""

import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

# These stand for a file that is already open, perhaps a log that the shell appends to.
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")


def replacing(path: str | os.PathLike[str]) -> AbstractContextManager[Path]:
    """Yield a temporary path, whose content becomes that of `path` if the block succeeds.

    A plain file is replaced. A pipe or a device is written into, and stays what it is.
    """
    if (os.path.exists(path) and not os.path.isfile(path)) or _DESCRIPTOR.fullmatch(os.path.abspath(path)):
        return _written_into(path)
    return _replaced(path)


@contextmanager
def _written_into(path: str | os.PathLike[str]) -> Iterator[Path]:
    from tempfile import TemporaryDirectory

    # Opened first, so that a reader at the other end is released even if the block fails.
    with open(path, "ab") as stream, TemporaryDirectory() as folder:
        draft = Path(folder, "draft")
        draft.touch()
        yield draft
        with draft.open("rb") as content:
            shutil.copyfileobj(content, stream)


@contextmanager
def _replaced(path: str | os.PathLike[str]) -> Iterator[Path]:
    target = Path(path).resolve()
    draft = target.with_name(f".fastlogit-{os.urandom(8).hex()}.part")  # short, whatever the target's name
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def for_json(value: Any) -> Any:
    """Results as plain values. JSON has no NaN or infinity, so they become None."""
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: for_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
