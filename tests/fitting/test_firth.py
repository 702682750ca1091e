import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastlogit as fl
from tests.fitting.oracles import firth, problem, stacked


@pytest.mark.parametrize(
    "counts", [(3, 1, 0, 2), (5, 0, 0, 5), (40, 7, 9, 30), (1, 0, 0, 1), (10**6, 0, 3, 4)]
)
def test_a_two_by_two_table_gains_a_half_in_each_cell(counts):
    a, b, c, d = np.add(counts, 0.5)
    model = fl.fit([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=counts, weight_kind="counts", firth=True)
    assert_allclose(stacked(model)[0], np.log([b / a, a * d / (b * c)]), rtol=1e-7)


def test_each_level_gains_a_half_of_each_class():
    frame = pd.DataFrame({"g": list("aaaabbbcc"), "y": [0, 0, 1, 1, 1, 1, 1, 0, 0]})
    model = fl.fit(frame, "y", firth=True)
    assert_allclose(model.probability({"g": list("abc")}), [2.5 / 5, 3.5 / 4, 0.5 / 3], rtol=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("separation", ["none", "quasi", "complete"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_against_a_plain_iteration(separation, seed, form):
    X, y = problem(rows=79, columns=3, seed=seed)
    if separation == "quasi":
        X[:, 0] = y * (X[:, 0] > 1)
    elif separation == "complete":
        y = 1 * (X[:, 0] + X[:, 1] > 0.5)
    table, (coef, se) = fl.fit(form(X), y, firth=True).coefficients(), firth(X, y)
    assert_allclose(table["coef"], coef, rtol=1e-7)
    assert_allclose(table["se"], se, rtol=1e-7)


def test_with_weights_an_offset_and_an_aliased_column():
    X, y = problem(rows=40, columns=2)
    weight, offset = 1 + np.arange(40) % 3, np.linspace(-1, 2, 40)
    with pytest.warns(fl.FastlogitWarning, match="x2"):
        model = fl.fit(
            np.column_stack([X, X.sum(axis=1)]), y, sample_weight=weight, offset=offset, firth=True
        )
    assert_allclose(stacked(model)[0], [*firth(X, y, weight, offset)[0], 0], rtol=1e-7)


@pytest.mark.parametrize(("classes", "options"), [(3, {}), (2, {"alpha": 1}), (2, {"bounds": (0, 1)})])
def test_refusals(classes, options):
    with pytest.raises(fl.InputError, match="firth=True"):
        fl.fit(*problem(classes=classes), firth=True, **options)
