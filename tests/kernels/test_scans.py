import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlogit import InputError
from fastlogit.inputs.checks import summarise
from fastlogit.inputs.levels import factorize
from fastlogit.kernels.runtime.columns import KINDS


@pytest.mark.parametrize("dtype", KINDS, ids=str)
def test_summary_of_every_dtype_stride_and_length(dtype):
    random = np.random.default_rng(0)
    if dtype.kind in "iu":
        values = random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 80, dtype)
    else:
        values = (random.integers(-9, 9, 80) / 2).astype(dtype)
    for step in (1, 3, -1):
        for length in range(1, 27):
            view = values[::step][:length]
            exact, summary = view.astype(float), summarise(view)
            assert (summary.low, summary.high) == (exact.min(), exact.max())
            assert (summary.fractions, summary.zeros) == (np.sum(exact % 1 != 0), np.sum(exact == 0))
            assert summary.total == pytest.approx(exact.sum(), abs=1e-14 * abs(exact).sum())


@pytest.mark.parametrize(
    "dtype", ["i2", ">i4", "i8", "f8", "g", "O", "T", "U5", *(f"S{n}" for n in (1, 3, 5, 9, 17))]
)
@pytest.mark.parametrize(
    ("rows", "levels"), [(0, 1), (1, 1), (3000, 256), (3000, 257), (270_000, 3), (270_000, 9000)]
)
def test_codes_stand_for_their_values(dtype, rows, levels):
    random = np.random.default_rng(0)
    values = (random.permutation(rows) % levels).astype(dtype)[::-1]
    coded = factorize(values, "y")
    assert len(coded.levels) == len(set(values.tolist()))
    assert [coded.levels[code] for code in coded.codes.tolist()] == values.tolist()
    weights = random.random(rows)
    assert_allclose(coded.totals(weights), np.bincount(coded.codes, weights))


@pytest.mark.parametrize("size", range(1, 20))
def test_items_that_differ_in_any_one_byte_are_told_apart(size):
    items = (np.eye(size + 1, size, dtype=np.uint8) + 65).view(f"S{size}")[:, 0]
    assert_array_equal(factorize(items, "y").codes, np.arange(size + 1))


def test_equal_values_with_different_bytes_are_one_level():
    coded = factorize(np.array([0.0, -0.0, np.nan, -np.nan]), "y", allow_missing=True)
    assert (coded.levels, coded.codes.tolist()) == ([0, None], [0, 0, 1, 1])


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()], ids=str)
@pytest.mark.parametrize("copies", [1, 40])
def test_arrow_texts_are_told_apart_by_any_byte_and_by_length(kind, copies):
    texts = [
        "a" * at + mark + "a" * rest for at in range(20) for rest in range(20) for mark in ("", "\0", "é")
    ]
    texts = [None, *texts, *(f"{text}{copy}" for text in texts for copy in range(1, copies))] * 2
    texts = np.random.default_rng(0).permutation(np.array(texts, object)).tolist()
    whole = pa.array(["unused", *texts], kind)
    for column in (whole[1:], pa.chunked_array([whole[1:12], whole[:0], whole[12:]])):
        coded = factorize(column, "x", allow_missing=True)
        assert coded.levels == list(dict.fromkeys(texts))
        assert [coded.levels[code] for code in coded.codes.tolist()] == texts


def test_arrow_text_with_stray_offsets_is_refused():
    offsets = pa.py_buffer(np.array([0, 1 << 30, 2], np.int32))
    with pytest.raises(InputError, match="damaged"):
        factorize(pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(b"ab")]), "x")
