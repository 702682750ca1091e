"""The model file. docs/model-file.md describes the format; a released version never changes."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.families.conditional import StrataCounts
from fastlogit.model import absorbed_file, covariance_file
from fastlogit.model.expected import distinct, expect, floats
from fastlogit.model.record import Record
from fastlogit.output import replacing
from fastlogit.terms.category import POOLED, Category
from fastlogit.terms.kinds import term_from_json
from fastlogit.terms.ordered import OrderedSpec
from fastlogit.terms.schema import Schema
from fastlogit.terms.spec import ModelSpec
from fastlogit.terms.traits import curves
from fastlogit.version import __version__

FORMAT, FITS_FORMAT = "fastlogit model", "fastlogit fits"
VERSION = 2
MAX_FILE_BYTES = 1 << 30
_HEAD_BYTES = 200  # for the format, the version and the checksum

# What version 2 added, with the values that say what a file of version 1 meant.
_SINCE_VERSION_2: dict[str, Any] = {
    "terms": None,
    "na": [],
    "gapped": [],
    "target": None,
    "library_version": "0.1.0",
    "standardize": False,
    "supported_df": None,
    "unmeasured": [],
    "extents": None,
    "learned_from_y": [],
    "curve_spread": None,
    "absorbed": None,
    "two_way": False,
    "strata": None,
    "centred_means": None,
    "ordinal": False,
    "selected_by": None,
}

LABEL = (str, int, float, bool)
# The fields that are stored as they are, with the JSON types that each may have.
_PLAIN: dict[str, tuple[type, ...]] = {
    "pos_label": (*LABEL, NoneType),
    "baseline": (*LABEL, NoneType),
    "log_likelihood": (float,),
    "null_log_likelihood": (float,),
    "n_rows": (int,),
    "n_observations": (float,),
    "n_dropped": (int,),
    "n_passes": (int,),
    "weight_kind": (str, NoneType),
    "class_weighted": (bool,),
    "has_offset": (bool,),
    "offset_column": (str, NoneType),
    "converged": (bool,),
    "method": (str,),
    "alpha": (float,),
    "l1_ratio": (float,),
    "standardize": (bool,),
    "bounded": (bool,),
    "covariance_kind": (str, NoneType),
    "covariance_note": (str,),
    "n_clusters": (int, NoneType),
    "two_way": (bool,),
    "target": (str, NoneType),
    "selected_by": (str, NoneType),
}


def write(model: Record, path: str | os.PathLike[str]) -> None:
    write_document(path, FORMAT, body_of(model), model_fields)


def body_of(model: Record) -> dict[str, Any]:
    spec, schema = model.spec, model.spec.schema
    return {
        "classes": list(model.labels),
        "ordinal": model.ordinal,
        "threshold": None if model.threshold == math.inf else model.threshold,
        "columns": schema.width if schema.names is None else schema.names,
        "array_width": schema.array_width,
        "intercept": spec.intercept,
        "levels": model.levels,
        "pooled": {name: list(c.pooled) for name, c in schema.categories.items() if c.pooled},
        "terms": None
        if spec.chosen is None and schema.names is None
        else [term.to_json() for term in spec.terms],
        "na": list(schema.na),
        "gapped": sorted(schema.gapped),
        "library_version": __version__,
        "centre": spec.centre.tolist(),
        "centred_coef": model.centred_coef.tolist(),
        "spread": model.spread.tolist(),
        "aliased": model.aliased,
        "covariance": None if model.errors is None else covariance_file.to_json(model.errors),
        "supported_df": None if model.supported_df is None else model.supported_df.tolist(),
        "unmeasured": list(model.unmeasured_terms),
        "extents": None if model.extents is None else model.extents.tolist(),
        "learned_from_y": list(model.learned_from_y),
        "curve_spread": None if model.curve_spread is None else model.curve_spread.tolist(),
        "centred_means": None if model.centred_means is None else model.centred_means.tolist(),
        "strata": None if model.strata is None else model.strata._asdict(),
        "absorbed": model.absorbed and absorbed_file.to_json(model.absorbed),
        "history": None if model.history is None else model.history.tolist(),
    } | {name: getattr(model, name) for name in _PLAIN}


def write_document(path: str | os.PathLike[str], kind: str, body: Any, check: Callable[[Any], Any]) -> None:
    """`check` is the reader of this kind of body, so that no file is written that would not open."""
    try:
        text = _canonical(body)
        check(json.loads(text))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"This model cannot be saved ({error}): classes and levels must be text, finite numbers or "
            "booleans. Convert them to text and fit again."
        ) from error
    if len(text) > MAX_FILE_BYTES - _HEAD_BYTES:
        raise InputError(
            "This model is larger than a model file may be (1 GiB). Use pickle, or fewer columns."
        )
    with replacing(path) as draft:
        head = f'"format":"{kind}","version":{VERSION},"sha256":"{_digest(text)}"'
        draft.write_text(f'{{{head},\n"model":{text}}}\n', encoding="ascii")


def _canonical(body: Any) -> str:
    return json.dumps(body, allow_nan=False, sort_keys=True, separators=(",", ":"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def read_document(
    path: str | os.PathLike[str], others: Mapping[str, Callable[[Any], dict[str, Any]]]
) -> tuple[str, dict[str, Any]]:
    """The format and the checked content of a model file, or of a file for which `others` has a reader."""
    name, remedy = os.fspath(path), "Restore it from a copy, or fit and save the model again."
    if Path(path).stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than a model file may be (1 GiB). Check the path.")
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is not a fastlogit model file, or is damaged: it is not JSON. {remedy}"
        ) from error
    readers = {FORMAT: model_fields, **others}
    kind = str(document.get("format")) if isinstance(document, dict) else ""
    if kind == FITS_FORMAT and kind not in readers:
        raise InputError(f"{name} holds many fits, and this needs one model. Save one with fits[label].save.")
    if kind not in readers:
        raise InputError(f"{name} is not a fastlogit model file. Give a file that Model.save wrote.")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{name} has format version {version}, newer than this fastlogit reads. Upgrade fastlogit."
        )
    try:
        expect(type(version) is int and version >= 1, "version")
        expect(document["sha256"] == _digest(_canonical(document["model"])), "checksum")
        return kind, readers[kind](document["model"] | (_SINCE_VERSION_2 if version == 1 else {}))
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is damaged ({error}). {remedy}") from error


def _schema(body: dict[str, Any]) -> Schema:
    names = None if type(body["columns"]) is int else distinct(body["columns"], (str,), "columns")
    width = body["columns"] if names is None else len(names)
    most = len(body["centred_coef"][0]) + len(body["terms"] or ())  # a term may have no column
    expect(0 <= width <= most and type(body["intercept"]) is bool, "columns")
    stored, pooled = dict(body["levels"]), dict(body["pooled"])
    levels = {name: distinct(stored[name], LABEL, "levels") for name in names or () if name in stored}
    expect(len(levels) == len(stored) and all(levels.values()), "levels")
    expect(
        all(POOLED in levels[name] and distinct(rare, LABEL, "pooled") for name, rare in pooled.items()),
        "pooled",
    )
    array_width = body["array_width"]
    expect(array_width is None or (type(array_width) is int and names is not None), "array_width")
    expect(type(body["na"]) is list and all(type(mark) is str for mark in body["na"]), "na")
    categories = {name: Category(name, own, pooled.get(name, [])) for name, own in levels.items()}
    gapped = frozenset(distinct(body["gapped"], (str,), "gapped"))
    schema = Schema(width, names, categories, array_width, tuple(body["na"]), gapped)
    expect(not gapped or gapped <= set(schema.features), "gapped")
    return schema


def _spec(body: dict[str, Any]) -> ModelSpec:
    spec = ModelSpec(_schema(body), np.zeros(0), body["intercept"])
    spec = replace(spec, hidden_intercept=True) if body["strata"] or body["absorbed"] else spec
    if body["terms"] is not None:
        terms = [term_from_json(entry, spec.schema) for entry in body["terms"]]
        distinct([term.name for term in terms], (str,), "terms")
        spec = spec if terms == spec.terms else replace(spec, chosen=terms)
    sparse = spec.schema.names is None and spec.is_matrix and body["centre"] == []
    return spec if sparse else replace(spec, centre=floats(body["centre"], "centre", spec.n_numeric))


def model_fields(body: dict[str, Any]) -> dict[str, Any]:
    """Check everything that scoring relies on: the kernels check nothing."""
    for name, kinds in _PLAIN.items():
        expect(type(body[name]) in kinds, name)
    expect(type(body["library_version"]) is str, "library_version")
    labels = distinct(body["classes"], LABEL, "classes")
    binary = len(labels) == 2
    expect(len(labels) >= 2 and body["pos_label"] in (labels if binary else [None]), "classes")
    expect(body["baseline"] is None or (not binary and body["baseline"] in labels), "baseline")
    expect(body["weight_kind"] in (None, "counts", "sampling", "unknown"), "weight_kind")
    expect(body["absorbed"] is None or (binary and not body["intercept"]), "absorbed")
    expect(body["n_observations"] > 0, "n_observations")
    expect(
        body["covariance_kind"]
        in ([None] if body["covariance"] is None else ["classical", "robust", "clustered"]),
        "covariance",
    )
    threshold = math.inf if body["threshold"] is None else body["threshold"]
    expect(body["threshold"] is None or (type(threshold) is float and 0 <= threshold <= 1), "threshold")
    expect(type(body["centred_coef"]) is list and body["centred_coef"], "centred_coef")
    spec, history, ordinal = _spec(body), body["history"], body["ordinal"]
    expect(type(ordinal) is bool, "ordinal")
    if ordinal:
        spec = OrderedSpec.of(spec, labels)
        expect(not binary and spec.intercept and body["baseline"] is None, "ordinal")
        expect(all(body["centred_coef"][0][gap] > 0 for gap in spec.reserved), "cutpoints")
    terms, aliased = len(spec.fitted), distinct(body["aliased"], (str,), "aliased")
    expect(not aliased or set(aliased) <= set(spec.labels), "aliased")
    unmeasured, supported = distinct(body["unmeasured"], (str,), "unmeasured"), body["supported_df"]
    expect(not unmeasured or set(unmeasured) <= set(spec.labels), "unmeasured")
    scores = 1 if binary or ordinal else len(labels) - (body["baseline"] is not None)
    errors = body["covariance"]
    return {name: body[name] for name in _PLAIN} | {
        "spec": spec,
        "labels": tuple(labels),
        "threshold": threshold,
        "centred_coef": floats(
            body["centred_coef"], "centred_coef", 1 if binary or ordinal else len(labels), spec.size
        ),
        "spread": floats(body["spread"], "spread", terms),
        "aliased_terms": tuple(aliased),
        "errors": None if errors is None else covariance_file.from_json(errors, scores * terms),
        "supported_df": None if supported is None else floats(supported, "supported_df", terms),
        "unmeasured_terms": tuple(unmeasured),
        **_descriptions(body, spec),
        "absorbed": None if body["absorbed"] is None else absorbed_file.from_json(body["absorbed"]),
        "strata": None if body["strata"] is None else _strata(body),
        "history": None if history is None else floats(history, "history", len(history)),
    }


def _strata(body: dict[str, Any]) -> StrataCounts:
    strata = StrataCounts(**body["strata"])
    expect(type(strata.column) in (str, NoneType) and set(map(type, strata[1:])) == {int}, "strata")
    expect(len(body["classes"]) == 2 and not body["intercept"], "strata")
    return strata


def _descriptions(body: dict[str, Any], spec: ModelSpec) -> dict[str, Any]:
    extents, spread, schema = body["extents"], body["curve_spread"], spec.schema
    if extents is not None:
        extents = floats(extents, "extents", schema.width, 3) if extents else np.zeros((0, 3))
        expect(len(extents) == schema.width and (np.diff(extents) >= 0).all(), "extents")
        for name, category in schema.categories.items():
            expect(0 <= extents[schema.features.index(name), 1] < category.width, "extents")
    if spread is not None or curves(spec):
        spread = floats(spread, "curve_spread", len(curves(spec)), len(body["centred_coef"]))
    learned = tuple(distinct(body["learned_from_y"], (str,), "learned_from_y"))
    means = None if body["centred_means"] is None else floats(body["centred_means"], "means", spec.size)
    return {"extents": extents, "learned_from_y": learned, "curve_spread": spread, "centred_means": means}
