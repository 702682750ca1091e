"""The estimates of many fits side by side."""

from typing import NamedTuple

import numpy as np

from fastlogit.inference import distributions
from fastlogit.inference.tables import row_names, wald_columns
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import normal_quantile
from fastlogit.many.record import FitsRecord
from fastlogit.many.stack import ALIASED, FIXED
from fastlogit.metrics.classes import label_array
from fastlogit.model.fitted import Model
from fastlogit.model.record import frozen
from fastlogit.table import Table


class Estimates(NamedTuple):
    """By fit, score and term."""

    coef: Array
    se: Array
    df: Array  # of each test


def estimates(fits: FitsRecord) -> Estimates:
    shape = len(fits), len(fits.classes) or 1, len(fits.terms)
    out = Estimates(np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, np.inf))
    numbers = {term: number for number, term in enumerate(fits.terms)}

    def fill(model: Model, places: Array, coef: Array, se: Array, df: Array) -> None:
        """The last three are for the model's estimated scores, with a row for each of `places`."""
        terms, scores = np.array([numbers[term] for term in model.terms]), np.array(_scores(fits, model))
        if fits.classes:  # the class that the others are compared with
            everywhere = np.ix_(
                places, np.array([fits.classes.index(label) for label in model.labels]), terms
            )
            out.coef[everywhere] = 0 * coef[:, :1]
        for array, values in zip(out, (coef, se, df), strict=True):
            array[np.ix_(places, scores, terms)] = values

    for stack in fits.stacks:
        coef, se = stack.estimates()
        fill(stack.template, stack.places, coef[:, None], se[:, None], distributions.term_df(stack.template))
    for place, model in fits.models.items():
        coef = model.by_term[model.estimated_scores][None]
        fill(model, np.array([place]), coef, distributions.errors(model), distributions.term_df(model))
    return Estimates(*map(frozen, out))


def _scores(fits: FitsRecord, model: Model) -> list[int]:
    """Where the model's estimated scores go."""
    if not fits.classes:
        return [0]
    labels = (
        [model.labels[k] for k in model.estimated_scores] if model.pos_label is None else [model.pos_label]
    )
    return [fits.classes.index(label) for label in labels]


def coefficients(fits: FitsRecord, found: Estimates, level: float) -> Table:
    count, scores, terms = found.coef.shape
    used = sorted({k for model in fits.examples for k in _scores(fits, model)}) or list(range(scores))
    coef, se, df = (values[:, used].ravel() for values in found)
    each, columns = len(used) * terms, {}
    if fits.classes:
        columns["class"] = np.tile(np.repeat(label_array(fits.classes)[used], terms), count)
    columns |= {"term": np.tile(np.array(fits.terms, object), count * len(used)), "coef": coef}
    columns |= wald_columns(coef, se, level, df) | {"status": np.repeat(fits.status.astype(object), each)}
    labels = {
        f"{name}_{fits.kind}" if name in columns else name: np.repeat(label_array(part), each)
        for name, part in zip(fits.by or [fits.kind], fits.parts, strict=True)
    }
    return Table(labels | columns)


def intervals(fits: FitsRecord, model: Model, found: Estimates, level: float) -> Table:
    normal_quantile(level)  # checks it
    scores, terms = _scores(fits, model), len(model.terms)  # the data's terms come first
    draws = np.where(_comparable(fits, model)[:, None], found.coef[:, scores, :terms], np.nan)
    ends, rows = [(1 - level) / 2, (1 + level) / 2], []
    for values in draws.reshape(len(fits), -1).T:
        values = values[~np.isnan(values)]
        figures = (values.std(ddof=1), *np.quantile(values, ends)) if len(values) > 1 else (np.nan,) * 3
        rows.append((*figures, len(values)))
    se, low, high, counts = np.array(rows).T
    columns = {"se": se, "ci_low": low, "ci_high": high, "draws": counts.astype(np.int64)}
    coef = model.by_term[model.estimated_scores].ravel()
    return Table(row_names(model, model.terms, model.estimated_scores) | {"coef": coef} | columns)


def _comparable(fits: FitsRecord, model: Model) -> Array:
    """By draw and term: whether it was estimated, and against the same baselines as in the data."""
    spec, out = model.spec, np.ones((len(fits), len(model.terms)), bool)
    lost = {name: np.zeros(len(fits), bool) for name in spec.schema.categories}
    for stack in fits.stacks:
        out[stack.places] = stack.roles[:, spec.fitted] != ALIASED
        for name, column in spec.baselines.items():
            lost[name][stack.places] = stack.roles[:, column] != FIXED
    for place, draw in fits.models.items():
        baseline = (
            draw.baseline if draw.pos_label is None else next(c for c in draw.labels if c != draw.pos_label)
        )
        same = model.pos_label is not None or baseline == model.baseline
        same &= model.baseline is not None or len(draw.labels) == len(model.labels)
        out[place] = [same and term not in draw.aliased_terms for term in model.terms]
        for name, levels in draw.levels.items():
            lost[name][place] = levels[0] != model.levels[name][0]
    for name, draws in lost.items():
        # The intercept is that of the baseline, as is the slope of whatever interacts with the category.
        partners = {name}.union(*(term.inputs for term in spec.terms if name in term.inputs))
        out[draws, : spec.intercept] = False
        for term in (term for term in spec.terms if not partners.isdisjoint(term.inputs)):
            out[draws, spec.places_of[term.name]] = False
    return out
