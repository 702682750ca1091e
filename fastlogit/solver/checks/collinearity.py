"""Columns that the earlier ones explain, wholly or nearly.

A Gram matrix cannot tell the two apart, because it squares the condition number. So each suspect is
replaced by what a regression on the earlier columns leaves of it, computed row by row. If that is
mere rounding, the column is aliased. If not, the fit goes on with it, as accurately as by QR.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.source import Source
from fastlogit.inputs.arrays import Array
from fastlogit.kernels.matrix.algebra import WEAK_PIVOT
from fastlogit.solver.cholesky import ROUNDING_FLOOR
from fastlogit.solver.elimination import gram_of
from fastlogit.solver.hessian import Hessian
from fastlogit.solver.penalty import Penalty

if TYPE_CHECKING:
    from fastlogit.solver.problem import Problem

_MOST_ROUNDS = 4
_ALIAS_TOLERANCE = 1e-11  # of a column's spread, as in R's glm
_NEGLIGIBLE = 1e-6  # a column's part in a combination, against the largest


class Basis(NamedTuple):
    """Each column in `replaced` gives way to a combination of the columns, appended to the design."""

    replaced: list[int]
    combinations: Array
    aliased: list[int]

    @classmethod
    def plain(cls, size: int) -> "Basis":
        return cls([], np.zeros((0, size)), [])

    def source(self, source: Source) -> Source:
        if not self.replaced:
            return source
        shape, added = source.shape, len(self.replaced)
        stage = partial(_append_combinations, self.combinations)
        return source.then(stage, size=shape.size + added, numeric=shape.numeric + added)

    def order(self, columns: Array) -> Array:
        """The working columns that stand for the given ones."""
        size = self.combinations.shape[1]
        places = np.arange(size)
        places[self.replaced] = size + np.arange(len(self.replaced))
        return places[columns[~np.isin(columns, self.aliased)]]

    def penalty(self, penalty: Penalty) -> Penalty:
        if not self.replaced and not self.aliased:
            return penalty
        originals = np.append(np.arange(len(penalty.ridge)), self.replaced).astype(np.int64)
        return penalty.only(originals)._replace(free=self.order(penalty.free))

    def to_original(self, coef: Array) -> Array:
        """From working coefficients, along the last axis."""
        size = self.combinations.shape[1]
        if not self.replaced:
            return coef
        return coef[..., :size] + np.einsum("...i,ij->...j", coef[..., size:], self.combinations)

    def to_working(self, coef: Array) -> Array:
        """From original coefficients, a row for each score. A combination uses only earlier columns."""
        if not self.replaced:
            return coef
        coef, added = coef.copy(), np.zeros((len(coef), len(self.replaced)))
        for i in reversed(range(len(self.replaced))):
            added[:, i] = coef[:, self.replaced[i]]
            coef -= added[:, i, None] * self.combinations[i]
        return np.hstack([coef, added])


def _append_combinations(combinations: Array, block: Block) -> Block:
    return block._replace(design=block.design.with_columns(block.design.times(combinations)))


def find_aliases(problem: "Problem") -> Basis:
    """Leave out unconstrained columns that earlier ones explain; untangle those that they nearly do."""
    source, (_, squares) = problem.objective.source, problem.objective.moments()
    plain, columns = Basis.plain(source.shape.size), problem.unconstrained_columns()
    levels, rounding = problem.objective.levels, problem.rounding()

    def gram_in(basis: Basis) -> Hessian:
        problem.objective.counter.add()
        return gram_of(basis.source(source), levels)

    basis = untangle(plain, columns, gram_in, rounding)
    if levels is None:
        return basis
    # An eliminated category counts as first. Where it is not, some of its levels must give way instead.
    explained = [column for column in basis.aliased if column not in levels]
    before = columns[: np.flatnonzero(np.isin(columns, levels)).max(initial=0)]
    if not np.isin(explained, before).any():
        return basis
    vanishing = _vanishing_combinations(basis, gram_in(basis).on(basis.order(columns)), explained)
    latest = columns[_last_entries((vanishing * np.sqrt(squares))[:, columns])].tolist()
    aliased = [column for column in basis.aliased if column in levels] + latest
    return untangle(plain._replace(aliased=aliased), columns, gram_in, rounding)


def _vanishing_combinations(basis: Basis, gram: Hessian, explained: list[int]) -> Array:
    """Each explained column, less its regression on the free ones."""
    combinations = np.zeros((len(explained), len(gram.diagonal())))
    for combination, column in zip(combinations, explained, strict=True):
        combination[column] = 1
        combination -= gram.solve(gram.times(combination))
    return basis.to_original(combinations)


def _last_entries(rows: Array) -> list[int]:
    """The places at which combinations of these rows can end, by Gaussian elimination from the right."""

    def end(row: Array) -> int:
        row /= max(np.abs(row).max(), 1e-300)
        return int(np.flatnonzero(np.abs(row) > _NEGLIGIBLE).max(initial=-1))

    ends, found = np.array([end(row) for row in rows]), []
    while (last := int(ends.max())) >= 0:
        tied = np.flatnonzero(ends == last)
        pivot = tied[np.abs(rows[tied, last]).argmax()]
        for other in tied[tied != pivot]:
            rows[other] -= rows[other, last] / rows[pivot, last] * rows[pivot]
            ends[other] = end(rows[other, :last])
        ends[pivot] = -1
        found.append(last)
    return found


def untangle(
    basis: Basis, columns: Array, gram_in: Callable[[Basis], Hessian], rounding: Array | None = None
) -> Basis:
    """A basis in which the `columns` are well conditioned.

    `rounding` is the length of the rounding error in each column. Without it, none is aliased.
    """
    size = basis.combinations.shape[1]
    spread = None
    for _ in range(_MOST_ROUNDS):
        kept, order = columns[~np.isin(columns, basis.aliased)], basis.order(columns)
        gram = gram_in(basis)
        lengths = gram.diagonal()[order]
        spread = gram.diagonal()[:size] if spread is None else spread
        noise = np.zeros(len(order))
        if rounding is not None:
            inherited = np.append(rounding**2, np.einsum("ij,j->i", basis.combinations**2, rounding**2))
            noise = np.maximum(_ALIAS_TOLERANCE**2 * spread[kept], inherited[order])
        floors = np.maximum(WEAK_PIVOT, noise / np.maximum(lengths, 1e-300))
        factor = gram.on(order).factored(floors, drop=True)
        weak = factor.pivots <= floors
        empty = (factor.pivots + ROUNDING_FLOOR) * lengths <= noise
        combinations = dict(zip(basis.replaced, basis.combinations, strict=True))
        for place in np.flatnonzero(weak & ~empty).tolist():
            combination = -factor.regression(place)
            combination[order[place]] = 1
            combinations[kept[place]] = basis.to_original(combination)
        aliased = [*basis.aliased, *(kept[weak & empty].tolist() if rounding is not None else [])]
        replaced = [column for column in kept.tolist() if column in combinations and column not in aliased]
        basis = Basis(replaced, np.array([combinations[c] for c in replaced]).reshape(-1, size), aliased)
        if not (weak & ~empty).any():
            break
    return basis
