"""Which category, if any, to eliminate from the Hessian."""

from collections.abc import Iterable

from fastlogit.families import Family
from fastlogit.solver.problem import MAX_HESSIAN_SIZE

# Below these a dense factor is as quick: levels; or, with many scores, levels and their entries.
MANY_LEVELS, _LEAST_LEVELS, _LEAST_ENTRIES = 128, 32, 256
# Of a Hessian that is too large to hold densely: the cross block's numbers, and multiplications in a factor.
_MOST_CROSS, _MOST_WORK = 1 << 25, 1e10


def large_category(categories: Iterable[range], size: int, family: Family) -> range | None:
    """The design columns of the largest category, if eliminating it pays and the rest is small enough."""
    if family.own:  # sums by level have no place for them
        return None
    levels = max(categories, key=len, default=range(0))
    entries, rest = family.n_scores * len(levels), family.n_scores * (size - len(levels))
    if len(levels) < MANY_LEVELS and (len(levels) < _LEAST_LEVELS or entries < _LEAST_ENTRIES):
        return None
    cross = entries * rest
    affordable = rest <= MAX_HESSIAN_SIZE and cross <= _MOST_CROSS and cross * rest <= _MOST_WORK
    return levels if affordable or family.rank * size <= MAX_HESSIAN_SIZE else None
