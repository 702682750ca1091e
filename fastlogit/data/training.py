"""From the data arguments of a fit to a source of blocks, with its encoding and classes."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypedDict

import numpy as np

from fastlogit.data.arrays import Array, as_count, as_flag, as_number, choice, comes_from
from fastlogit.data.batch import Batch, Reading, read_batch
from fastlogit.data.categories import MAX_LEVELS, choose_levels
from fastlogit.data.design import design_of, part_of
from fastlogit.data.encoding import Encoding
from fastlogit.data.features import as_level
from fastlogit.data.labels import MAX_CLASSES, positive_class
from fastlogit.data.levels import Coded, code_dtype, sort_levels, translate
from fastlogit.data.missing import fault_error, merge_faults
from fastlogit.data.partitions import InMemory, Partitions, Raw
from fastlogit.data.source import Block, Shape, Source
from fastlogit.data.survey import Survey, share_labels, survey_batch
from fastlogit.errors import InputError, listing

MAX_COEFFICIENTS = 100_000_000


class DataOptions(TypedDict, total=False):
    """The arguments of `fit` that describe the data."""

    features: Sequence[Any] | None
    categorical: Sequence[Any] | Mapping[Any, Sequence[Any] | None] | None
    sample_weight: Any
    offset: Any
    cluster: Any
    pos_label: Any
    baseline: Any
    class_weight: str | Mapping[Any, float] | None
    fit_intercept: bool
    weight_kind: str
    missing: str
    min_count: int


@dataclass(frozen=True)
class Training:
    batches: Partitions
    survey: Survey
    encoding: Encoding
    blocks: Source  # before the class weights; of a chunked frame, one for each chunk
    classes: list[Any]
    positive: int | None  # its place in `classes`, of two
    baseline: int | None  # its place in `classes`, of three or more
    class_weights: Array | None  # by the number in a block's y
    sample_totals: Array  # likewise: each class's weight before them
    clusters: list[Any] | None
    counts: bool  # whether a weight of w stands for w rows
    offset_column: str | None

    @cached_property
    def source(self) -> Source:
        if self.class_weights is None:
            return self.blocks
        return self.blocks.edited(partial(_weigh_classes, self.class_weights, self.survey.proportions))

    @cached_property
    def unweighted_classes(self) -> Source:
        """For picking rows, which must not depend on how a frame is chunked."""
        if len(_parts_of(self.batches)) == 1 < len(_parts_of(self.blocks.parts)):
            return replace(self.blocks, parts=InMemory(self.whole_block()))
        return self.blocks

    @property
    def class_totals(self) -> Array:
        return self.sample_totals if self.class_weights is None else self.sample_totals * self.class_weights

    def observations(self) -> float:
        return float(self.sample_totals.sum() if self.counts else self.survey.used_rows)

    def with_rows(self, source: Source, totals: Array, rows: int) -> "Training":
        """The same data with some rows' weights set to zero."""
        survey = replace(self.survey, used_rows=rows)
        return replace(self, blocks=source, sample_totals=totals, survey=survey)

    def whole_block(self) -> Block:
        """Data in memory as one block, before any edit. Chunked columns are joined."""
        (batch,), blocks = _parts_of(self.batches), _parts_of(self.blocks.parts)
        if len(blocks) == 1:
            return blocks[0]
        columns: Any = zip(*(block[1:] for block in blocks), strict=True)
        joined: Any = (None if parts[0] is None else np.concatenate(parts) for parts in columns)
        return Block(self.encoding.design(batch.features), *joined)

    def not_finite_error(self) -> InputError:
        return fault_error(self.batches.total(Batch.faults, merge_faults), can_drop=True)


def _parts_of(partitions: Partitions) -> tuple[Any, ...]:
    return partitions.parts if isinstance(partitions, InMemory) else ()


def is_stream(X: Any) -> bool:
    return type(X) is not np.ndarray and (
        isinstance(X, str | os.PathLike) or callable(X) or comes_from(X, "dask", "fastlogit")
    )


