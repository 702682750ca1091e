"""One input's effect as a table to draw: the probability along it, with the others at typical values."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inference import responses
from fastlogit.inference.intervals import interval_table
from fastlogit.inference.responses import Setting
from fastlogit.inference.scenarios import Rows, in_memory, input_named, read_rows
from fastlogit.inference.strata import against_typical
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.features import Features
from fastlogit.inputs.levels import Coded, code_dtype
from fastlogit.model import scoring
from fastlogit.model.record import Record
from fastlogit.table import Table
from fastlogit.terms.extents import extents_of
from fastlogit.terms.spec import INTERCEPT
from fastlogit.terms.traits import is_gap

_POINTS = 201
_AVERAGED_ROWS = 2000
_LONGEST_TAIL = 10  # of an outer step, in lengths of all the inner ones


def effect_curve(model: Record, column: Any, X: Any = None, level: float = 0.95) -> Table:
    """Columns: `kind`, `label`, `x`, `probability`, `low` and `high`, after `class` if there are several.

    The kind is "curve"; "step", with a row for each end of each; or "level", which has no `x` and is a
    category's level, or a number's missing or special value. Any offset is zero. With strata, the
    probability is a row's share beside one typical row.
    """
    name, spec = input_named(model, column), model.spec
    extents = _extents(model, X)
    if category := spec.schema.categories.get(name):
        drawn = [("level", Setting(str(each), each), np.nan) for each in category.levels]
        values: Any = Coded(np.arange(len(drawn), dtype=code_dtype(len(drawn))), list(category.levels))
    else:
        drawn = _of_number(responses.Response(model, extents, name, responses.terms_by_input(spec)[name]))
        values = np.array([setting.value for _, setting, _ in drawn])
    features = Features(
        len(drawn), columns=responses.typical_columns(model, extents, len(drawn)) | {name: values}
    )
    if model.absorbed:  # for the mean effect, which has no error to make a band from
        mean = np.full(len(drawn), model.absorbed.typical)
        p, none = spec.times(features, model.centred_coef, mean, model.family.link)[0], mean * np.nan
        band = Table({"probability": p[:, 0], "low": none, "high": none})
    elif model.strata is None:
        band = interval_table(model, Rows(spec, features), level)
    else:
        typical = Features(1, columns=responses.typical_columns(model, extents, 1))
        band = against_typical(model, features, typical, level)
    kinds, settings, x = zip(*drawn * model.n_probabilities, strict=True)
    columns = {"class": band["class"]} if "class" in band else {}
    columns |= {"kind": np.array(kinds, object), "label": np.array([each.label for each in settings], object)}
    return Table(columns | {"x": np.array(x)} | {key: band[key] for key in ("probability", "low", "high")})


def _extents(model: Record, X: Any) -> Array:
    if X is None and model.extents is not None:
        return model.extents
    if X is None:
        raise InputError(
            "This model lacks its columns' ranges: it is from an earlier version, or its X was sparse. "
            "Pass rows to take them from, with X=."
        )
    (X,) = in_memory(model, X)
    terms_only = replace(model, absorbed=None)
    features = read_rows(terms_only, X, offset=0 if model.has_offset else None).features
    if not features.rows:
        raise InputError("X has no rows to take the ranges from.")
    return extents_of(model.spec, features)


def _trimmed(steps: list[Setting]) -> list[Setting]:
    """A long tail would squeeze all the other steps into a sliver."""
    if len(steps) < 3:
        return steps
    first, *inner, last = steps
    span = last.start - first.end
    if first.end - first.start > _LONGEST_TAIL * span:
        first = first._replace(start=first.end - span)
    if last.end - last.start > _LONGEST_TAIL * span:
        last = last._replace(end=last.start + span)
    return [first, *inner, last]


def _of_number(response: responses.Response) -> list[tuple[str, Setting, float]]:
    along = [
        ("step", step, end) for step in _trimmed(response.steps()) for end in (step.start, step.end)
    ] or [("curve", Setting("", x), x) for x in response.grid(_POINTS).tolist()]
    return along + [("level", case, np.nan) for case in response.special_cases()]


def mean_log_odds(
    model: Record, X: Any, offset: Any, name: str, log_odds: Array, points: int
) -> tuple[Array, Array, Array]:
    """A number's values, NaN where special; a grid over them; and the rows' mean `log_odds` at each point."""
    if model.absorbed:  # the mean effect stands in for each row's own
        X, offset = in_memory(model, X, offset)
        coef = model.centred_coef.copy()
        coef[:, INTERCEPT] += model.absorbed.typical
        model = replace(model, absorbed=None, centred_coef=coef)
        log_odds = scoring.scores(model, False, "error", X, offset)
    rows, spec = read_rows(model, X, offset=offset), model.spec
    x = np.array(rows.column(name), float)
    x[is_gap(spec, name, x)] = np.nan
    if np.isnan(x).all():
        raise InputError(f"Column {name!r} has only missing or special values here, so there is no curve.")
    grid = np.linspace(np.nanmin(x), np.nanmax(x), points)
    if spec.chosen is None:
        slope = model.coef[..., model.terms[spec.slopes].index(name)]
        return x, grid, log_odds.mean(axis=0) + np.multiply.outer(grid - x.mean(), slope)

    # The input's own terms are averaged over a sample of the rows, and the others over all.
    own = np.zeros(model.centred_coef.shape)
    for term in responses.terms_by_input(spec)[name]:
        own[:, spec.fitted_of[term.name]] = model.centred_coef[:, spec.fitted_of[term.name]]

    def mean_of_own(of: Rows) -> Array:
        design = of.spec.design(of.features)
        return design.times(own[:, : design.size]).mean(axis=0)

    sample = Rows(spec, rows.features.take(np.random.default_rng(0).permutation(len(x))[:_AVERAGED_ROWS]))
    change = np.array([mean_of_own(sample.with_column(name, value)) for value in grid]) - mean_of_own(rows)
    return x, grid, log_odds.mean(axis=0) + (change if log_odds.ndim > 1 else change[:, 0])
