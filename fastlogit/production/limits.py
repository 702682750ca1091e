"""Which models have log-odds that are a sum over their columns."""

from fastlogit.errors import InputError
from fastlogit.model.record import Record


def check_log_odds(model: Record, what: str) -> None:
    model.refuse_strata(what)
    if len(model.labels) > 2:
        raise InputError(
            f"{what} needs two classes, and this model has {len(model.labels)}. "
            "Fit one class against the rest."
        )


def check_exportable(model: Record, what: str) -> None:
    pass
