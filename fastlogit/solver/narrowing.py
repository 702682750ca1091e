"""A problem on some of its columns, for working sets."""

from dataclasses import replace
from functools import partial

from fastlogit.design.block import Block
from fastlogit.inputs.arrays import Array
from fastlogit.solver import tuning
from fastlogit.solver.objective import Objective
from fastlogit.solver.problem import Problem


def suits_working_sets(problem: Problem) -> bool:
    """Dense columns can be picked out where they lie. Sparse ones are copied, so they must be few enough."""
    limits, source = problem.penalty.limits, problem.objective.source
    rows, _, _, scattered = source.shape
    if limits is None or not scattered:
        return limits is not None
    if problem.objective.family.n_scores > 1:  # the copies save them no time
        return False
    in_reach = len(source.parts.held) == 1 and rows * scattered <= tuning.MOST_COPIED_ENTRIES
    return in_reach and bool(limits.l1.any()) and source.parts.held[0].design.sparse is not None


def narrowed(problem: Problem, columns: Array, coef: Array) -> Problem:
    """With the others' coefficients at zero, and starting from `coef`."""
    objective = problem.objective
    if objective.shape.scattered:
        objective.counter.add()  # the copy reads every entry
        source = objective.source.by_part(partial(_only_sparse_columns, columns))
        shape = source.parts.held[0].design.shape._replace(rows=objective.shape.rows)
        objective = Objective(replace(source, shape=shape), objective.family)
    else:
        objective = objective.only_columns(columns)
    if _entries(objective) == _entries(problem.objective):  # nothing is left out, so its passes count
        objective.counter = problem.objective.counter
    return replace(
        problem, objective=objective, penalty=problem.penalty.only(columns), start=coef[:, columns]
    )


def _entries(objective: Objective) -> float:
    return objective.shape.numeric + objective.shape.scattered


def _only_sparse_columns(columns: Array, block: Block) -> Block:
    design = block.design
    assert design.sparse is not None
    return block._replace(
        design=design._replace(size=len(columns), sparse=design.sparse.only(columns[1:] - 1))
    )
