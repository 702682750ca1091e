"""Opening a saved model, or saved fits."""

import os
from typing import Any

from fastlogit.model.fitted import Model
from fastlogit.model.storage import FITS_FORMAT, read_document


def load(path: str | os.PathLike[str]) -> Any:
    """Read the `Model` or the `Fits` that `save` wrote. No code from the file is run."""
    kind, fields = read_document(path, {FITS_FORMAT: _fields_of_fits})
    if kind != FITS_FORMAT:
        return Model(**fields)
    from fastlogit.many import Fits  # only now: a server that scores one model should start quickly

    return Fits(**fields)


def _fields_of_fits(body: Any) -> dict[str, Any]:
    from fastlogit.many.storage import fields_of

    return fields_of(body)


def load_model(path: str | os.PathLike[str]) -> Model:
    """For callers that cannot use many fits."""
    return Model(**read_document(path, {})[1])
