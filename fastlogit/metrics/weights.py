"""What the weights stand for. No estimate depends on it, but every error, test and interval does."""

from typing import Literal, TypeAlias

from fastlogit.inputs.arrays import Array
from fastlogit.inputs.checks import check_weights
from fastlogit.inputs.options import choice

WeightKind: TypeAlias = Literal["auto", "counts", "sampling"]

KIND_NEEDED = (
    "Whole-number weights can be counts or sampling weights, and intervals and tests depend on which. "
    'Pass weight_kind="counts" if a weight is a number of identical rows, '
    'or weight_kind="sampling" if it is a survey weight or makes up for undersampling.'
)


def settle_kind(weights: Array | None, asked: WeightKind) -> str | None:
    """Either "counts" or "sampling", or None if the weights could be both and the user has not said."""
    choice(asked, "weight_kind", ("auto", "counts", "sampling"))
    if weights is None:
        return "counts"
    if asked != "auto":
        return asked
    summary = check_weights(weights)
    if summary.fractions:
        return "sampling"
    return "counts" if summary.high <= 1 else None
