"""Confidence intervals for the probabilities of rows, made on the scale of the log-odds."""

from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.design import Design
from fastlogit.inference import delta, distributions
from fastlogit.inference.ordinal_delta import ClassVariances
from fastlogit.inference.row_variances import RowVariances
from fastlogit.inference.scenarios import Rows, in_memory, read_rows
from fastlogit.inference.tables import covariance_for, quantiles
from fastlogit.inputs.arrays import Array
from fastlogit.model.record import Record
from fastlogit.table import Table


def probability_interval(model: Record, X: Any, offset: Any, level: float) -> Table:
    X, offset = in_memory(model, X, offset)
    covariance_for(model, "Intervals")
    return interval_table(model, read_rows(model, X, offset=offset), level)


def interval_table(model: Record, rows: Rows, level: float) -> Table:
    """With more than two classes, all the rows for one class, then for the next."""
    spec, classes = model.spec, model.n_probabilities
    reach = np.zeros(spec.size)
    reach[spec.fitted] = np.nan_to_num(quantiles(level, distributions.sampling_df(model)), nan=np.inf)
    for terms, value in ((model.aliased_terms, 0.0), (model.unmeasured_terms, np.inf)):
        if terms:
            reach[spec.fitted[np.isin(model.terms, terms)]] = value
    is_sparse = rows.features.sparse is not None
    by_class = ClassVariances(model, is_sparse) if model.ordinal else None
    variances = by_class.of_score if by_class else RowVariances(model, model.errors, is_sparse)
    ends = rows.by_row(partial(_ends, model, variances, by_class, reach), (3, classes), variances.block_rows)
    columns = dict(zip(("probability", "low", "high"), ends.reshape(3, -1), strict=True))
    if classes == 1:
        return Table(columns)
    names = {"row": np.tile(np.arange(len(rows)), classes), "class": np.repeat(model.classes, len(rows))}
    return Table(names | columns)


def _ends(
    model: Record, variances: RowVariances, by_class: ClassVariances | None, reach: Array, block: Block
) -> Array:
    """`reach` is the half-width of each design column's interval, in standard errors."""
    if by_class:
        log_odds, variance = by_class.against_the_rest(block)
    else:
        scores = block.design.times(model.centred_coef, block.offset).T
        log_odds, variance = _against_the_rest(scores, variances.of(block.design))
    half = np.sqrt(np.abs(variance)) * _widest(reach[: block.design.size], variances, block.design)
    return delta.sigmoid(np.array([log_odds, log_odds - half, log_odds + half]))


def _widest(reach: Array, variances: RowVariances, design: Design) -> Array | float:
    """A row's interval is read against the fewest degrees of freedom among the terms that it has."""
    if (usual := reach[reach > 0].min(initial=reach.max())) == reach.max():
        return np.nan if np.isinf(usual) else usual
    has, widest = variances.entries(design) != 0, np.full(design.rows, usual)
    if isinstance(has, np.ndarray):
        widest = np.maximum(widest, np.where(has, reach, 0).max(axis=1))
    else:
        rows, columns = has.nonzero()
        np.maximum.at(widest, rows, reach[columns])
    return np.where(np.isinf(widest), np.nan, widest)


def _against_the_rest(scores: Array, covariance: Array) -> tuple[Array, Array]:
    """Each class's log-odds against all the others, and its variance."""
    if len(scores) == 1:
        return scores, covariance[0]
    log_odds, variance = np.empty(scores.shape), np.empty(scores.shape)
    for k in range(len(scores)):
        rivals = np.array(scores, order="C")
        rivals[k] = -np.inf
        best = rivals.max(axis=0)
        gradient = np.exp(rivals - best)
        total = gradient.sum(axis=0)
        log_odds[k] = scores[k] - best - np.log(total)
        gradient /= -total
        gradient[k] = 1
        variance[k] = np.einsum("ki,kmi,mi->i", gradient, covariance, gradient)
    return log_odds, variance
