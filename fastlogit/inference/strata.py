"""A conditional model's curves. It has no probability for a row alone, only beside another."""

import numpy as np

from fastlogit.inference import delta, distributions
from fastlogit.inference.tables import quantiles
from fastlogit.inputs.features import Features
from fastlogit.model.record import Record
from fastlogit.table import Table


def against_typical(model: Record, features: Features, typical: Features, level: float) -> Table:
    """Each row's share of a stratum of two, whose other row is the `typical` one; and its interval."""
    spec = model.spec
    picks = np.eye(spec.size)[spec.fitted]
    differences = spec.design(features).times(picks) - spec.design(typical).times(picks)
    log_odds, half = np.einsum("ij,j->i", differences, model.by_term[0]), np.full(features.rows, np.nan)
    if model.errors is not None:
        reach = quantiles(level, distributions.sampling_df(model))
        reach[np.isin(model.terms, model.unmeasured_terms)] = np.nan
        reach[np.isin(model.terms, model.aliased_terms)] = np.nan
        widest = np.where(differences != 0, reach, 0).max(axis=1)
        half = widest * np.sqrt(np.abs(model.errors.quadratic(differences)))
    ends = delta.sigmoid(np.array([log_odds, log_odds - half, log_odds + half]))
    return Table(dict(zip(("probability", "low", "high"), ends, strict=True)))
