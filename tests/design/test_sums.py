"""Each kind of matrix under each family, against the same sums written out in NumPy."""

from contextlib import ExitStack

import numpy as np
import pytest
import scipy.sparse
from scipy.special import log_softmax

from fastlogit.design.block import Block
from fastlogit.design.design import design_of
from fastlogit.design.source import Source
from fastlogit.families import family_for
from fastlogit.families.family import SAMPLE_RUN
from fastlogit.inputs.features import read_features
from fastlogit.kernels.families.tile_pass import DIAGONAL, HESSIAN
from fastlogit.solver.objective import Objective
from fastlogit.training.prepare import prepare


def design_and_twin(kind, n, width, random):
    X, centre = random.normal(size=(n, width)), random.normal(size=width)
    if kind == "sparse":
        X *= random.random(X.shape) < 0.3
        return design_of(n, np.zeros(0), sparse=read_features(scipy.sparse.csr_array(X)).sparse), X
    if kind == "categories":
        a, b = random.integers(0, 3, n).astype(np.uint8), random.integers(0, 4, n).astype(np.int32)
        categories = [(a, np.arange(1, 4)), (b, np.arange(4, 8))]
        design = design_of(n, centre, None, [column.copy() for column in X.T], categories, 7)
        return design, np.c_[np.eye(3)[a], np.eye(4)[b], X - centre]
    if kind == "many levels":
        a, b = random.integers(0, 40, n).astype(np.uint8), random.integers(0, 30, n).astype(np.uint8)
        design = design_of(n, centre, X, (), [(a, np.arange(1, 41)), (b, np.arange(41, 71))], 70)
        return design, np.c_[np.eye(40)[a], np.eye(30)[b], X - centre]
    X = X.astype(np.float32) if kind == "float32" else np.asarray(X, order=kind)
    return design_of(n, centre, X), X - centre


