"""A model's training rows, read again for what its estimates alone cannot give."""

import math
from contextlib import ExitStack
from typing import Any

from fastlogit.errors import InputError
from fastlogit.model.record import Record
from fastlogit.solver.objective import NotFinite, Objective
from fastlogit.training.prepare import prepare
from fastlogit.training.training import Training

_SAME_LOSS = 1e-7  # relative


def training_again(model: Record, X: Any, y: Any, data: dict[str, Any], cleanup: ExitStack) -> Training:
    """With the model's terms and classes. Rows that do not give its log-likelihood are refused."""
    schema = model.spec.schema
    options: Any = {
        "features": schema.names,
        "categorical": list(schema.categories),
        "offset": model.offset_column,
        "na": schema.na,
        "pos_label": model.pos_label,
        "missing": "drop" if model.n_dropped else "error",
        **data,
        "ordinal": model.ordinal,
    }
    training = prepare(X, y, options, cleanup, like=model.spec, class_order=model.labels)
    loss = math.nan
    if training.classes == list(model.labels) and training.survey.width == schema.width:
        try:
            loss = Objective(training.source, training.family).start_at(model.centred_coef.ravel()).loss
        except NotFinite:
            raise training.not_finite_error() from None
    if not math.isclose(-loss, model.log_likelihood, rel_tol=_SAME_LOSS):
        raise InputError(
            "This is not the data that the model was fitted on. Pass the same X and y, and the same "
            "sample_weight= and offset=."
        )
    return training
