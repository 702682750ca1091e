"""Which terms a fit gets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastlogit.design.source import Source
from fastlogit.errors import InputError
from fastlogit.terms.category import CategoryRequest
from fastlogit.terms.learning import learn_terms
from fastlogit.terms.schema import Schema
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.term import Request
from fastlogit.training.survey import Survey


def requests_for(
    survey: Survey, orders: Mapping[str, Any], min_count: int, weight_kind: str | None
) -> list[Request]:
    return [
        CategoryRequest(name, tally, orders.get(name), min_count, weight_kind)
        for name, tally in survey.levels.items()
    ]


def learn_spec(
    requests: Sequence[Request], rows: Source, survey: Survey, intercept: bool, na: tuple[str, ...]
) -> ModelSpec:
    if not intercept and not survey.width:
        raise InputError("There is nothing to fit: X has no columns and fit_intercept is False.")
    assert survey.centre is not None
    centre = survey.centre if intercept else np.zeros(len(survey.centre))
    if survey.names is not None and survey.sparse_entries is not None:
        centre = np.zeros(survey.width)  # a model file has a centre for each named column
    categories: Any = learn_terms(requests, rows)
    spec = ModelSpec(
        Schema(survey.width, survey.names, categories, survey.array_width, na), centre, intercept
    )
    if survey.names is not None and len(set(labels := spec.fitted_labels)) < len(labels):
        clash = Counter(labels).most_common(1)[0][0]
        raise InputError(f"Column {clash!r} has the name of another term of the model. Rename or drop it.")
    return spec


def relearned(spec: ModelSpec, requests: Sequence[Request], rows: Source) -> ModelSpec:
    learned: Any = learn_terms([request for request in requests if request.uses_outcome], rows)
    if not learned:
        return spec
    return replace(spec, schema=replace(spec.schema, categories={**spec.schema.categories, **learned}))