@pytest.mark.parametrize("kind", ["C", "F", "float32", "categories", "many levels", "sparse"])
@pytest.mark.parametrize("outputs", [1, 4])
@pytest.mark.parametrize(("n", "width"), [(1, 1), (77, 3), (513, 9), (300, 203), (9001, 16)])
@pytest.mark.parametrize("step", [1, 3])
def test_sums_match_numpy(kind, outputs, n, width, step):
    random = np.random.default_rng(n)
    design, X = design_and_twin(kind, n, width, random)
    y, weight = random.integers(0, max(2, outputs), n), random.random(n)
    objective = Objective(Source.of(Block(design, y, weight)), family_for(outputs))
    X = np.c_[np.ones(n), X]
    objective.start_at(np.zeros(outputs * X.shape[1]))
    np.testing.assert_allclose(objective.moments(), [weight @ X, weight @ X**2], rtol=1e-11, atol=1e-10)
    assert objective.counter.count == 1
    objective, weight = objective.sampled(step), weight * step * (np.arange(n) // SAMPLE_RUN % step == 0)
    coef, direction = random.normal(size=(2, outputs * X.shape[1])) / np.sqrt(width)

    scores = X @ coef.reshape(outputs, -1).T
    log_p = log_softmax(np.c_[0 * scores, scores] if outputs == 1 else scores, axis=1)
    p = np.exp(log_p)[:, -outputs:]
    residuals = p - np.eye(log_p.shape[1])[y][:, -outputs:]
    bends = weight[:, None, None] * p[:, :, None] * (np.eye(outputs) - p[:, None])
    hessian = np.block([[(X.T * bends[:, a, b]) @ X for b in range(outputs)] for a in range(outputs)])

    point = objective.at(coef, direction, HESSIAN)
    changes = X[weight > 0] @ direction.reshape(outputs, -1).T
    pairs = [
        (point.loss, -weight @ log_p[np.arange(len(y)), y]),
        (point.gradient, ((residuals.T * weight) @ X).ravel()),
        (objective.at(coef).gradient, point.gradient),
        (point.hessian.matrix, hessian),
        (point.max_change, np.abs(changes).max() if outputs == 1 else np.ptp(changes, axis=1).max()),
        (objective.hessian_times(coef, direction), hessian @ direction),
        (
            objective.at(coef, mode=DIAGONAL).diagonal[:, 1].ravel(),
            hessian.diagonal(),
        ),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-10)


@pytest.mark.parametrize("kind", ["C", "F", "float32", "categories", "sparse"])
@pytest.mark.parametrize(("n", "width"), [(1, 1), (77, 3), (300, 203), (9001, 16)])
def test_products_match_numpy(kind, n, width):
    random = np.random.default_rng(n)
    design, X = design_and_twin(kind, n, width, random)
    rows = slice(n // 3, n)
    design, X = design.cut(rows), np.c_[np.ones(n), X][rows]
    vectors, groups = random.normal(size=(len(X), 7)), random.integers(0, 5, len(X))
    pairs = [
        (design.transposed_times(vectors), vectors.T @ X),
        (design.gram(vectors[:, :2]), [(X.T * v) @ X for v in vectors.T[:2]]),
        (design.moments(vectors), [[v @ X, v @ X**2] for v in vectors.T]),
        (design.sums_by_group(vectors, groups, 5), [(np.eye(5)[groups].T * v) @ X for v in vectors.T]),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-10)


@pytest.mark.parametrize("classes", [3, 9, 10, 14])
@pytest.mark.parametrize("kind", ["C", "categories"])
def test_the_hessian_of_many_classes_matches_numpy(kind, classes):
    """Their Gram matrices are added up in batches, and those of some rows of a design in place."""
    random, rows = np.random.default_rng(classes), slice(101, 700)
    design, X = design_and_twin(kind, 700, 6, random)
    X, y = np.c_[np.ones(700), X][rows], random.integers(0, classes, 599)
    coef = random.normal(size=(classes, X.shape[1])) / 3
    p = np.exp(log_softmax(X @ coef.T, axis=1))
    expected = np.einsum("iab,ij,ik->ajbk", p[:, :, None] * (np.eye(classes) - p[:, None]), X, X)
    objective = Objective(Source.of(Block(design.cut(rows), y)), family_for(classes))
    assert objective.quickest_source.shape.scattered == 0
    found = objective.hessian_at(coef.ravel()).matrix
    np.testing.assert_allclose(found, expected.reshape(found.shape), rtol=1e-11, atol=1e-10)


@pytest.mark.parametrize("classes", [2, 4])
def test_residuals_match_numpy(classes):
    random, family = np.random.default_rng(1), family_for(classes)
    scores, y, weight = (
        random.normal(size=(301, family.n_scores)),
        random.integers(0, classes, 301),
        random.random(301),
    )
    log_p = log_softmax(np.c_[0 * scores, scores] if classes == 2 else scores, axis=1)
    loss, residuals = family.loss_and_residuals(scores, Block(design_of(301, np.zeros(0)), y, weight))
    assert loss == pytest.approx(-weight @ log_p[np.arange(301), y], rel=1e-13)
    expected = weight[:, None] * (np.exp(log_p) - np.eye(classes)[y])
    np.testing.assert_allclose(residuals, expected[:, -family.n_scores :], atol=1e-15)


def test_bits_do_not_depend_on_where_columns_lie_in_memory():
    random = np.random.default_rng(0)
    values, y, coef = random.normal(size=(2, 5000)), random.integers(0, 2, 5000), random.normal(size=3)
    gradients = []
    for columns in (values, values[::-1].copy()[::-1]):
        design = design_of(5000, np.zeros(2), numbers=list(columns))
        gradients.append(Objective(Source.of(Block(design, y)), family_for(2)).at(coef).gradient)
    np.testing.assert_array_equal(*gradients)


@pytest.mark.parametrize("width", [1, 3, 8, 13, 70])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_a_row_scores_the_same_bits_in_any_layout_and_any_place(width, dtype):
    random = np.random.default_rng(width)
    X = (9 * random.normal(size=(2003, width))).astype(dtype)
    centre, coef = random.normal(size=width), random.normal(size=(1, 1 + width))
    alone = [design_of(1, centre, row[None]).times(coef)[0] for row in X]
    np.testing.assert_allclose(alone, coef[:, :1] + (X - centre) @ coef[:, 1:].T, atol=1e-11)
    for stored in (X, np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], np.c_[X, X][:, :width]):
        np.testing.assert_array_equal(design_of(len(X), centre, stored).times(coef), alone)
    apart = design_of(len(X), centre, numbers=[column.copy() for column in X.T])
    np.testing.assert_array_equal(apart.times(coef), alone)


def test_a_sample_of_splines_keeps_the_far_tail_and_counts_it_once():
    random = np.random.default_rng(0)
    x, y = np.exp(2 * random.normal(size=60_000)), random.random(60_000) < 0.3
    with ExitStack() as cleanup:
        training = prepare({"x": x, "y": y}, "y ~ spline(x)", {}, cleanup)
        objective, zeros = Objective(training.source, training.family), np.zeros(training.spec.size)
        whole, sampled = (o.hessian_at(zeros).diagonal() for o in (objective, objective.sampled(13)))
    np.testing.assert_allclose(sampled, whole, rtol=0.1)
