"""The file of many fits. docs/many-fits.md describes the format."""

import base64
import os
from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.many.general import OK, STATUSES
from fastlogit.many.record import KINDS, FitsRecord
from fastlogit.many.stack import ABSENT, ALIASED, FIXED, FREE, Stack
from fastlogit.model.expected import distinct, expect
from fastlogit.model.fitted import Model
from fastlogit.model.storage import FITS_FORMAT, LABEL, body_of, model_fields, write_document
from fastlogit.terms.category import Category
from fastlogit.terms.number import Number

_WHOLE = {"places": "<i8", "roles": "i1", "n_rows": "<i8", "n_passes": "<i8"}  # the others are "<f8"


def write(fits: FitsRecord, path: str | os.PathLike[str]) -> None:
    body = {
        "kind": fits.kind,
        "labels": list(fits.names),
        "status": fits.status.tolist(),
        "dropped": fits.dropped.tolist(),
        "terms": fits.terms,
        "classes": list(fits.classes),
        "by": list(fits.by),
        "stacks": [_stack_body(stack) for stack in fits.stacks],
        "models": [[place, body_of(model)] for place, model in sorted(fits.models.items())],
        "model": None if fits.model is None else body_of(fits.model),
    }
    write_document(path, FITS_FORMAT, body, fields_of)


def _stack_body(stack: Stack) -> dict[str, Any]:
    """Arrays are stored as their bytes: as text, the numbers of many fits would take minutes."""
    arrays = {name: getattr(stack, name).astype(_WHOLE.get(name, "<f8")) for name in Stack._fields[1:]}
    stored = {name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()}
    return {"template": body_of(stack.template)} | stored


def fields_of(body: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a `FitsRecord`, with everything checked that its methods rely on."""
    kind, by = body["kind"], distinct(body["by"], (str,), "by")
    expect(
        kind in KINDS and (kind == "group" or not by) and (kind == "draw") == (body["model"] is not None),
        "kind",
    )
    labels = body["labels"]
    if len(by) > 1:
        expect(all(type(label) is list and len(label) == len(by) for label in labels), "labels")
        expect({type(part) for label in labels for part in label} <= set(LABEL), "labels")
        labels = list(map(tuple, labels))
    count = len(distinct(labels, (tuple,) if len(by) > 1 else LABEL, "labels"))
    expect(type(body["status"]) is list and 0 < count == len(body["status"]), "status")
    codes, dropped = np.array(list(map(STATUSES.index, body["status"])), np.int8), np.array(body["dropped"])
    expect(dropped.dtype.kind == "i" and dropped.shape == (count,) and dropped.min() >= 0, "dropped")
    stacks = [_stack(stored) for stored in body["stacks"]]
    expect(all(type(place) is int for place, _ in body["models"]), "models")
    models = {place: Model(**model_fields(stored)) for place, stored in body["models"]}
    places = [*(place for stack in stacks for place in stack.places.tolist()), *models]
    expect(sorted(places) == np.flatnonzero(codes == OK).tolist(), "models")
    model = None if body["model"] is None else Model(**model_fields(body["model"]))
    terms, classes = distinct(body["terms"], (str,), "terms"), distinct(body["classes"], LABEL, "classes")
    examples, known = [*(stack.template for stack in stacks), *models.values()], set(terms)
    examples += [] if model is None else [model]
    for own in examples:
        expect(known.issuperset(own.terms), "terms")
        expect(set(own.labels) <= set(classes) if classes else len(own.labels) == 2, "classes")
    if kind != "target":  # they all read the same columns
        columns = {(*own.features, None, *own.levels) for own in examples}
        expect(len(columns) <= 1 and len(stacks) <= (not classes), "columns")
    if model is not None:
        expect(terms[: len(model.terms)] == model.terms, "terms")
        expect(all(stack.template.spec.labels == model.spec.labels for stack in stacks), "terms")
    return {
        "kind": kind,
        "names": tuple(labels),
        "codes": codes,
        "dropped": dropped,
        "stacks": stacks,
        "models": models,
        "terms": terms,
        "classes": tuple(classes),
        "by": tuple(by),
        "model": model,
    }


def _stack(stored: dict[str, Any]) -> Stack:
    template = Model(**model_fields(stored["template"]))
    spec, size = template.spec, template.spec.size
    expect(
        len(template.labels) == 2 and all(type(term) in (Number, Category) for term in spec.terms), "stack"
    )
    square = (0, 0) if template.errors is None else (size, size)
    shapes = dict.fromkeys(("roles", "coef", "means", "spread"), (size,)) | {
        "centres": (spec.n_numeric,),
        "covariance": square,
    }
    flat = {
        name: np.frombuffer(base64.b64decode(stored[name], validate=True), _WHOLE.get(name, "<f8"))
        for name in Stack._fields[1:]
    }
    arrays: dict[str, Array] = {}
    for name, values in flat.items():
        expect(np.isfinite(values).all(), name)
        arrays[name] = values.astype(values.dtype.newbyteorder("=")).reshape(
            len(flat["places"]), *shapes.get(name, ())
        )
    stack = Stack(template, **arrays)
    expect(len(stack.places) and (stack.n_observations > 0).all(), "n_observations")
    expect((np.einsum("fjj->fj", stack.covariance) >= 0).all(), "covariance")
    roles = stack.roles
    expect((roles[:, 0] == (FREE if spec.intercept else FIXED)).all(), "roles")
    expect(np.isin(roles[:, size - spec.n_numeric :], (FREE, ALIASED)).all(), "roles")
    for name, columns in spec.coded.items():
        present = roles[:, columns] != ABSENT
        baseline = present & (np.cumsum(present, axis=1) == 1) & (name in spec.baselines)
        expect(present.any(axis=1).all() and ((roles[:, columns] == FIXED) == baseline).all(), "roles")
        expect(np.isin(roles[:, columns], (FREE, ALIASED, FIXED, ABSENT)).all(), "roles")
    return stack
