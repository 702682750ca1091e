"""Sparse rows with 32-bit and 64-bit indices share their machine code."""

import numpy as np
from scipy.sparse import csr_array

import fastlogit as fl
from fastlogit.kernels.families import binomial


def test_either_width_gives_the_same_fit_from_the_same_code():
    X, y = csr_array(np.random.default_rng(0).normal(-1, 1, (300, 20)).clip(0)), np.arange(300) % 3 == 0
    coefs, compiled = [], []
    for index in (np.int32, np.int64):
        X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
        coefs.append(fl.fit(X, y, alpha=1).coef)
        compiled.append(len(binomial.accumulate.signatures))
    np.testing.assert_array_equal(*coefs)
    assert compiled[0] == compiled[1]
