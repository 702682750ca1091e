"""A fit on files, with some rows held out."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import fastlogit as fl
from fastlogit.cli import scoring
from fastlogit.cli.command import on_terminal
from fastlogit.data.arrays import Array
from fastlogit.data.files.reader import training_reader
from fastlogit.data.files.source import FileBatch
from fastlogit.data.partitions import Raw
from fastlogit.errors import FastlogitWarning, InputError


class FileFit:
    """Whether a row is held out depends only on the seed and its position, not on the file's format."""

    def __init__(
        self,
        raw: Raw,
        features: list[str],
        categorical: list[str],
        missing: str,
        test_size: float | None,
        seed: int,
    ) -> None:
        self._raw, self._categorical, self._missing = raw, categorical, missing
        self._test_size, self._seed = test_size, seed
        self._reader = training_reader(raw.X, raw, features or None, categorical)
        self._features = features or self._reader.features

    def fit(self, settings: dict[str, Any]) -> "fl.Model":
        for name in {"pos_label", "baseline"} & set(settings):
            settings[name] = scoring.read_label(settings[name], self._reader.first().table[self._raw.y])
        return fl.fit(
            self._training_batches,
            self._raw.y,
            features=self._features,
            categorical=self._categorical,
            sample_weight=self._raw.sample_weight,
            offset=self._raw.offset,
            cluster=self._raw.cluster,
            missing=self._missing,
            progress=on_terminal(),
            **settings,
        )

    def assess(self, model: "fl.Model", rule: dict[str, Any], *, evaluate: bool) -> tuple["fl.Model", Any]:
        """Choose the threshold on the training rows; evaluate on the test rows if there are any."""
        if rule and len(model.classes) > 2:
            raise InputError(f"A threshold needs two classes, but {self._raw.y!r} has {len(model.classes)}.")
        score = partial(scoring.probability, model, offset=None, unseen="baseline")
        training, test = (scoring.Outcomes(self._raw.y, self._raw.sample_weight, score) for _ in range(2))
        for batch, complete, held_out in self._split(scoring.with_progress(self._reader(), "Scoring")):
            if held_out is not None:
                rows = scoring.only(batch, held_out if complete is None else held_out & complete)
                _warn_of_new_levels(model, rows)
                test.add(rows)
                complete = ~held_out if complete is None else ~held_out & complete
            if rule or held_out is None:
                training.add(scoring.only(batch, complete))
        if rule:
            labels, scores, weights = training.joined
            best = fl.best_threshold(labels, scores, sample_weight=weights, pos_label=model.pos_label, **rule)
            model = model.with_threshold(best.threshold)
        if not evaluate:
            return model, None
        labels, scores, weights = (test if self._test_size else training).joined
        return model, fl.evaluate(labels, scores, sample_weight=weights, **scoring.metric_arguments(model))

    def _training_batches(self) -> Iterator[FileBatch]:
        for batch, _, held_out in self._split(self._reader()):
            yield scoring.only(batch, None if held_out is None else ~held_out)

    def _split(self, batches: Iterator[FileBatch]) -> Iterator[tuple[FileBatch, Array | None, Array | None]]:
        """Each batch, with the masks of its complete rows and of its test rows."""
        random, share = np.random.default_rng(self._seed), self._test_size
        for batch in batches:
            complete = scoring.complete_rows(batch, self._missing, self._raw.sample_weight)
            yield batch, complete, None if share is None else random.random(len(batch.table)) < share


def _warn_of_new_levels(model: "fl.Model", batch: FileBatch) -> None:
    for name in model.levels:
        known = set(scoring.known_levels(model, name))
        if any(known.isdisjoint([value, str(value)]) for value in batch.table[name].unique().to_pylist()):
            message = f"Levels of {name!r} that occur only in the test rows were scored as its baseline."
            warnings.warn(message, FastlogitWarning, stacklevel=1)
