"""A fitted model, and what can be read from it."""

from fastlogit.model.fitted import Model, load

__all__ = ["Model", "load"]
