"""Which models score a row from its own columns, as a sum over their terms."""

from fastlogit.errors import InputError
from fastlogit.model.record import Record


def check_exportable(model: Record, what: str) -> None:
    model.refuse_strata(what)
    model.refuse_absorbed(what)


def check_log_odds(model: Record, what: str) -> None:
    check_exportable(model, what)
    if len(model.labels) > 2:
        raise InputError(
            f"{what} needs two classes, and this model has {len(model.labels)}. "
            "Fit one class against the rest."
        )
