"""Which rows of the files are kept for the test."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastlogit.cli import scoring
from fastlogit.inputs.arrays import Array, as_vector
from fastlogit.rows.files.cells import decoded
from fastlogit.rows.files.source import FileBatch
from fastlogit.rows.parts import Part


def choose_test_rows(batches: Iterable[FileBatch], raw: Part, missing: str, share: float, seed: int) -> Array:
    """A mask with that share of each class, in whole clusters. It does not depend on the file's format."""
    tables, usable = [], []
    for batch in batches:
        complete = scoring.complete_rows(batch, missing, raw.sample_weight)
        usable.append(np.ones(len(batch.table), bool) if complete is None else complete)
        if raw.sample_weight is not None:
            usable[-1] &= as_vector(batch.table[raw.sample_weight], raw.sample_weight) > 0
        tables.append(
            pa.table({name: decoded(batch.table[name]) for name in filter(None, [raw.y, raw.cluster])})
        )
    used = np.concatenate(usable)
    table = pa.concat_tables(tables, promote_options="permissive").filter(used)
    labels = table[raw.y]
    classes = _numbered(pc.round(labels) if pa.types.is_floating(labels.type) else labels)
    test = np.zeros(len(used), bool)
    if raw.cluster is None:
        test[used] = _draw(classes, share, seed)
    else:
        # A cluster counts with its rarest class, so that both sides get some of that.
        clusters, counts = _numbered(table[raw.cluster]), np.bincount(classes)
        commonness = np.argsort(np.argsort(counts, kind="stable"))
        strata = np.full(clusters.max(initial=-1) + 1, len(counts))
        np.minimum.at(strata, clusters, commonness[classes])
        test[used] = _draw(strata, share, seed)[clusters]
    return test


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
