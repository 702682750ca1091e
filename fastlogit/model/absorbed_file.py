"""Absorbed effects in the model file."""

from typing import Any

import numpy as np

from fastlogit.model.absorbed import Absorbed, Effects


def to_json(absorbed: Absorbed) -> dict[str, Any]:
    categories = [
        {
            "name": name,
            "levels": own.levels.tolist(),
            "effects": own.effects.tolist(),
            "dropped_in": own.dropped_in.tolist(),
            "mean": own.mean,
        }
        for name, own in absorbed.categories.items()
    ]
    return {"categories": categories, "dropped_rows": absorbed.dropped_rows}


def from_json(stored: Any) -> Absorbed:
    categories = {entry["name"]: _effects(entry) for entry in stored["categories"]}
    named = set(map(type, categories)) == {str} and len(categories) == len(stored["categories"])
    if not named or type(stored["dropped_rows"]) is not int:
        raise ValueError("wrong absorbed")
    return Absorbed(categories, stored["dropped_rows"])


def _effects(entry: Any) -> Effects:
    levels, effects, dropped_in = (np.array(entry[name]) for name in ("levels", "effects", "dropped_in"))
    if not (
        levels.shape == effects.shape == dropped_in.shape == (len(levels),)
        and levels.dtype.kind in "biufU"
        and (effects.dtype.kind, dropped_in.dtype.kind, type(entry["mean"])) == ("f", "i", float)
        and (levels[1:] > levels[:-1]).all()
        and np.isfinite(effects).all()
        and not dropped_in.all()
    ):
        raise ValueError("wrong absorbed")
    return Effects(levels, effects, dropped_in.astype(np.int32), entry["mean"])
