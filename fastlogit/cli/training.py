"""A fit on files, with some rows held out."""

import warnings
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, cast

import fastlogit as fl
from fastlogit.cli import scoring
from fastlogit.cli.command import on_terminal
from fastlogit.cli.faults import list_faults
from fastlogit.cli.held_out import choose_test_rows, part_of_batch
from fastlogit.errors import FastlogitWarning, InputError
from fastlogit.inputs.arrays import Array, arrow_items
from fastlogit.inputs.features import ColumnRules
from fastlogit.inputs.keys import KeyColumns
from fastlogit.rows.files.reader import BadColumns, training_reader
from fastlogit.rows.files.source import FileBatch, rereading
from fastlogit.rows.parts import Part
from fastlogit.terms.category import MISSING
from fastlogit.terms.formula import Formula
from fastlogit.training.batch import Reading
from fastlogit.training.prepare import DataOptions, recipe_of


class FileFit:
    """`settings` are further arguments of `fit`."""

    def __init__(
        self,
        raw: Part,
        features: list[str],
        exclude: list[str],
        categorical: list[str],
        missing: str,
        settings: dict[str, Any],
        formula: Formula | None = None,
    ) -> None:
        cluster, absorb = raw.cluster, settings.get("absorb", [])
        self._keys = KeyColumns(absorb, cluster if isinstance(cluster, list) else [], {})
        raw = raw._replace(cluster=None) if self._keys.clusters else raw
        self._raw, self._missing, self._y = raw, missing, formula or raw.y
        self._test: Array | None = None
        order, settings = settings.get("order"), {k: v for k, v in settings.items() if k != "order"}
        chosen = [name for name in features if name not in exclude] if features else None
        reading, options = (
            Reading(chosen, exclude, ColumnRules(), False, False),
            settings | {"missing": missing},
        )
        if recipe := recipe_of(raw.X, formula, cast(DataOptions, options)):
            reading, categorical = recipe.applied_to(reading), [*categorical, *recipe.categorical]
        wanted, unwanted, keys = reading._replace(keys=self._keys).with_keys()
        self._reader = training_reader(raw.X, raw, wanted, categorical, unwanted, keys)
        names = set(self._reader.columns) - {*raw.row_values().values(), *self._keys.names}
        self._reader.gapped = frozenset(name for name in names if name in reading.gapped)
        self._arguments: dict[str, Any] = settings | {
            "features": chosen,
            "categorical": dict.fromkeys(categorical) | {raw.y: order} if order else categorical,
            "sample_weight": raw.sample_weight,
            "offset": raw.offset,
            "cluster": cluster,
            "missing": missing,
            "na": raw.X.na,
        }

    def fit(self, test_size: float | None, seed: int) -> "fl.Model":
        try:
            self._read_labels()
            if test_size:
                self._test = rereading(lambda: self._test_rows(test_size, seed))
            return fl.fit(self._training_batches, self._y, progress=on_terminal(), **self._arguments)
        except InputError as error:
            if self._keys.names:  # the search for further faults would take them for terms
                raise
            data: Any = {
                name: value
                for name, value in self._arguments.items()
                if name in DataOptions.__optional_keys__
            }
            faults = list_faults(self._reader, self._raw.y, data) or [str(error)]
            title = [f"The input has {len(faults)} faults."] * (len(faults) > 1)
            raise InputError("\n- ".join(title + faults)) from None

    def _read_labels(self) -> None:
        """Labels on the command line take the type of the file's."""
        for name in {"pos_label", "baseline"} & set(self._arguments):
            self._arguments[name] = scoring.read_label(self._arguments[name], self._first_labels)

    @cached_property
    def _first_labels(self) -> Any:
        """Faulty features are passed over here, to be listed with the faults of the target."""
        try:
            return self._reader.first().table[self._raw.y]
        except BadColumns:
            return training_reader(self._raw.X, self._raw, [], []).first().table[self._raw.y]

    def _test_rows(self, share: float, seed: int) -> Array:
        batches = scoring.with_progress(self._reader(), "Splitting")
        return choose_test_rows(
            batches, self._raw, self._missing, share, seed, self._arguments["weight_kind"]
        )

    def assess(self, model: "fl.Model", rule: dict[str, Any], *, evaluate: bool) -> tuple["fl.Model", Any]:
        """Choose the threshold on the training rows; evaluate on the test rows if there are any."""
        if rule and len(model.classes) > 2:
            raise InputError(f"A threshold needs two classes, but {self._raw.y!r} has {len(model.classes)}.")
        score = partial(scoring.probability, model, offset=None, unseen="baseline")
        training, test = (scoring.Outcomes(self._raw.y, self._raw.sample_weight, score) for _ in range(2))
        for kept, held_out in self._split(scoring.with_progress(self._reader(), "Scoring")):
            if held_out is not None:
                _warn_of_new_levels(model, held_out)
                test.add(held_out)
            if rule or held_out is None:
                training.add(scoring.only(kept, self._complete_rows(kept)))
        if rule:
            labels, scores, weights = training.joined
            best = fl.best_threshold(labels, scores, sample_weight=weights, pos_label=model.pos_label, **rule)
            model = model.with_threshold(best.threshold)
        if not evaluate:
            return model, None
        labels, scores, weights = (training if self._test is None else test).joined
        kind = self._arguments["weight_kind"]
        return model, fl.evaluate(
            labels, scores, sample_weight=weights, weight_kind=kind, **scoring.metric_arguments(model)
        )

    def document(self, model: "fl.Model") -> Any:
        """Of the rows that were fitted, and of the test rows, which are scored as in `assess`."""
        from fastlogit.production.document import document
        from fastlogit.production.stability_samples import Roles

        def batches(side: int) -> Iterator[FileBatch]:
            for batch in filter(None, (pair[side] for pair in self._split(self._reader()))):
                if len((complete := scoring.only(batch, self._complete_rows(batch))).table):
                    yield complete

        names = ["training"] if self._test is None else ["training", "test"]
        samples = {name: partial(batches, side) for side, name in enumerate(names)}
        roles = Roles(self._raw.sample_weight, self._raw.offset, self._raw.y)
        return document(
            model, samples, roles, new_as_baseline=True, weight_kind=self._arguments["weight_kind"]
        )

    def _training_batches(self) -> Iterator[FileBatch]:
        for kept, _ in self._split(self._reader()):
            yield kept

    def _complete_rows(self, batch: FileBatch) -> Array | None:
        return scoring.complete_rows(batch, self._missing, self._raw.sample_weight)

    def _split(self, batches: Iterator[FileBatch]) -> Iterator[tuple[FileBatch, FileBatch | None]]:
        """The training rows of each batch, and its test rows, which are all complete."""
        start, weight = 0, self._raw.sample_weight
        for batch in batches:
            self._complete_rows(batch)  # a fault is named while the rows have their numbers
            if self._test is None:
                yield batch, None
                continue
            test = self._test[start : (start := start + len(batch.table))]
            rest = ~test if test.dtype == bool else 1 - test
            yield part_of_batch(batch, rest, weight), part_of_batch(batch, test, weight)


def _warn_of_new_levels(model: "fl.Model", batch: FileBatch) -> None:
    for name in model.levels:
        known = set(model.spec.schema.categories[name].known_values)
        known |= {None} if MISSING in known else set()
        if any(known.isdisjoint([value, str(value)]) for value in arrow_items(batch.table[name].unique())):
            message = f"Levels of {name!r} that occur only in the test rows were scored as its baseline."
            warnings.warn(message, FastlogitWarning, stacklevel=1)
