"""From the data arguments of a fit to a source of blocks, with its spec and classes."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.families import family_for
from fastlogit.inputs import model_matrices
from fastlogit.inputs.arrays import comes_from
from fastlogit.inputs.features import ColumnRules, as_level
from fastlogit.inputs.keys import KeyColumns, lists_columns
from fastlogit.inputs.levels import sort_levels
from fastlogit.inputs.marks import as_marks
from fastlogit.inputs.options import as_count, as_flag, choice
from fastlogit.rows.parts import Part
from fastlogit.terms.category import MAX_LEVELS, CategoryRequest
from fastlogit.terms.domains import Domains
from fastlogit.terms.formula import Formula
from fastlogit.terms.schema import Schema
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.term import NotLearnable
from fastlogit.training.batch import Reading
from fastlogit.training.blocks import numbered_rows
from fastlogit.training.findings import Findings, check_columns, columns_error
from fastlogit.training.odd_classes import check_classes
from fastlogit.training.order import check_ordinal_options, ordered_classes
from fastlogit.training.outcome import choose_class_weights, choose_classes
from fastlogit.training.reading import read_parts
from fastlogit.training.recipe import Recipe, as_special, formula_in
from fastlogit.training.specs import Learner
from fastlogit.training.survey import Survey
from fastlogit.training.training import Training

MAX_COEFFICIENTS = 100_000_000


class DataOptions(TypedDict, total=False):
    """The arguments of `fit` that describe the data."""

    features: Sequence[Any] | None
    exclude: Sequence[Any] | None
    categorical: Sequence[Any] | Mapping[Any, Sequence[Any] | None] | None
    sample_weight: Any
    offset: Any
    cluster: Any
    absorb: Any  # `fit` turns it, and two clusters, into `KeyColumns`
    pos_label: Any
    baseline: Any
    ordinal: bool
    class_weight: str | Mapping[Any, float] | None
    fit_intercept: bool
    weight_kind: str
    transform: str | None
    missing: str
    special: Mapping[Any, Any] | None
    na: str | Sequence[str] | None
    min_count: int
    strata: Any


def prepare(
    X: Any,
    y: Any,
    options: DataOptions,
    cleanup: ExitStack,
    progress: bool = False,
    like: ModelSpec | None = None,
    class_order: Sequence[Any] | None = None,
    penalised: bool = False,
) -> Training:
    """Read and check the data. `like` and `class_order` are a model's, to use instead of finding them."""
    if unknown := sorted(options.keys() - DataOptions.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {listing(unknown)}")
    if options.get("strata") is not None:  # `prepare_strata` comes here without them
        raise InputError("Only fit takes strata=. Call it for each penalty or each group of rows.")
    formula = formula_in(y, X)
    y = formula.target if formula else y
    recipe = None if like else recipe_of(X, formula, options)
    baselines = recipe.categorical if recipe else {}
    declared = like.schema.categories if like and like.chosen is not None else baselines
    orders = dict.fromkeys(declared) | _category_orders(options.get("categorical"), X)
    min_count = as_count(options.get("min_count", 1), "min_count")
    intercept = as_flag(options.get("fit_intercept", True), "fit_intercept") and (
        not formula or formula.intercept
    )
    asked = choice(options.get("weight_kind", "auto"), "weight_kind", ("auto", "counts", "sampling"))
    cluster = _column_label(options.get("cluster"))
    raw = Part(X, _column_label(y), options.get("sample_weight"), options.get("offset"), cluster)
    reading = _reading(X, options, list(orders), min_count, like)
    reading = recipe.applied_to(reading) if recipe else reading
    if ordinal := as_flag(options.get("ordinal", False), "ordinal"):
        check_ordinal_options(options, intercept)
        reading = reading._replace(ordinal=True, labels_only=True)
    if intercept and model_matrices.INTERCEPT in (model_matrices.column_names(X) or ()):
        reading = reading._replace(exclude=[*reading.exclude, model_matrices.INTERCEPT])

    batches, survey = read_parts(raw, reading, cleanup, progress)
    kind, na = _weight_kind(survey, asked), reading.rules.na
    # A model has settled which texts are its levels.
    check_columns(batches, survey, orders, na if like is None else (), kind == "counts")
    if not survey.used_rows:
        raise InputError(
            f"There are no rows to fit: {'every weight is zero' if survey.rows else 'X is empty'}."
        )
    for name, category in like.schema.categories.items() if like else ():
        if name in survey.levels:
            category.check_known(survey.levels[name].present(), "Correct or drop those rows.")
    target = raw.y if isinstance(raw.y, str) else None
    baseline = options.get("baseline")
    if baseline is None and target is not None and len(survey.classes.weights) > 2:
        baseline = next(
            (label for label in orders.get(target) or () if survey.classes.weights.get(label)), None
        )
    classes, positive, baseline = (
        ordered_classes(survey, target, class_order or orders.get(target or ""))
        if ordinal
        else choose_classes(survey, options.get("pos_label"), baseline, class_order)
    )
    if len(classes) > 2 and like is None and not survey.classes.typed and target not in orders:
        check_classes(batches, survey.classes, classes, kind in ("counts", "unknown"))
    numbered = classes if positive is None else [classes[1 - positive], classes[positive]]
    totals = np.array([survey.classes.weights[label] for label in numbered])
    clusters = None if survey.clusters is None else survey.clusters.present()
    rows, family = numbered_rows(batches, survey.rows, numbered, clusters, cleanup), family_for(len(classes))
    spec, learner = like, None
    if spec is None:
        in_pool = 0 if penalised else len(classes)
        categories = [
            CategoryRequest(name, tally, orders.get(name), min_count, kind, baselines.get(name), in_pool)
            for name, tally in survey.levels.items()
        ]
        learner = Learner(_schema(survey, reading), categories, recipe, survey, intercept, len(classes), kind)
        try:
            spec = learner.spec(rows)
        except NotLearnable:
            raise columns_error(batches, Findings()) from None
    if spec.size * family.n_scores > MAX_COEFFICIENTS:
        raise InputError(
            f"The model would have {spec.size * family.n_scores:,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS:,}. Drop columns, or pool rare levels or classes."
        )
    training = Training(
        batches,
        survey,
        rows,
        learner,
        spec,
        family,
        classes,
        positive,
        baseline,
        choose_class_weights(options.get("class_weight"), numbered, totals),
        totals,
        clusters,
        kind,
        raw.offset if isinstance(raw.offset, str) else None,
        target or _name_of(raw.y),
    )
    return training.as_ordinal(spec) if ordinal and len(classes) > 2 else training


def _name_of(values: Any) -> str | None:
    """A Dask array's name is only its key in the graph."""
    if not isinstance(name := getattr(values, "name", None), str) or not name:
        return None
    return None if comes_from(values, "dask") and not hasattr(values, "index") else str(name)


def recipe_of(X: Any, formula: Formula | None, options: DataOptions) -> Recipe | None:
    """None if each column is to be a term as it is."""
    transform = choice(options.get("transform"), "transform", ("spline", "bins", "woe", None))
    fills_missing, given = _missing(options) == "indicator", as_special(options.get("special"))
    if not (formula or transform or fills_missing or given):
        return None
    special = dict(zip(_column_names(list(given), X) or (), given.values(), strict=True))
    return Recipe(formula, transform, fills_missing, special)


def _missing(options: DataOptions) -> Any:
    return choice(options.get("missing", "error"), "missing", ("error", "drop", "indicator"))


def _schema(survey: Survey, reading: Reading) -> Schema:
    """Without its categories."""
    schema = Schema(survey.width, survey.names, {}, survey.array_width, tuple(reading.rules.na or ()))
    if reading.domains is None:
        return schema
    if survey.sparse_entries is not None:
        raise InputError(
            'A sparse X takes none of transform=, special= and missing="indicator". Make it dense.'
        )
    return replace(schema, gapped=frozenset(name for name in schema.features if name in reading.gapped))


def _weight_kind(survey: Survey, asked: str) -> str | None:
    """Whole numbers can be counts or sampling weights, and only the user knows which."""
    if not survey.weighted:
        return None
    if asked != "auto":
        return asked
    if survey.fractional_weights:
        return "sampling"
    if survey.largest_weight <= 1:
        return None
    return "counts" if survey.proportions else "unknown"


def _reading(
    X: Any, options: DataOptions, categorical: list[str], min_count: int, like: ModelSpec | None
) -> Reading:
    features, pos_label = _column_names(options.get("features"), X), options.get("pos_label")
    if features is not None and len(set(features)) < len(features):
        raise InputError(f"features names a column twice: {listing(features, 30)}.")
    exclude, na = _column_names(options.get("exclude"), X) or [], as_marks(options.get("na"))
    if na is None and comes_from(X, "fastlogit"):
        na = as_marks(getattr(X, "na", None))
    if features is not None and exclude:
        features, exclude = (
            [name for name in features if name not in exclude],
            [n for n in exclude if n not in features],
        )
    rules = ColumnRules(categorical, (), na, MAX_LEVELS if min_count == 1 else sys.maxsize)
    if like is not None:
        features = like.schema.names if features is None else features
        rules = ColumnRules(
            categorical, like.schema.column_rules.numbers, (like.schema.na or None) if na is None else na
        )
    labels_only = pos_label is not None and not (np.isscalar(pos_label) and pos_label == 1)
    keys = options.get("absorb")
    if not isinstance(keys, KeyColumns | None) or lists_columns(options.get("cluster")):
        raise InputError("Only fit takes absorb= or a list of cluster columns. Call it for each model.")
    if keys and features is not None:
        features = [name for name in features if name not in keys.absorbed]
    reading = Reading(features, exclude, rules, _missing(options) == "drop", labels_only, keys=keys)
    if like is None or (like.chosen is None and not like.schema.gapped):
        return reading
    return reading._replace(gapped=like.schema.gapped, domains=Domains.of(like.terms))


def _column_label(value: Any) -> Any:
    """A frame's column may be labelled by a number. For weights and offsets a number is their value."""
    return str(value) if isinstance(value, int | np.integer) and not isinstance(value, bool) else value


def _column_names(names: Any, X: Any) -> list[str] | None:
    """An array's columns may be given by number."""
    if names is None:
        return None
    by_number = isinstance(X, np.ndarray | list | tuple) or hasattr(X, "map_blocks")
    names = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    if isinstance(names, set | frozenset):
        names = sort_levels(names)
    return [f"x{name}" if by_number and isinstance(name, int | np.integer) else str(name) for name in names]


def _category_orders(categorical: Any, X: Any) -> dict[str, Any]:
    names = _column_names(categorical, X) or []
    if not names or not isinstance(categorical, Mapping):
        return dict.fromkeys(names)
    orders = dict(zip(names, categorical.values(), strict=True))
    for name, order in orders.items():
        if isinstance(order, str | set) or not isinstance(order, Iterable | None):
            raise InputError(
                f"categorical must map {name!r} to a list of its levels in order, not {order!r}."
            )
    return {name: None if order is None else list(map(as_level, order)) for name, order in orders.items()}
