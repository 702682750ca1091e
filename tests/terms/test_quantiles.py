from dataclasses import dataclass
from operator import methodcaller

import numpy as np
import pytest

from fastlogit.design.block import Block
from fastlogit.design.design import intercept_design
from fastlogit.inputs.features import Features
from fastlogit.terms.quantiles import quantiles

SHARES = [0, 0.001, 0.2, 1 / 3, 0.5, 0.8, 0.999, 1]
COLUMNS = {
    "normal": lambda random, n: random.normal(size=n),
    "timestamps": lambda random, n: 1.7e9 + random.random(n),
    "ties": lambda random, n: random.poisson(2, n).astype(np.int16),
    "zeros of both signs": lambda random, n: random.normal(size=n).round(),
    "every magnitude": lambda random, n: random.normal(size=n) * 10.0 ** random.uniform(-320, 300, n),
    "adjacent floats": lambda random, n: 1 + random.integers(0, 5, n) * 2.0**-52,
    "strided float32": lambda random, n: random.lognormal(size=2 * n).astype(np.float32)[::2],
    "gaps": lambda random, n: np.where(np.arange(n) % 3 == 1, np.nan, random.normal(size=n)),
}


@dataclass
class Found:
    values: np.ndarray
    reads: int


def find(values, weight=None, parts=1, repeats=False):
    blocks = []
    for rows in np.array_split(np.arange(len(values)), parts):
        span = slice(rows[0], rows[-1] + 1) if len(rows) else slice(0, 0)
        columns = Features(len(rows), columns={"x": values[span]})
        own = None if weight is None else weight[span]
        design = intercept_design(len(rows))
        blocks.append(Block(design, np.zeros(len(rows)), own, columns=columns, repeats=repeats))
    learner, answer, reads = quantiles(methodcaller("column", "x"), SHARES), None, 0
    while True:
        try:
            question = learner.send(answer)
        except StopIteration as done:
            return Found(done.value, reads)
        answer, *others = map(question.summarise, blocks)
        for other in others:
            answer = question.merge(answer, other)
        reads += 1


@pytest.mark.parametrize("rows", [1, 2, 7, 1000, 100_001])
@pytest.mark.parametrize("kind", COLUMNS)
def test_quantiles_are_numpys_in_any_order_and_parts(kind, rows):
    random = np.random.default_rng(rows)
    values = COLUMNS[kind](random, rows)
    found = find(values)
    np.testing.assert_allclose(found.values, np.nanquantile(values.astype(float), SHARES), rtol=1e-13)
    assert found.reads <= (6 if kind == "every magnitude" else 4)
    np.testing.assert_array_equal(find(random.permutation(values), parts=3).values, found.values)


def test_rows_without_weight_are_skipped():
    random = np.random.default_rng(0)
    values, weight = random.normal(size=5000), random.integers(0, 3, 5000) / 2
    np.testing.assert_allclose(
        find(values, weight).values, np.quantile(values[weight > 0], SHARES), rtol=1e-13
    )


@pytest.mark.parametrize("rows", [7, 1000, 20_000])
@pytest.mark.parametrize("kind", COLUMNS)
def test_counts_give_the_quantiles_of_the_repeated_rows(kind, rows):
    random = np.random.default_rng(rows)
    values, counts = COLUMNS[kind](random, rows), random.integers(0, 6, rows)
    found = find(values, counts.astype(float), parts=2, repeats=True)
    np.testing.assert_array_equal(found.values, find(np.repeat(values, counts)).values)


def test_a_column_of_gaps_has_no_quantiles():
    assert np.isnan(find(np.full(5, np.nan)).values).all()
