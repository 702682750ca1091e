"""Which terms a fit gets, and learning them from its rows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.source import Source
from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array
from fastlogit.terms.category import CategoryRequest
from fastlogit.terms.encoding import rows_of
from fastlogit.terms.learning import learn_terms
from fastlogit.terms.schema import Schema
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.term import NumericTerm, Request
from fastlogit.training.factors import Chooser
from fastlogit.training.recipe import Recipe
from fastlogit.training.survey import Survey, central_rows


@dataclass(frozen=True)
class Learner:
    """Learns a spec, from all the rows at first and then again from those of each fold."""

    schema: Schema  # without its categories
    categories: Sequence[CategoryRequest]
    recipe: Recipe | None
    survey: Survey
    intercept: bool
    n_classes: int
    weight_kind: str | None
    _settled: dict[Any, Any] = field(default_factory=dict)  # what was learned without y
    _used_outcome: set[Any] = field(default_factory=set)

    def spec(self, rows: Source) -> ModelSpec:
        schema, chosen = self.schema, None
        if self.categories:
            categories = self._learn(rows, {request.name: request for request in self.categories})
            schema = replace(schema, categories=categories)
        if self.recipe is not None:
            chosen = Chooser(self.recipe, schema, self.n_classes, self.weight_kind).terms(
                partial(self._learn, rows), self.intercept
            )
        spec = ModelSpec(schema, self._input_centre(), self.intercept)
        if chosen is not None and chosen != list(spec.terms):
            spec = replace(spec, chosen=chosen)
            numeric = [term for term in chosen if isinstance(term, NumericTerm)]
            spec = replace(
                spec, centre=_centre(numeric, rows) if self.intercept else np.zeros(spec.n_numeric)
            )
        if not self.intercept and not len(spec.fitted):
            raise InputError("There is nothing to fit: X has no columns and fit_intercept is False.")
        # A plain category's labels, which may be many, can be matched only by a name with a bracket.
        if schema.names is not None and (
            spec.chosen is not None or any("[" in name or name == "intercept" for name in schema.names)
        ):
            _check_distinct(spec.fitted_labels)
        if spec.chosen is not None:
            _check_distinct([term.name for term in spec.chosen])
        return spec

    def relearned(self, spec: ModelSpec, rows: Source) -> ModelSpec:
        return self.spec(rows) if self._used_outcome else spec

    def _learn(self, rows: Source, requests: dict[Any, Request]) -> dict[Any, Any]:
        rows = rows.then(_with_repeats) if self._weights_repeat_rows() else rows
        learned = learn_terms({key: own for key, own in requests.items() if key not in self._settled}, rows)
        for key, result in learned.items():
            if requests[key].uses_outcome:
                self._used_outcome.add(key)
            else:
                self._settled[key] = result
        return {key: learned[key] if key in learned else self._settled[key] for key in requests}

    def _weights_repeat_rows(self) -> bool:
        """Whole weights do, unless they are said to be sampling weights, or are too large to add exactly."""
        survey = self.survey
        whole = not survey.fractional_weights and survey.largest_weight * survey.rows < 2**53
        return whole and self.weight_kind in ("counts", "unknown")

    def _input_centre(self) -> Array:
        survey = self.survey
        assert survey.centre is not None
        if survey.names is not None and survey.sparse_entries is not None:
            return np.zeros(survey.width)  # a model file has a centre for each named column
        return survey.centre if self.intercept else np.zeros(len(survey.centre))


def _with_repeats(block: Block) -> Block:
    return block._replace(repeats=True)


def _check_distinct(names: Collection[str]) -> None:
    if len(set(names)) < len(names):
        clash = Counter(names).most_common(1)[0][0]
        raise InputError(f"Column {clash!r} has the name of another term of the model. Rename or drop it.")


def _centre(terms: Sequence[NumericTerm], rows: Source) -> Array:
    """Any central value will do, so the first rows with weight give it."""
    centre: Any = rows.total(partial(_rough_median, terms), _first_found, cost=1e-9) if terms else np.zeros(0)
    return np.nan_to_num(centre, posinf=0.0, neginf=0.0)


def _rough_median(terms: Sequence[NumericTerm], block: Block) -> Array | None:
    if block.columns is None or not len(rows := central_rows(len(block.y), block.weight)):
        return None
    columns = rows_of(block.columns.by_name(), block.design.first + rows)
    return np.sort(np.vstack([term.computed(columns, len(rows)) for term in terms]))[:, len(rows) // 2]


def _first_found(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first
