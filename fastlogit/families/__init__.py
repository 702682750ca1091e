"""The likelihoods, one a file: how a row's scores and its outcome give a loss."""

from fastlogit.families.binomial import Binomial
from fastlogit.families.family import Family
from fastlogit.families.multinomial import Multinomial
from fastlogit.families.ordinal import Ordinal

__all__ = ["Binomial", "Family", "Multinomial", "Ordinal", "family_for"]

_BINOMIAL = Binomial()


def family_for(classes: int) -> Family:
    """For so many unordered classes."""
    return _BINOMIAL if classes <= 2 else Multinomial(classes)
