"""A linear model in scikit-learn's own classes, which load and score without fastlogit."""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from fastlogit.errors import InputError, listing, require
from fastlogit.inputs.arrays import Array
from fastlogit.inputs.levels import sort_levels
from fastlogit.inputs.marks import number_in
from fastlogit.model.record import Record
from fastlogit.production.limits import check_exportable
from fastlogit.terms.category import MISSING, Category
from fastlogit.terms.number import Number


def to_sklearn(model: Record) -> Any:
    _check_linear(model)
    spec, schema = model.spec, model.spec.schema
    if spec.is_matrix and schema.array_width is None:
        regression = _regression(model, np.arange(1, spec.size))
        if schema.names is not None:
            regression.feature_names_in_ = np.array(schema.names, object)
        return regression
    categories = [term for term in spec.terms if isinstance(term, Category)]
    numbers = [term.name for term in spec.terms if not isinstance(term, Category)]
    levels = {term.name: _levels(term, term.name in schema.gapped) for term in categories}
    columns = [spec.coded[name][place] for name, own in levels.items() for place in own.values()]
    columns += [spec.fitted_of[name][0] for name in numbers]
    encoder = _encoder(model, {name: list(own) for name, own in levels.items()}, numbers)
    return Pipeline([("encode", encoder), ("regression", _regression(model, np.array(columns)))])


def _check_linear(model: Record) -> None:
    check_exportable(model, "A scikit-learn model")
    terms = model.spec.chosen or ()
    others = [repr(term.name) for term in terms if type(term) not in (Number, Category)]
    others += ["an offset"] * model.has_offset
    others += [f"na={mark!r}" for mark in model.spec.schema.na if number_in(mark) is not None]
    if others or not model.features:
        raise InputError(
            "scikit-learn's own classes take plain numbers and categories, but this model has "
            f"{', '.join(others[:10]) or 'no columns'}. Export it with to_sql."
        )


def _levels(category: Category, gapped: bool) -> dict[Any, int]:
    """The place of each value, in scikit-learn's order. Pooled levels each repeat their coefficient."""
    values = sort_levels(value for value in category.known_values if not (gapped and value == MISSING))
    if len({isinstance(value, str) for value in values}) > 1:
        raise InputError(
            f"Column {category.name!r} mixes text and numbers ({listing(values)}), which scikit-learn "
            "refuses. Give it one type and fit again."
        )
    places: dict[Any, Any] = {value: category.place_of(value) for value in values}
    if gapped and (missing := category.place_of(MISSING)) is not None:
        places |= dict.fromkeys([None, np.nan] if _is_text(values) else [np.nan], missing)
    return places


def _is_text(levels: list[Any]) -> bool:
    return not levels or isinstance(levels[0], str | None)


def _encoder(model: Record, levels: dict[str, list[Any]], numbers: list[str]) -> Any:
    """It is fitted on one made-up row, since it is told all the levels."""
    schema = model.spec.schema
    row = {name: levels[name][0] if name in levels else 0.0 for name in schema.features}
    # The encoder keeps its levels in the type that it was fitted on.
    kinds = {name: object if _is_text(own) else np.array(own).dtype for name, own in levels.items()}
    key: Any = str
    if schema.names is None or schema.array_width is not None:  # the columns x0, x1, ... of an array
        key, width = lambda name: int(name[1:]), schema.array_width or schema.width
        example = np.array(
            [[row.get(f"x{j}", 0.0) for j in range(width)]], np.result_type(float, *kinds.values())
        )
    else:
        example = require("pandas", "sklearn").DataFrame([row]).astype(kinds)
    parts = [
        ("levels", OneHotEncoder(categories=list(levels.values())), list(map(key, levels))),
        ("numbers", "passthrough", list(map(key, numbers))),
    ]
    return ColumnTransformer([part for part in parts if part[2]]).fit(example)


def _regression(model: Record, columns: Array) -> LogisticRegression:
    """On those design columns. Its classes are sorted, so of two the second need not be the positive one."""
    coef, order = model.centred_coef, np.argsort(model.classes)
    if len(coef) > 1:
        coef = coef[order]
    elif model.labels[order[1]] != model.pos_label:
        coef = -coef
    regression = LogisticRegression()
    regression.classes_, regression.n_features_in_ = model.classes[order], len(columns)
    regression.coef_ = coef[:, columns]
    regression.intercept_ = coef[:, 0] - np.einsum("kj,j->k", coef, model.spec.centres)
    regression.n_iter_ = np.array([model.n_passes])
    return regression
