"""Fits whose rows come in groups: with absorbed effects, or errors that are clustered two ways."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.fitting.absorbed import absorbed_model, check_options
from fastlogit.fitting.fitter import Fitter, open_fitter
from fastlogit.fitting.restart import solve_from
from fastlogit.inference.two_way import two_way_error_fields
from fastlogit.inputs.arrays import comes_from
from fastlogit.inputs.checks import check_aligned
from fastlogit.inputs.keys import KeyColumns, lists_columns
from fastlogit.model.fitted import Model
from fastlogit.rows.streams import is_files
from fastlogit.training.grouping import Grouping, count_clusters, grouped
from fastlogit.training.prepare import DataOptions

_MOST_ABSORBED = 3


def fit_in_groups(
    X: Any, y: Any, data: DataOptions, alpha: float, start: Model | None, progress: bool, **options: Any
) -> Model:
    absorbed, cluster = _absorbed_names(data.get("absorb")), data.get("cluster")
    ways = list(cluster) if lists_columns(cluster) else [] if cluster is None else [cluster]  # type: ignore[arg-type]
    ways = [str(way) if isinstance(way, int | np.integer) else way for way in ways]
    named = list(dict.fromkeys(way for way in ways if isinstance(way, str)))
    values = [way for way in ways if not isinstance(way, str)]
    if len(ways := [*named, *values]) > 2:
        raise InputError(f"cluster takes one or two columns, not {len(ways)}.")
    if not absorbed and len(ways) < 2:
        plain = data | {"cluster": ways[0] if ways else None, "absorb": None}
        with open_fitter(X, y, plain, progress, penalised=alpha > 0, **options) as fitter:
            return fitter.model(alpha, solve_from(fitter, alpha, start))
    if options.pop("strata") is not None:
        raise InputError("strata= takes neither absorb= nor two clusters. Further categories can be terms.")
    if absorbed and data.get("ordinal"):
        raise InputError("absorb= needs two classes, and does not go with ordinal=True. Use categorical=.")
    if absorbed:
        check_options(options)
    # One column of values travels with the parts of X, as it does in any fit.
    given = {"the first cluster": values[0]} if len(values) == 2 else {}
    if given and (is_files(X) or callable(X) or comes_from(X, "dask")):
        raise InputError("Unless X is in memory, name the two cluster columns, as in cluster=['a', 'b'].")
    check_aligned(X=X, **given)
    keys = KeyColumns(absorbed, [name for name in named if name not in absorbed], given)
    names = [*keys.names, *["cluster"] * len(values)]
    clustered = [*map(names.index, named), *range(len(keys.names), len(names))]
    data = data | {"absorb": keys, "cluster": values[-1] if values else None}
    with open_fitter(X, y, data, progress, penalised=alpha > 0, **options) as fitter:
        if fitter.training.target in absorbed:
            raise InputError(f"The target {fitter.training.target!r} is also in absorb=. Take it out.")
        training, grouping = grouped(fitter.training, names, len(absorbed), clustered)
        if absorbed:
            return absorbed_model(training, grouping, absorbed, fitter.counter, alpha, options)
        training = replace(training, clusters=count_clusters(training.rows, grouping))
        fitter = _TwoWayFitter(grouping, training, fitter.counter, **options)
        return fitter.model(alpha, solve_from(fitter, alpha, start))


def _absorbed_names(absorb: Any) -> list[str]:
    given = [] if absorb is None else absorb if isinstance(absorb, list | tuple) else [absorb]
    if len(given) > _MOST_ABSORBED or not all(isinstance(name, str | int | np.integer) for name in given):
        raise InputError(
            "absorb takes the names of one to three columns of X, as in absorb=['person', 'year']. "
            "A further category can be an ordinary term."
        )
    if len(set(names := list(map(str, given)))) < len(names):
        raise InputError(f"absorb names a column twice: {listing(names)}.")
    return names


class _TwoWayFitter(Fitter):
    """The training's clusters are those of the way that has fewer."""

    def __init__(self, grouping: Grouping, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._grouping = grouping

    def error_fields(self, alpha: float, solution: Any) -> dict[str, Any]:
        if self.errors(alpha).name is None:
            return super().error_fields(alpha, solution)
        return two_way_error_fields(self.training, self._grouping, self.problem(alpha), solution)
