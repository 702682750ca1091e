"""Reading all the parts of a fit's data, and settling what no part can tell alone."""

from contextlib import ExitStack
from functools import partial

import numpy as np

from fastlogit.errors import listing, warn
from fastlogit.inputs.arrays import comes_from, computed_together
from fastlogit.rows.parts import InMemory, Part, Parts
from fastlogit.training.batch import Reading, read_batch, without_columns
from fastlogit.training.findings import Findings, columns_error
from fastlogit.training.survey import Survey, survey_batch


def read_parts(raw: Part, reading: Reading, cleanup: ExitStack, progress: bool) -> tuple[Parts, Survey]:
    """The batches and their survey, which may be faulty."""
    parts, reading = _open(raw, reading, progress)

    def read(reading: Reading) -> tuple[Parts, Survey]:
        return _surveyed(parts.keep(partial(read_batch, reading), cleanup))

    batches, survey = read(reading)
    if survey.notes.parsed and not batches.held:
        # A part without a mark has taken the same numbers for levels.
        numbers = {*reading.rules.numbers, *survey.notes.parsed}
        reading = reading._replace(rules=reading.rules._replace(numbers=numbers))
        batches, survey = read(reading)
    if survey.dropped and not survey.rows and not survey.faulty:
        raise columns_error(read(reading._replace(drop_missing=False))[0], Findings(), can_drop=False)
    if unmeant := survey.notes.row_numbers():
        warn(f"Left out {listing(unmeant)}, as row numbers or identifiers. To use one, list it in features=.")
        return _surveyed(batches.keep(partial(without_columns, unmeant), cleanup))
    return batches, survey


def _open(raw: Part, reading: Reading, progress: bool) -> tuple[Parts, Reading]:
    if type(raw.X) is not np.ndarray:
        from fastlogit.rows.streams import is_files, open_stream

        if (files := is_files(raw.X)) or callable(raw.X) or comes_from(raw.X, "dask"):
            categorical, na = list(reading.rules.categorical), reading.rules.na
            na = ("",) if na == () else na  # to the file reader, this says that words such as NA are real
            features, exclude, keys = reading.with_keys()
            parts = open_stream(raw, features, categorical, progress, exclude=exclude, na=na, keys=keys)
            # The reader of files leaves out the excluded columns.
            return parts, reading._replace(
                exclude=[n for n in reading.exclude if n in keys]
            ) if files else reading
    return InMemory(Part(*computed_together(*raw))), reading


def _surveyed(batches: Parts) -> tuple[Parts, Survey]:
    return batches, batches.total(survey_batch, Survey.merge)
