"""`fit`, and the steps from its arguments to a model, which the other ways of fitting share."""

from fastlogit.fitting.fit import fit

__all__ = ["fit"]
