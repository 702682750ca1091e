"""Reduce any library's result to a few numbers, so that results can be compared. None of this is timed."""

import json
import pickle
from pathlib import Path

import numpy as np

import fastlogit as fl
from benchmarks import reference
from benchmarks.libraries import arrow_parquet


def numbers(data, result):
    """Every number of a short result; of a long one, the mean and an even sample."""
    if isinstance(result, tuple):
        return [value for part in result for value in numbers(data, part)]
    values = np.asarray(result, float).ravel()
    return (
        values.tolist()
        if len(values) <= 10
        else [float(values.mean()), *values[:: len(values) // 7].tolist()]
    )


def nothing(data, result):
    return []


def _parameters(model):
    """The coefficients, with a row a class if there are several, and the intercept."""
    if isinstance(model, Path):
        model = fl.load(model) if model.suffix == ".json" else pickle.loads(model.read_bytes())
    if isinstance(model, tuple):
        intercept, coef = model[:2]
    elif hasattr(model, "params"):
        intercept, coef = model.params[0], model.params[1:]
    elif hasattr(model, "steps"):
        return _parameters(model[-1])
    elif hasattr(model, "coef_"):
        intercept, coef = model.intercept_, model.coef_
    else:
        intercept, coef = model.intercept, model.coef
    return np.squeeze(np.asarray(coef, float)), np.squeeze(np.asarray(intercept, float))


def objective(data, model):
    return [float(data.objective(*_parameters(model), data.alpha))]


def path_objectives(data, models):
    steps = list(zip(models, data.path_alphas, strict=True))[::-7]
    return [float(data.objective(*_parameters(model), alpha)) for model, alpha in steps]


def excess_at_chosen_alpha(data, result):
    """How far a selected model is above its optimum. Folds differ by library, so the chosen alpha may too."""
    model, alpha = result
    coef, intercept = _parameters(model)
    p = reference.sigmoid(data.logits_at(coef, intercept))
    design = np.column_stack([np.ones(len(p)), data.X])
    ridge = np.r_[0, np.full(len(coef), alpha)]
    slope = (p - data.y) @ design + ridge * np.r_[0, coef]
    design *= np.sqrt(p * (1 - p))[:, None]
    return [float(slope @ np.linalg.solve(design.T @ design + np.diag(ridge), slope) / 2 / len(p))]


def area(data, curve):
    return [float(np.trapezoid(curve[1], curve[0]))]


def best_product(data, curve):
    return [float(np.nanmax(curve[0] * curve[1]))]


def part_sizes(data, parts):
    return [len(part) / data.rows for part in parts]


def written_scores(data, path):
    return numbers(data, arrow_parquet.read_table(path, columns=["probability"])[0])


def printed_auroc(data, printed):
    return [json.loads(printed)["auroc"]]
