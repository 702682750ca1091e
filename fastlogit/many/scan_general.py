"""One column of a scan by the general solver."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.kernels.many.scan import EVENTS, WEIGHTS
from fastlogit.many.general import (
    COLLINEAR,
    NOT_CONVERGED,
    OK,
    ONE_CLASS,
    SEPARATED,
    attempt_fit,
    weight_option,
)
from fastlogit.many.rows import Rows
from fastlogit.many.scan_columns import infinite_error
from fastlogit.many.scan_null import NullFit, design_columns
from fastlogit.many.scan_results import FIRTH, Findings
from fastlogit.model.fitted import Model

_SCANNED = "scanned"


@dataclass(frozen=True)
class GeneralScan:
    null: NullFit
    settings: dict[str, Any]
    class_weight: Any  # as the user gave it
    classical: bool

    @cached_property
    def _covariates(self) -> Array:
        terms = self.null.terms
        return design_columns(self.null.training, terms[terms > 0])

    def settle(self, column: Array, number: int, found: Findings) -> None:
        null = self.null
        column, events, weights = (v[null.kept] for v in (column, null.by_row[EVENTS], null.by_row[WEIGHTS]))
        used = ~np.isnan(column) & (weights > 0)
        found.rows[number] = np.count_nonzero(used)
        if np.isinf(column[used]).any():
            raise infinite_error(found.names[number])
        if not ((events[used] > 0).any() and (events[used] < 1).any()):
            found.status[number] = ONE_CLASS
            return
        X = {f"x{j}": values[used] for j, values in enumerate(self._covariates)}
        data = self._data(used)
        status, model = self._fit(X | {_SCANNED: column[used]}, events[used], data)
        found.status[number] = COLLINEAR if model is not None and _SCANNED in model.aliased else status
        if model is None or _SCANNED in model.aliased:
            return
        row = model.coefficients()
        found.coef[number], found.se[number], found.sandwich_p[number] = (
            row[name][-1] for name in ("coef", "se", "p_value")
        )
        found.loss[number] = -model.log_likelihood
        if self.classical and found.rows[number] < null.used_rows:
            without = self._fit(X, events[used], data)[1] if X else None
            found.null_loss[number] = -(without.log_likelihood if without else model.null_log_likelihood)
            if X and without is None:
                found.status[number] = NOT_CONVERGED

    def _data(self, used: Array) -> Any:
        training = self.null.training
        rows, by_class = Rows.of(training), training.class_weights
        given = {"sample_weight": rows.weight, "offset": rows.offset, "cluster": rows.cluster}
        class_weight = self.class_weight
        if by_class is not None and not isinstance(class_weight, str):
            class_weight = dict(enumerate(by_class.tolist()))
        return {role: values[used] for role, values in given.items() if values is not None} | {
            "fit_intercept": self.null.intercept,
            "weight_kind": weight_option(training.weight_kind),
            "class_weight": class_weight,
        }

    def _fit(self, X: Any, y: Array, data: Any) -> tuple[int, Model | None]:
        """By Firth's method if that was asked for, or if the rows are separated."""
        for firth in (True,) if self.null.firth else (False, True):
            status, model, _ = attempt_fit(X, y, data, self.settings | {"firth": firth})
            if status != SEPARATED:
                break
        return FIRTH if firth and status == OK else status, model
