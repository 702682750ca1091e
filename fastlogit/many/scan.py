"""`scan`: a fit for each column in turn, beside the same covariates."""

from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing, warn
from fastlogit.fitting.fitter import Fitter, open_fitter
from fastlogit.inputs.checks import check_aligned
from fastlogit.inputs.features import as_frame
from fastlogit.inputs.marks import as_marks
from fastlogit.inputs.options import choice, names_in
from fastlogit.kernels.runtime import threads
from fastlogit.many import scan_quick
from fastlogit.many.general import UNDECIDED
from fastlogit.many.options import plain_options
from fastlogit.many.rows import in_memory, kept_rows
from fastlogit.many.scan_columns import Columns
from fastlogit.many.scan_general import GeneralScan
from fastlogit.many.scan_null import NullFit
from fastlogit.many.scan_results import Findings
from fastlogit.progress import progress_bar
from fastlogit.rows.parts import ROLES
from fastlogit.rows.streams import is_files
from fastlogit.table import Table
from fastlogit.training.recipe import formula_in


def scan(
    G: Any, y: Any, covariates: Any = None, test: str = "wald", *, progress: bool = False, **options: Any
) -> Table:
    """Test each column of G in turn, beside the covariates.

    Args:
        G: An array, a memory map, a sparse matrix, a frame or files. A missing value drops its row from
            that column's fit alone.
        y: Two labels or proportions, the name of their column, or a formula for the covariates.
        covariates: An array or a frame, or a list of names of columns of G.
        test: "wald", "lr" for the likelihood ratio, or "score", which fits only the notable columns.
        progress: Show a progress bar.
        **options: Those of `fit`, without penalties and bounds. `features` and `exclude` choose among the
            columns of G; options about terms apply to the covariates.

    Returns:
        A row for each column: column, coef, se, z, p_value, n, status and p_adjusted (Benjamini-Hochberg).
    """
    choice(test, "test", ("wald", "lr", "score"))
    data, settings = plain_options("scan", options, "cluster", "class_weight", "firth")
    columns, X, y, data = _read(G, y, covariates, data, progress)
    with open_fitter(X, y, data, **settings) as fitter:
        classical = _has_classical_errors(fitter, test)
        survey = fitter.training.survey
        if (rows := survey.rows + survey.dropped) != columns.rows:
            raise InputError(f"G has {columns.rows:,} rows, but y has {rows:,}. They must match.")
        null = NullFit.of(fitter, kept_rows(X, y, data, fitter.training))
        if survey.dropped:
            warn(f"Dropped {survey.dropped:,} of {rows:,} rows for missing values.")
    found = Findings(columns.names, null.used_rows, null.loss)
    general = GeneralScan(null, settings, data.get("class_weight"), classical)
    spans = threads.spans(len(columns.names), columns.part_width)
    with (
        progress_bar(progress, "Scanning", "columns", len(columns.names)) as advance,
        np.errstate(all="ignore"),
    ):

        def quickly(span: slice) -> None:
            scan_quick.settle(null, columns.part(span), span, test, found)
            advance(int(np.count_nonzero(found.status[span] != UNDECIDED)))

        if classical:
            threads.run(quickly, spans)
        for number in np.flatnonzero(found.status == UNDECIDED).tolist():
            general.settle(columns.part(slice(number, number + 1))[0], number, found)
            advance(1)
        return found.table(test, classical)


def _has_classical_errors(fitter: Fitter, test: str) -> bool:
    """Refuses the fits that have no such test."""
    if fitter.training.positive is None:
        raise InputError(
            f"scan needs two classes, but y has {listing(fitter.training.classes)}. Pass y == one of them."
        )
    errors = fitter.errors(0.0)
    if errors.name is None:
        raise InputError(f"scan needs standard errors, and there are none: {errors.why_none}.")
    training = fitter.training
    plain = errors.name == "classical" and training.counts and training.class_weights is None
    if test != "wald" and (fitter.firth or not plain):
        raise InputError(
            f"test={test!r} needs a plain likelihood, which firth, clusters, robust errors, sampling weights "
            "and class weights rule out. Use test='wald'."
        )
    return plain


def _read(G: Any, y: Any, covariates: Any, data: Any, progress: bool) -> tuple[Columns, Any, Any, Any]:
    """The columns to scan, then X, y and the data options of the covariates' fit."""
    chosen, left_out = (_names(data.pop(option, None), G) for option in ("features", "exclude"))
    named = isinstance(covariates, str) or (
        isinstance(covariates, list | tuple) and all(isinstance(name, str) for name in covariates)
    )
    own = names_in(covariates) if named else []
    X = None if named else covariates
    if X is None and (formula := formula_in(y, G)):
        own = [name for factor in formula.factors for name in factor.expression.inputs] + own
    if is_files(G):
        wanted = {"features": chosen and list(dict.fromkeys([*chosen, *own])), "exclude": left_out}
        target = getattr(formula_in(y, G), "target", y)
        G, _, read = in_memory(G, target, data | wanted, progress)
        left_out, data = read["exclude"], data | {"na": read["na"]}
    frame, roles = as_frame(G), {"y": y} | {role: data[role] for role in ROLES[1:] if role in data}
    check_aligned(G=G, covariates=X, **roles)
    if X is None and frame is not None:
        if formula := formula_in(y, G):
            if formula.has_dot or named:
                raise InputError("A formula for scan names each covariate itself, with no . or covariates=.")
            roles["y"] = formula.target
        own = list(dict.fromkeys(own))
        taken = [name for name in roles.values() if isinstance(name, str)]
        X = {name: frame[name] for name in [*own, *taken]} or np.zeros((frame.rows, 0))
        data |= {"features": own} if own else {}
        left_out = [*(left_out or ()), *own, *taken]
    elif own:
        raise InputError("covariates names columns, but G has no column names. Pass their values instead.")
    elif frame is not None:
        # A name may be of a column of either frame.
        beside = getattr(as_frame(X), "names", ())
        inside = {role: v for role, v in roles.items() if isinstance(v, str) and v in frame.names}
        roles |= {role: frame[name] for role, name in inside.items() if name not in beside}
        y, data, left_out = roles.pop("y"), data | roles, [*(left_out or ()), *inside.values()]
    columns = Columns(frame or G, chosen, left_out or [], as_marks(data.get("na")))
    return columns, *in_memory(np.zeros((columns.rows, 0)) if X is None else X, y, data, progress)


def _names(option: Any, G: Any) -> list[str] | None:
    """A matrix's columns may be given by number."""
    if option is None:
        return None
    by_number = not hasattr(G, "columns") and not isinstance(G, dict)
    return [f"x{name}" if by_number and not isinstance(name, str) else str(name) for name in names_in(option)]