def prepare(
    X: Any,
    y: Any,
    options: DataOptions,
    cleanup: ExitStack,
    progress: bool = False,
    like: Encoding | None = None,
) -> Training:
    """Read and check the data. `like` is an encoding to use instead of finding one."""
    if unknown := sorted(options.keys() - DataOptions.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {listing(unknown)}")
    features, orders = (
        _column_names(options.get("features"), X),
        _category_orders(options.get("categorical"), X),
    )
    if features is not None and len(set(features)) < len(features):
        raise InputError(f"features names a column twice: {listing(features, 30)}.")
    pos_label = options.get("pos_label")
    drop = choice(options.get("missing", "error"), "missing", ("error", "drop")) == "drop"
    labels_only = pos_label is not None and not (np.isscalar(pos_label) and pos_label == 1)
    min_count = as_count(options.get("min_count", 1), "min_count")
    intercept = as_flag(options.get("fit_intercept", True), "fit_intercept")
    most_levels = MAX_LEVELS if min_count == 1 and like is None else sys.maxsize
    reading = Reading(features, list(orders), drop, labels_only, most_levels)
    raw = Raw(X, y, options.get("sample_weight"), options.get("offset"), options.get("cluster"))
    parts: Partitions = InMemory(raw)
    if is_stream(X):
        from fastlogit.data.streams import open_stream

        parts = open_stream(
            raw, features=features, categorical=list(orders), cleanup=cleanup, progress=progress
        )
    batches = parts.keep(partial(read_batch, reading), cleanup)
    survey = batches.total(survey_batch, Survey.merge)
    if survey.faulty:
        raise fault_error(batches.total(Batch.faults, merge_faults), can_drop=True)
    if not survey.used_rows:
        cause = (
            "every weight is zero"
            if survey.rows
            else "each has a missing value"
            if survey.dropped
            else "X is empty"
        )
        raise InputError(f"There are no rows to fit: {cause}.")

    kind = choice(options.get("weight_kind", "auto"), "weight_kind", ("auto", "counts", "sampling"))
    counts = not survey.fractional_weights if kind == "auto" else kind == "counts" or not survey.weighted
    encoding = like or _choose_encoding(survey, orders, intercept, min_count, counts)
    for name in survey.levels.keys() & like.levels.keys() if like else ():
        encoding.check_known(name, survey.levels[name].present(), "Correct or drop those rows.")
    classes, positive, baseline = _choose_classes(survey, pos_label, options.get("baseline"))
    coded_classes = classes if positive is None else [classes[1 - positive], classes[positive]]
    totals = np.array([survey.classes.weights[label] for label in coded_classes])
    class_weights = _class_weights(options.get("class_weight"), coded_classes, totals)
    clusters = None if survey.clusters is None else survey.clusters.present()
    scattered = len(encoding.levels) if survey.sparse_entries is None else survey.sparse_entries / survey.rows
    numeric = encoding.width - len(encoding.levels) if survey.sparse_entries is None else 0
    shape = Shape(survey.rows, encoding.size, numeric, scattered, len(classes) if positive is None else 1)
    if shape.size * shape.outputs > MAX_COEFFICIENTS:
        raise InputError(
            f"The model would have {shape.size * shape.outputs:,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS:,}. Drop columns, or pool rare levels or classes."
        )
    class_numbers, cluster_numbers = (
        {v: i for i, v in enumerate(vs or ())} for vs in (coded_classes, clusters)
    )
    row_values = partial(_row_values, class_numbers, cluster_numbers)
    if len(whole := _parts_of(batches)) == 1:
        source = Source(InMemory(*_blocks_in_place(encoding, row_values, *whole)), shape)
    else:
        source = Source(batches, shape).viewed(partial(_encode, encoding, row_values))
    return Training(
        batches,
        survey,
        encoding,
        source,
        classes,
        positive,
        baseline,
        class_weights,
        totals,
        clusters,
        counts,
        raw.offset if isinstance(raw.offset, str) else None,
    )


def _column_names(names: Any, X: Any) -> list[str] | None:
    """An array's columns may be given by number."""
    if names is None:
        return None
    by_number = isinstance(X, np.ndarray | list | tuple)
    names = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
    if isinstance(names, set | frozenset):
        names = sort_levels(names)
    return [f"x{name}" if by_number and isinstance(name, int | np.integer) else str(name) for name in names]


def _category_orders(categorical: Any, X: Any) -> dict[str, Any]:
    names = _column_names(categorical, X) or []
    if not isinstance(categorical, Mapping):
        return dict.fromkeys(names)
    orders = dict(zip(names, categorical.values(), strict=True))
    for name, order in orders.items():
        if isinstance(order, str | set) or not isinstance(order, Iterable | None):
            raise InputError(
                f"categorical must map {name!r} to a list of its levels in order, not {order!r}."
            )
    return {name: None if order is None else list(map(as_level, order)) for name, order in orders.items()}


def _choose_encoding(
    survey: Survey, orders: dict[str, Any], intercept: bool, min_count: int, counts: bool
) -> Encoding:
    levels: dict[str, list[Any]] = {}
    pooled: dict[str, list[Any]] = {}
    for name, tally in survey.levels.items():
        levels[name], rare = choose_levels(name, tally, name in orders, orders.get(name), min_count, counts)
        pooled |= {name: rare} if rare else {}
    assert survey.centre is not None
    centre = survey.centre if intercept else np.zeros(len(survey.centre))
    encoding = Encoding(survey.width, survey.names, centre, intercept, levels, pooled, survey.array_width)
    if survey.names is not None:
        terms = [encoding.labels[place] for place in encoding.term_places]
        if len(set(terms)) < len(terms):
            clash = Counter(terms).most_common(1)[0][0]
            raise InputError(
                f"Column {clash!r} has the name of another term of the model. Rename or drop it."
            )
    if not intercept and not survey.width:
        raise InputError("There is nothing to fit: X has no columns and fit_intercept is False.")
    return encoding


def _choose_classes(
    survey: Survey, pos_label: Any, baseline: Any
) -> tuple[list[Any], int | None, int | None]:
    classes = survey.classes.present()
    if len(classes) < 2:
        among = " among the rows with weight" if survey.used_rows < survey.rows else ""
        raise InputError(f"y has only one class{among}, {classes[0]!r}. A fit needs rows of at least two.")
    fractional = [label for label in classes if isinstance(label, float) and not label.is_integer()]
    if len(classes) > 2 and (fractional or survey.proportions):
        raise InputError(
            f"y is continuous, with values such as {listing(fractional or classes, 3)}. "
            "It must hold class labels, or proportions from 0 to 1."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"y has {len(classes):,} different values, and the limit is {MAX_CLASSES:,} classes. "
            "If it is a measurement or an identifier, choose another target."
        )
    if baseline is not None and (np.ndim(baseline) or baseline not in classes):
        raise InputError(f"baseline={baseline!r} is not a class of y. Choose from {listing(classes)}.")
    if len(classes) > 2:
        if pos_label is not None:
            raise InputError(
                f"pos_label needs two classes, but y has {listing(classes)}. Use baseline= instead."
            )
        return classes, None, 0 if baseline is None else classes.index(baseline)
    if pos_label is None and baseline is not None:
        pos_label = classes[1 - classes.index(baseline)]
    positive = classes.index(positive_class(classes, pos_label))
    if baseline is not None and classes[positive] == baseline:
        raise InputError(f"{baseline!r} cannot be both pos_label and baseline. Give just one of them.")
    return classes, positive, None


def _class_weights(class_weight: Any, classes: list[Any], totals: Array) -> Array | None:
    if class_weight is None:
        return None
    if not isinstance(class_weight, Mapping):
        if not isinstance(class_weight, str) or class_weight != "balanced":
            raise InputError(
                f'class_weight must be "balanced" or a dict of weights by class, not {class_weight!r}.'
            )
        return totals.sum() / (len(totals) * totals)
    if unknown := [label for label in class_weight if label not in classes]:
        raise InputError(f"class_weight has {listing(unknown)}, not among the classes {listing(classes)}.")
    return np.array(
        [as_number(class_weight.get(c, 1), f"class_weight[{c!r}]", 1e-100, 1e100) for c in classes]
    )


def _encode(encoding: Encoding, row_values: Any, batch: Batch) -> Block:
    if not batch.features.rows:  # its columns may be of any type
        return Block(design_of(0, np.zeros(encoding.size - 1), np.zeros((0, encoding.size - 1))), np.zeros(0))
    return Block(encoding.design(batch.features), *row_values(batch))


def _blocks_in_place(encoding: Encoding, row_values: Any, batch: Batch) -> list[Block]:
    """One block, or one for each chunk of a frame."""
    if not (spans := encoding.chunk_spans(batch.features)):
        return [_encode(encoding, row_values, batch)]
    designs, (y, *others) = encoding.designs(batch.features, spans), row_values(batch)
    return [
        Block(design, y[span], *(part_of(values, span) for values in others))
        for design, span in zip(designs, spans, strict=True)
    ]


def _row_values(classes: dict[Any, int], clusters: dict[Any, int], batch: Batch) -> tuple[Any, ...]:
    """What a block holds beside its design."""
    y = batch.y
    if not isinstance(y, Coded) and [classes.get(label) for label in (0, 1)] != [0, 1]:
        proportions = batch.y_summary is not None and batch.y_summary.fractions
        y = np.subtract(1, y, dtype=np.float64) if proportions else Coded(y.astype(np.uint8), share_labels(y))
    group = batch.cluster and _renumber(batch.cluster, clusters)
    return _renumber(y, classes) if isinstance(y, Coded) else y, batch.weight, batch.offset, group


def _renumber(coded: Coded, numbers: dict[Any, int]) -> Array:
    """A level that has no number has no weight either, so any number will do."""
    table = [numbers.get(level, 0) for level in coded.levels]
    if table == list(range(len(table))):
        return coded.codes
    return translate(coded.codes, np.array(table, code_dtype(len(numbers))))


def _weigh_classes(class_weights: Array, proportions: bool, block: Block) -> Block:
    if not proportions:
        return block.reweighted(class_weights[block.y.astype(np.intp)])
    shares = block.y.astype(np.float64)
    events = class_weights[1] * shares
    factor = events + class_weights[0] * (1.0 - shares)
    return block._replace(y=events / factor).reweighted(factor)
