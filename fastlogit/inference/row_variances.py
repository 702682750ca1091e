"""The covariance of each row's scores."""

from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from fastlogit.design.design import Design
from fastlogit.design.entries import as_sparse
from fastlogit.inputs.arrays import Array
from fastlogit.model.covariance import Covariance
from fastlogit.model.record import Record

_WIDEST_DENSE = 128  # design columns; a wider design is mostly zeros, unless they are all numbers
_BLOCK_NUMBERS, _SPARSE_BLOCK_NUMBERS = 1 << 17, 1 << 22


def centred(model: Record, coef: Array) -> Array:
    """From rows of coefficients as users see them, to those of the centred design."""
    spec, scores = model.spec, model.estimated_scores
    out = np.zeros((len(coef), *model.centred_coef.shape))
    out[:, np.array(scores)[:, None], spec.fitted] = coef.reshape(len(coef), len(scores), -1)
    out[..., 0] += np.einsum("ikj,j->ik", out, spec.centres)
    return out.reshape(len(coef), -1)


class RowVariances:
    def __init__(self, model: Record, covariance: Covariance | None, is_sparse: bool) -> None:
        spec, classes = model.spec, len(model.centred_coef)
        self._model, self._covariance, self._matrix = model, covariance, None
        if covariance is None:
            self.block_rows = max(256, _BLOCK_NUMBERS // (4 * classes))
        elif spec.size <= _WIDEST_DENSE or (spec.size < 2 * spec.n_numeric and not is_sparse):
            # Of the centred design's coefficients, by score and column.
            matrix = centred(model, centred(model, np.nan_to_num(covariance.dense())).T)
            self._matrix = matrix.reshape(classes, spec.size, classes, spec.size)
            self.block_rows = max(64, _BLOCK_NUMBERS // (classes * max(classes, spec.size)))
        else:
            self.block_rows = max(1024, _SPARSE_BLOCK_NUMBERS // len(covariance))

    def entries(self, design: Design) -> Any:
        """The design's values, as an array or a sparse one, and centred."""
        if self._covariance is None:
            return np.ones((design.rows, 1))
        return as_sparse(design) if self._matrix is None else design.times(np.eye(design.size))

    def of(self, design: Design) -> Array:
        """By score, score and row; NaN without a covariance."""
        classes = len(self._model.centred_coef)
        if self._covariance is None:
            return np.broadcast_to(np.nan, (classes, classes, design.rows))
        if self._matrix is None:
            return self._of_sparse(self._covariance, as_sparse(design))
        out = np.empty((classes, classes, design.rows))
        for k, m in combinations_with_replacement(range(classes), 2):
            out[k, m] = out[m, k] = design.quadratic(self._matrix[k, :, m])
        return out

    def _of_sparse(self, covariance: Covariance, entries: Any) -> Array:
        from scipy.sparse import csr_array, hstack

        spec, scores, classes = self._model.spec, self._model.estimated_scores, len(self._model.centred_coef)
        x = (entries + entries[:, [0]] @ csr_array(spec.centres[None]))[:, spec.fitted]

        def variance_of_sum(*added: int) -> Array:
            parts = [x if k in added else csr_array(x.shape) for k in scores]
            return covariance.quadratic(csr_array(hstack(parts, format="csr")))

        out = np.zeros((classes, classes, x.shape[0]))
        for k in scores:
            out[k, k] = variance_of_sum(k)
        for k, m in combinations(scores, 2):
            out[k, m] = out[m, k] = (variance_of_sum(k, m) - out[k, k] - out[m, m]) / 2
        return out
