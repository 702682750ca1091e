import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import fastlogit as fl


@pytest.mark.parametrize("counts", [(990, 10), (7, 3), (50, 33, 17), (3,) * 300])
@pytest.mark.parametrize("shares", [(0.6, 0.2, 0.2), (0.75, 0, 0.25), (0.9, 0.1, 0)])
def test_each_row_falls_in_one_part_and_each_class_keeps_its_share(counts, shares):
    y = np.random.default_rng(0).permutation(np.repeat(range(len(counts)), counts))
    parts = fl.split(y, validation=shares[1], test=shares[2])
    assert_array_equal(np.sort(np.concatenate(parts)), np.arange(len(y)))
    for rows, share in zip(parts, shares, strict=True):
        assert abs(len(rows) - share * len(y)) <= (share > 0)
        assert abs(np.bincount(y[rows], minlength=len(counts)) - share * np.array(counts)).max() < 2
        assert (np.diff(rows) > 0).all()


def test_the_seed_alone_decides_the_split():
    y = np.random.default_rng(0).choice(list("zebra"), 200).tolist()
    forms = [np.array(y), pd.Series(y), pd.Categorical(y, list("rabez")), pl.Series(y), pa.array(y)]
    for form in forms:
        assert_array_equal(fl.split(form).test, fl.split(y, seed=0).test)
    assert not np.array_equal(fl.split(y, seed=1).test, fl.split(y).test)
    assert not np.array_equal(fl.split(y, seed=None).test, fl.split(y, seed=None).test)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1], {"validation": 0.5, "test": 0.5}, "no rows to train"),
        ([0, 1], {"test": 20}, "test must be"),
        ([0, 1], {"seed": -1}, "seed"),
        ([0, 1, None], {}, "missing"),
        ([0.1, 0.5, 0.7], {}, "continuous"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.split(y, **options)
