"""Seeded resamples. A draw depends on the seed and its own number alone."""

import numpy as np

from fastlogit.inputs.arrays import Array
from fastlogit.inputs.options import as_count
from fastlogit.kernels.metrics import resampling

_PICKS = 512  # made at a time, to stay in the cache


class Draws:
    def __init__(self, count: int, seed: int | None) -> None:
        sequence = np.random.SeedSequence(None if seed is None else as_count(seed, "seed", 0))
        self._seeds = sequence.generate_state(count, np.uint64)

    def copies(self, draw: int, units: int, clusters: Array | None = None) -> Array:
        """How often each of so many units is drawn; or, given each row's unit in `clusters`, each row."""
        copies = np.zeros(units, np.uint8)
        resampling.draw(self._seeds[draw], units, np.empty(_PICKS, np.uint64), copies)
        return copies if clusters is None else copies.take(clusters)

    def counts(self, draw: int, amounts: Array) -> Array:
        """New counts for cells that stand for so many rows each: the same as drawing among those rows."""
        total, random = amounts.sum(), np.random.default_rng(self._seeds[draw])
        return random.multinomial(round(total), amounts.ravel() / total).reshape(amounts.shape)
