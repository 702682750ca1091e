"""Errors clustered two ways: those of each way, less those of the cells that the two share."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastlogit.design.block import Block
from fastlogit.design.groups import keys_of
from fastlogit.design.source import Source
from fastlogit.errors import InputError, warn
from fastlogit.inference.covariance import ErrorKind, error_fields
from fastlogit.inputs.arrays import Array
from fastlogit.model.covariance import DenseCovariance
from fastlogit.solver.problem import MAX_HESSIAN_SIZE, Problem, Solution
from fastlogit.training.grouping import Grouping
from fastlogit.training.training import Training

_NOTICEABLE = 1e-6  # a change in a variance, as a share of it


class Cells(NamedTuple):
    """The combinations of groups that rows have, in some columns of their keys."""

    columns: list[int]
    groups: int
    codes: Array  # sorted
    are_rows: bool  # no two rows with weight share one

    @classmethod
    def of(cls, source: Source, grouping: Grouping, columns: list[int] | None = None) -> "Cells":
        """By default, in the clustered columns."""
        columns = columns or grouping.clustered
        by_part, rows = zip(
            *source.parts.gather(partial(_distinct_cells, columns, grouping.size)), strict=True
        )
        codes = by_part[0] if len(by_part) == 1 else _distinct(np.concatenate(by_part))
        return cls(columns, grouping.size, codes, len(codes) == sum(rows))

    def in_block(self, block: Block) -> tuple[Array, Array]:
        """The numbers of its cells, and each row's place among them. A row without weight may get any."""
        own, places = np.unique(_cells(self.columns, self.groups, block), return_inverse=True)
        numbers = np.searchsorted(self.codes[:-1], own)  # which is quick only for sorted values
        is_new = np.diff(numbers, prepend=-1) > 0
        return numbers[is_new], (np.cumsum(is_new) - 1)[places]

    def as_clusters(self, block: Block) -> Block:
        numbers, places = self.in_block(block)
        return block._replace(group=numbers[places])


def _cells(columns: list[int], groups: int, block: Block) -> Array:
    codes = keys_of(block).shared_codes()
    return codes[:, columns[0]].astype(np.int64) * groups + codes[:, columns[-1]]


def _distinct_cells(columns: list[int], groups: int, block: Block) -> tuple[Array, int]:
    """Also the number of rows with weight."""
    cells = _cells(columns, groups, block)
    cells = cells if block.weight is None else cells[block.weight > 0]
    return _distinct(cells), len(cells)


def _distinct(values: Array) -> Array:
    """Where most values differ, a sort is many times faster than the hash table of `np.unique`."""
    values.sort()
    return values[np.append(True, values[1:] != values[:-1])[: len(values)]]


def without_negative_variance(covariance: Array) -> Array:
    """A difference of covariances need not be one. As Cameron, Gelbach and Miller (2011) advise."""
    scale = np.sqrt(np.abs(covariance.diagonal())) + 1e-150
    if np.linalg.eigvalsh(covariance / scale / scale[:, None]).min(initial=0) >= -1e-12:
        return covariance
    values, vectors = np.linalg.eigh(covariance)
    fixed = covariance - np.einsum("ik,k,jk->ij", vectors, np.minimum(values, 0), vectors)
    if (np.abs(fixed.diagonal() - covariance.diagonal()) > _NOTICEABLE * scale**2).any():
        warn(
            "The two-way covariance had negative eigenvalues, which were set to zero. "
            "That is a sign of too few clusters in one of the two."
        )
    return (fixed + fixed.T) / 2


def two_way_error_fields(
    training: Training, grouping: Grouping, problem: Problem, solution: Solution
) -> dict[str, Any]:
    """Without absorbed effects. Like one way's, it is times G / (G - 1), for the fewer clusters."""
    if len(training.spec.fitted) * training.family.rank > MAX_HESSIAN_SIZE:
        raise InputError(
            f"Two-way errors take at most {MAX_HESSIAN_SIZE:,} coefficients. "
            "Pass a large category as absorb=, or cluster one way."
        )
    ways, total, clusters = [], np.zeros(()), len(training.clusters or ())
    for columns in [*([c] for c in grouping.clustered), grouping.clustered]:
        cells = Cells.of(training.rows, grouping, columns)
        count: Any = range(len(cells.codes))
        one_way = replace(training, rows=training.rows.by_part(cells.as_clusters), clusters=count)
        ways.append(
            error_fields(one_way, problem, solution, ErrorKind("clustered", is_tested=len(columns) == 1))
        )
        if "errors" not in ways[-1]:
            return ways[-1]
        total = total + ways[-1]["errors"].dense() * (1 - 1 / len(count)) * (1 if len(columns) == 1 else -1)
    known = np.ix_(*[~np.isnan(total.diagonal())] * 2)
    total[known] = without_negative_variance(total[known])
    np.fill_diagonal(total, np.abs(total.diagonal()))
    supported = [way["supported_df"] for way in ways[:2] if "supported_df" in way]
    return {
        "errors": DenseCovariance(total * (clusters / (clusters - 1))),
        "covariance_kind": "clustered",
        "two_way": True,
        "supported_df": np.min(supported, axis=0) if supported else None,
        "unmeasured_terms": tuple({term: None for way in ways[:2] for term in way["unmeasured_terms"]}),
    }
