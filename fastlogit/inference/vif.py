"""Fox and Monette's generalised variance inflation factors."""

import numpy as np

from fastlogit.errors import InputError
from fastlogit.inference import distributions
from fastlogit.inference.tables import covariance_for
from fastlogit.model.record import Record
from fastlogit.solver.cholesky import Cholesky, times_transposed
from fastlogit.solver.problem import MAX_HESSIAN_SIZE
from fastlogit.table import Table

_LEAST_PIVOT = 1e-13


def vif(model: Record) -> Table:
    """A term's factor is det(its block of V) · det(its block of V⁻¹), where V leaves out the intercept."""
    covariance, spec = covariance_for(model, "Variance inflation factors"), model.spec
    if len(covariance) > MAX_HESSIAN_SIZE:
        raise InputError(
            f"Variance inflation factors take at most {MAX_HESSIAN_SIZE:,} coefficients, and this model has "
            f"{len(covariance):,}. Fit it without its largest category, or pool levels with min_count=."
        )
    known = ~np.isnan(distributions.errors(model))
    known[:, : spec.slopes.start] = False
    if len(known) > 1 and model.baseline is None:  # one class's coefficients follow from the others'
        known[0] = False
    matrix, numbers = covariance.dense(), np.arange(known.size).reshape(known.shape)
    factor = Cholesky(matrix, numbers[known], floor=_LEAST_PIVOT)
    if (factor.pivots <= _LEAST_PIVOT).any():
        raise InputError(
            "The covariance is singular, as it is with fewer clusters than coefficients, so it has no "
            "variance inflation factors. Take them from a fit with classical errors."
        )
    root = factor.inverse_root(len(matrix))
    terms = [numbers[:, places][known[:, places]] for places in spec.places_of.values()]
    df, logs = np.array([len(entries) for entries in terms], int), np.full(len(terms), np.nan)
    for row in np.flatnonzero(df):
        own = root[terms[row]]
        precision = Cholesky(times_transposed(own, own), np.arange(len(own)))
        logs[row] = Cholesky(matrix, terms[row]).log_determinant() + precision.log_determinant()
    with np.errstate(over="ignore"):
        columns = {"vif": np.exp(logs), "df": df, "se_factor": np.exp(logs / (2 * df))}
    return Table({"term": np.array(list(spec.places_of), dtype=object)} | columns)
