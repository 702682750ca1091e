"""Arrays that touch a page which may not be read, so that one byte too many ends the process."""

import ctypes
import mmap
from functools import partial
from itertools import cycle, product
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose

import fastlogit as fl
from fastlogit.kernels.runtime.columns import KINDS
from tests.trust.calls import CALLS, data, numbers

# Each gives the strides for a shape and an item size.
LAYOUTS = {
    "C": lambda shape, size: (size * int(np.prod(shape[1:])), size)[: len(shape)],
    "Fortran": lambda shape, size: (size, size * shape[0])[: len(shape)],
    "strided": lambda shape, size: LAYOUTS["C"](shape, 3 * size),
    "unaligned": lambda shape, size: LAYOUTS["C"](shape, size + 1),
    "reversed": lambda shape, size: LAYOUTS["C"](shape, -size),
    "rows reversed": lambda shape, size: (-LAYOUTS["C"](shape, size)[0], size)[: len(shape)],
    "some columns": lambda shape, size: (size * (int(np.prod(shape[1:])) + 2), size)[: len(shape)],
    "some rows": lambda shape, size: (size, size * (shape[0] + 3))[: len(shape)],
}
PLACES = list(product(LAYOUTS, ("start", "end")))


def guarded(values, layout="C", side="end"):
    """A copy whose lowest or highest byte lies next to a guard page."""
    strides, page = LAYOUTS[layout](values.shape, values.itemsize), mmap.PAGESIZE
    reaches = [stride * (length - 1) for stride, length in zip(strides, values.shape, strict=True)]
    extent = sum(map(abs, reaches)) + values.itemsize
    room = extent + -extent % page
    memory = mmap.mmap(-1, page + room + page)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for guard in (address, address + page + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(page), 0) == 0
    lowest = page if side == "start" else page + room - extent
    first = lowest - sum(reach for reach in reaches if reach < 0)
    copy = np.ndarray(values.shape, values.dtype, memory, first, strides)
    copy[...] = values
    return copy


def narrowed(values, dtype):
    return values.astype(dtype) if (values.astype(dtype) == values).all() else values


def every_call():
    """Each call meets every dtype and every place, and the lengths leave every remainder of a vector."""
    samples = [data(rows) for rows in range(57, 65)]
    for shift, (name, call) in enumerate(CALLS.items()):
        for turn, (place, dtype) in enumerate(zip(PLACES, cycle(KINDS))):
            rows = samples[(shift + turn // 2) % len(samples)]
            print(name, place, dtype, flush=True)
            moved = {key: guarded(narrowed(values, dtype), *place) for key, values in vars(rows).items()}
            assert_allclose(numbers(call(SimpleNamespace(**moved))), numbers(call(rows)), 1e-6, 1e-9)


def every_shape():
    """Every dtype in every place, at sizes on both sides of a vector and of a tile."""
    random = np.random.default_rng(0)
    shapes = [
        (2, 2),
        (3, 9),
        (7, 1),
        (8, 8),
        (9, 7),
        (15, 4),
        (17, 17),
        (31, 5),
        (64, 33),
        (259, 3),
        (1031, 12),
    ]
    for (rows, width), dtype, place in product(shapes, KINDS, PLACES):
        print(rows, width, dtype, place, flush=True)
        put = partial(guarded, layout=place[0], side=place[1])
        plain, coef = random.integers(0, 2, (rows, width)), random.normal(size=(3, width))
        X, y, weight = (put(a.astype(dtype)) for a in (plain, np.arange(rows) % 2, np.ones(rows)))
        assert_allclose(fl.log_odds(X, coef[0]), plain @ coef[0], atol=1e-12)
        assert_allclose(fl.log_odds(X, coef), plain @ coef.T, atol=1e-12)
        residuals = 1 / (1 + np.exp(-plain @ coef[0])) - y
        assert_allclose(
            fl.gradient(X, y, coef[0], sample_weight=weight).coef, residuals @ plain / rows, atol=1e-12
        )
        assert_allclose(fl.sigmoid(X), 1 / (1 + np.exp(-plain)), 1e-6)
        assert fl.auroc(y, y, sample_weight=weight) == 1 and fl.brier(y, y) == 0
        assert fl.fit(X, y, alpha=1).converged
        if width > 2:
            shares = np.exp(plain) / np.exp(plain).sum(axis=1, keepdims=True)
            assert_allclose(fl.softmax(X), shares, 1e-6)
            loss = fl.log_loss_from_logits(np.zeros(rows, int), X, classes=list(range(width)))
            assert_allclose(loss, -np.log(shares[:, 0]).mean())


def every_label_size():
    """Text is hashed a word at a time."""
    for kind, size, place in product("SU", range(1, 19), PLACES):
        print(kind, size, place, flush=True)
        labels = np.array(["a" * size, "b" * size] * 1500, f"{kind}{size}")
        assert fl.auroc(guarded(labels, *place), np.arange(3000) % 2, pos_label=labels[1]) == 1
