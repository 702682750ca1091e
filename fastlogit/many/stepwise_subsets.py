"""Fits to subsets of a spec's terms, all on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastlogit.fitting.failures import Separated, separation_error
from fastlogit.fitting.fitter import Fitter
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.families.tile_pass import HESSIAN
from fastlogit.model.fitted import Model
from fastlogit.solver.cholesky import Cholesky, times_transposed
from fastlogit.solver.objective import Objective
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Status
from fastlogit.terms.spec import INTERCEPT, ModelSpec
from fastlogit.terms.term import NumericTerm

Subset = frozenset[str]  # the names of terms
_LEAST_PIVOT = 1e-9  # a column with less of its own counts for nothing in a score test


class Trial(NamedTuple):
    loss: float  # infinite if there is no estimate
    parameters: int
    coef: Array  # by design column of the whole spec


class Subsets:
    def __init__(self, whole: Fitter, settings: dict[str, Any]) -> None:
        self._whole, self._settings, self.spec = whole, settings, whole.training.spec
        self._tried: dict[Subset, Trial] = {}

    def _fitter(self, subset: Subset, **settings: Any) -> tuple[Fitter, list[int]]:
        """Also the whole spec's number for each of its design columns."""
        whole = self.spec
        terms = [term for term in whole.terms if term.name in subset]
        numeric = [j for term in terms if isinstance(term, NumericTerm) for j in whole.fitted_of[term.name]]
        spec = replace(whole, chosen=terms, centre=whole.centres[numeric])
        pairs = (zip(_columns(spec, t.name), _columns(whole, t.name), strict=True) for t in terms)
        places = [INTERCEPT, *(place for _, place in sorted(pair for own in pairs for pair in own))]
        bounds: Any = None
        if (limits := self._whole.penalties.bounds) is not None:
            slopes = spec.fitted[spec.slopes].tolist()
            bounds = {spec.labels[j]: tuple(limits[:, places[j]].tolist()) for j in slopes} or None
        training = replace(self._whole.training, spec=spec)
        return Fitter(training, self._whole.counter, **self._settings | {"bounds": bounds} | settings), places

    def trial(self, subset: Subset) -> Trial:
        if subset not in self._tried:
            # The tolerance of a fit with errors, since the criterion compares small differences.
            fitter, places = self._fitter(subset, covariance=None, tol=1e-6)
            solution, family = fitter.attempt(0.0), fitter.training.family
            coef = np.zeros((family.n_scores, self.spec.size))
            coef[:, places] = solution.coef
            count = (len(fitter.training.spec.fitted) - len(solution.basis.aliased)) * family.rank
            self._tried[subset] = Trial(
                solution.loss if solution.status is Status.OK else math.inf, count, coef
            )
        return self._tried[subset]

    def statistics(self, subset: Subset, names: Sequence[str]) -> dict[str, tuple[float, int]]:
        """Chi-square and df: the score test of each term outside `subset`, and the Wald test of each in it.

        Empty where the Hessian of all the terms is too large.
        """
        spec, training, coef = self.spec, self._whole.training, self.trial(subset).coef
        if coef.size > MAX_HESSIAN_SIZE:
            return {}
        point = Objective(training.source, training.family).at(coef.ravel(), mode=HESSIAN)
        assert point.hessian is not None
        starts = np.array([k * spec.size for k in range(len(coef)) if k != training.baseline])

        def entries(columns: Sequence[int]) -> Array:
            return (starts[:, None] + np.array(columns, np.int64)).ravel()

        held = [j for name, own in spec.fitted_of.items() if name in subset for j in own]
        matrix, found = point.hessian.matrix, {}
        root = _inverse_root(matrix, entries([INTERCEPT] * spec.intercept + held))
        overlap = times_transposed(matrix, np.ascontiguousarray(root.T))
        for name in names:
            own = entries(spec.fitted_of[name])
            if name in subset:
                variance, vector = np.einsum("ik,jk->ij", root[own], root[own]), point.coef[own]
            else:
                variance = matrix[np.ix_(own, own)] - np.einsum("ik,jk->ij", overlap[own], overlap[own])
                vector = point.gradient[own]
            scaled = np.einsum("ij,i->j", _inverse_root(variance, np.arange(len(own))), vector)
            found[name] = float((scaled**2).sum()), len(own)
        return found

    def model(self, subset: Subset, **fields: Any) -> Model:
        """It reads only the columns that its terms use."""
        fitter, _ = self._fitter(subset)
        try:
            model = fitter.model(0.0, fitter.solve(0.0), **fields)
        except Separated as separated:
            raise separation_error(fitter.training, separated.columns, False, True, None) from None
        spec, schema = model.spec, model.spec.schema
        used = {name for term in spec.terms for name in term.inputs}
        kept = [j for j, name in enumerate(schema.features) if name in used]
        narrow = replace(
            schema,
            width=len(kept),
            names=[schema.features[j] for j in kept],
            categories={name: own for name, own in schema.categories.items() if name in used},
            array_width=schema.width if schema.names is None else schema.array_width,
            gapped=schema.gapped & used,
        )
        return replace(
            model,
            spec=replace(spec, schema=narrow, chosen=None if self.spec.chosen is None else spec.chosen),
            extents=None if model.extents is None else model.extents[kept],
            learned_from_y=tuple(name for name in model.learned_from_y if name in used),
        )


def _columns(spec: ModelSpec, name: str) -> range:
    return spec.coded.get(name) or spec.fitted_of[name]


def _inverse_root(matrix: Array, free: Array) -> Array:
    return Cholesky(matrix, free, None, _LEAST_PIVOT, True).inverse_root(len(matrix))
