"""Which rows of the files are kept for the test."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlogit.cli import scoring
from fastlogit.errors import InputError
from fastlogit.inputs.arrays import Array, as_vector
from fastlogit.model.record import ASK_WEIGHT_KIND
from fastlogit.rows.files.cells import decoded
from fastlogit.rows.files.source import FileBatch
from fastlogit.rows.parts import Part
from fastlogit.selection.splitting import deal_counts


def choose_test_rows(
    batches: Iterable[FileBatch], raw: Part, missing: str, share: float, seed: int, weight_kind: str = "auto"
) -> Array:
    """A mask with that share of each class, in whole clusters. It does not depend on the file's format.

    Counts are split instead, and the result is then the share of each row's count that is held out.
    """
    tables, usable = [], []
    for batch in batches:
        complete = scoring.complete_rows(batch, missing, raw.sample_weight)
        usable.append(np.ones(len(batch.table), bool) if complete is None else complete)
        if raw.sample_weight is not None:
            usable[-1] &= as_vector(batch.table[raw.sample_weight], raw.sample_weight) > 0
        tables.append(
            pa.table(
                {
                    name: decoded(batch.table[name])
                    for name in filter(None, [raw.y, raw.cluster, raw.sample_weight])
                }
            )
        )
    used = np.concatenate(usable)
    table = pa.concat_tables(tables, promote_options="permissive").filter(used)
    labels = table[raw.y]
    classes = _numbered(pc.round(labels) if pa.types.is_floating(labels.type) else labels)
    if raw.cluster is None and (counts := _counts(table, raw, weight_kind)) is not None:
        units, held = np.ceil(counts).astype(np.int64), np.zeros(len(used))
        held[used] = deal_counts(classes, units, [1 - share, share], seed)[:, 1] / units
        return held
    test = np.zeros(len(used), bool)
    if raw.cluster is None:
        test[used] = _draw(classes, share, seed)
    else:
        # A cluster counts with its rarest class, so that both sides get some of that.
        clusters, sizes = _numbered(table[raw.cluster]), np.bincount(classes)
        commonness = np.argsort(np.argsort(sizes, kind="stable"))
        strata = np.full(clusters.max(initial=-1) + 1, len(sizes))
        np.minimum.at(strata, clusters, commonness[classes])
        test[used] = _draw(strata, share, seed)[clusters]
    return test


def _counts(table: pa.Table, raw: Part, weight_kind: str) -> Array | None:
    """The weights, if they stand for so many rows of one class. A proportion's row already has both."""
    if raw.sample_weight is None or weight_kind == "sampling":
        return None
    labels, weights = table[raw.y], as_vector(table[raw.sample_weight], raw.sample_weight)
    if (weights <= 1).all() or (pa.types.is_floating(labels.type) and not pc.round(labels).equals(labels)):
        return None
    if weight_kind == "auto" and not (weights % 1).any():
        raise InputError(f"A test split divides counts, but not sampling weights. {ASK_WEIGHT_KIND}.")
    return weights if weight_kind == "counts" else None


def part_of_batch(batch: FileBatch, shares: Array, weight: str | None) -> FileBatch:
    """The rows of a mask, or those shares of their weights."""
    if shares.dtype == bool:
        return scoring.only(batch, shares)
    scaled = as_vector(batch.table[weight], "weight") * shares
    whole = np.round(scaled)
    column = pa.array(np.where(np.isclose(scaled, whole, rtol=1e-12), whole, scaled))
    table = batch.table.set_column(batch.table.column_names.index(weight), weight, column)
    return scoring.only(batch._replace(table=table), shares > 0)


def _numbered(values: pa.ChunkedArray) -> Array:
    """In order of first appearance, which unlike sorting is the same for 10 and for '10'."""
    return values.dictionary_encode().combine_chunks().indices.to_numpy()


def _draw(strata: Array, share: float, seed: int) -> Array:
    """A stratum of two or more is on both sides; one of one is for training."""
    random, drawn = np.random.default_rng(seed), np.zeros(len(strata), bool)
    for members in np.split(np.argsort(strata, kind="stable"), np.cumsum(np.bincount(strata))):
        if len(members) > 1:
            count = min(max(round(share * len(members)), 1), len(members) - 1)
            drawn[random.choice(members, count, replace=False)] = True
    return drawn
