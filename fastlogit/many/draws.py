"""Seeded resamples. A draw depends on the seed and its own number alone."""

from typing import Any

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_count


class Draws:
    def __init__(self, seed: int | None) -> None:
        self._seed = np.random.SeedSequence(None if seed is None else as_count(seed, "seed", 0)).entropy

    def _random(self, draw: int) -> Any:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(draw,)))

    def copies(self, draw: int, units: int) -> Array:
        """How often each of so many rows or clusters is drawn. A byte overflows with chance 1 in 256!."""
        return np.bincount(self._random(draw).integers(0, units, units), minlength=units).astype(np.uint8)

    def counts(self, draw: int, amounts: Array) -> Array:
        """New counts for cells that stand for so many rows each: the same as drawing among those rows."""
        total = amounts.sum()
        drawn = self._random(draw).multinomial(max(1, round(total)), amounts.ravel() / total)
        return drawn.reshape(amounts.shape)
