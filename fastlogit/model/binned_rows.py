"""Gaps in the rows to score that are new to a model's bins."""

from fastlogit.errors import warn
from fastlogit.inputs.features import Features
from fastlogit.terms.bins_tables import binned_terms
from fastlogit.terms.spec import ModelSpec


def warn_of_new_gaps(spec: ModelSpec, features: Features) -> None:
    terms = [term for term in binned_terms(spec.terms) if term.new_gaps]
    columns = spec.columns_of(features) if terms else {}
    for term in terms:
        for label, rows in term.count_new_gaps(columns).items():
            warn(
                f"{rows:,} of {features.rows:,} rows have {label} in column {term.column!r}, which no row of "
                "the fit had. They were scored as of average risk in that column."
            )
