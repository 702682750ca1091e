"""One fit for each group of rows."""

from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, computed_together
from fastlogit.inputs.checks import check_aligned, check_lengths
from fastlogit.inputs.features import as_frame
from fastlogit.inputs.marks import as_marks
from fastlogit.inputs.options import names_in
from fastlogit.kernels.runtime import threads
from fastlogit.many import small
from fastlogit.many.fits import Fits
from fastlogit.many.general import ONE_CLASS, General
from fastlogit.many.keys import NO_GROUP, key_names, read_groups, rows_by_group
from fastlogit.many.options import open_whole, split
from fastlogit.many.plan import Plan
from fastlogit.many.results import Results
from fastlogit.many.rows import Rows, in_memory, kept_rows
from fastlogit.progress import progress_bar


def fit_by(X: Any, y: Any = None, by: Any = None, *, progress: bool = False, **options: Any) -> Fits:
    """One model for each group of rows, as `fit` would give for those rows alone. `options` are its own.

    `by` holds each row's group, or names one or more columns of X. A fit that fails has a status and NaN,
    and stops no other.
    """
    data, settings, alpha = split(options)
    X, y, by, *values = computed_together(X, y, by, *data.values())
    X, y, data = in_memory(X, y, dict(zip(data, values, strict=True)), progress, keys=key_names(by))
    frame = as_frame(X)
    names = key_names(by, frame.names if frame else ())
    check_aligned(y=y, by=by)
    labels, codes = read_groups(X, by, names, as_marks(data.get("na")))
    if (keyless := int(np.count_nonzero(codes == NO_GROUP))) and data.get("missing") != "drop":
        raise InputError(
            f"by has {keyless:,} missing values, the first in row {np.argmax(codes == NO_GROUP)}. "
            'Fill them, or pass missing="drop" to leave their rows out.'
        )
    if names:
        data["exclude"] = [*names_in(data.get("exclude")), *names]
    with (
        open_whole(X, y, data, settings, alpha) as fitter,
        progress_bar(progress, "Fitting", "fits", len(labels)) as advance,
    ):
        training, results = fitter.training, Results(len(labels), advance)
        rows, survey = Rows.of(training), training.survey
        check_lengths(X=range(survey.rows + survey.dropped), by=codes)
        if (kept := kept_rows(X, y, data, training)) is not None:
            lost, codes = np.delete(codes, kept), codes[kept]
            results.dropped[:] = np.bincount(lost[lost != NO_GROUP], minlength=len(labels))
        if rows.weight is not None:
            codes[rows.weight == 0] = NO_GROUP
        order, edges = rows_by_group(codes, len(labels))
        results.settle(np.flatnonzero(np.diff(edges) == 0), ONE_CLASS)
        if plan := Plan.of(fitter, alpha, data | settings, len(labels)):
            _fit_small_groups(plan, rows, order, edges, results)
        general = General(training, data, settings, alpha)
        results.attempt_the_rest(
            np.arange(len(labels)),
            lambda g: general.fit(rows.take(order[edges[g] : edges[g + 1]]), int(results.dropped[g])),
        )
    dropped, terms = int(results.dropped.sum()) + keyless, training.spec.fitted_labels
    return results.fits("group", labels, terms, dropped, classes=training.classes, by=tuple(names))


def _fit_small_groups(plan: Plan, rows: Rows, order: Array, edges: Array, results: Results) -> None:
    sizes = np.diff(edges)

    def fit_run(places: Array) -> None:
        first, last = places[0], places[-1]
        own = order[edges[first] : edges[last + 1]]
        if len(places) <= last - first:  # large or empty groups lie between
            own = own[np.repeat(chosen[first : last + 1], sizes[first : last + 1])]
        results.settle(places, *small.fit_small(plan, rows.take(own), sizes[places], places))

    chosen = (sizes > 0) & small.is_small(plan, sizes)
    threads.run(fit_run, small.runs(plan, np.flatnonzero(chosen), sizes[chosen]))
