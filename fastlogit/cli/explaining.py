"""The columns that `predict --points` and `--reasons` add."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fastlogit.inputs.arrays import as_arrow
from fastlogit.production.contributions import reason_names, reason_places

if TYPE_CHECKING:
    from fastlogit.model.fitted import Model
    from fastlogit.rows.files.source import FileBatch


class Explainer:
    def __init__(self, model: "Model", points: bool, scale: tuple[float, ...] | None, reasons: int) -> None:
        self._model, self._top = model, reasons
        self._card = model.scorecard(*scale or ()) if points or scale else None
        self.names = ["points"] * (self._card is not None) + reason_names(reasons)

    def columns(self, batch: "FileBatch") -> list[Any]:
        columns = [] if self._card is None else [as_arrow(self._card.points(batch.frame()))]
        if self._top:
            names = pa.array([*self._model.features, None], pa.string())
            places = reason_places(self._model, batch.frame(), self._top, "error")
            columns += [names.take(as_arrow(own)) for own in places.T]
        return columns
