"""Every form of input through every public function: the same result, or an InputError."""

import tempfile
from contextlib import suppress
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlogit as fl
from fastlogit.kernels.runtime.compile import KERNELS
from tests.trust.calls import CALLS, data, numbers

pytestmark = pytest.mark.filterwarnings("error")
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def typed(dtype):
    return lambda a: a.astype(dtype) if (a.astype(dtype) == a).all() else a


def unaligned(a):
    view = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    view[...] = a
    return view


def mapped(a):
    with tempfile.TemporaryFile() as file:
        a.tofile(file)
        return np.memmap(file, a.dtype, "r", shape=a.shape)


def field(a):
    records = np.zeros(a.shape, [("pad", "u1"), ("value", a.dtype)])
    records["value"] = a
    return records["value"]


def columns(series, frame):
    return lambda a: (
        series(a) if a.ndim == 1 else frame({f"x{j}": series(c.copy()) for j, c in enumerate(a.T)})
    )


DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 g O >i2 >i8 >u8 >f2 >f4 >f8"
FORMS = {dtype: typed(dtype) for dtype in DTYPES.split()} | {
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "read-only": lambda a: np.frombuffer(a.tobytes()).reshape(a.shape),
    "unaligned": unaligned,
    "record field": field,
    "memory map": mapped,
    "nothing masked": lambda a: np.ma.array(a, mask=False),
    "column vector": lambda a: a.reshape(len(a), -1),
    "matrix": lambda a: a.reshape(len(a), -1).view(np.matrix),
    "list": np.ndarray.tolist,
    "tuple": lambda a: tuple(a),
    "Decimal": np.frompyfunc(Decimal, 1, 1),
    "pandas": columns(pd.Series, pd.DataFrame),
    "pandas, one column": lambda a: pd.DataFrame(a).add_prefix("x"),
    "pandas, other index": columns(lambda a: pd.Series(a, index=-np.arange(len(a))), pd.DataFrame),
    "pandas index": columns(pd.Index, pd.DataFrame),
    "pandas array": columns(pd.array, pd.DataFrame),
    "pandas nullable": columns(lambda a: pd.Series(a).convert_dtypes(), pd.DataFrame),
    "pandas objects": columns(lambda a: pd.Series(a, dtype=object), pd.DataFrame),
    "pandas Arrow": columns(lambda a: pd.Series(a, dtype="double[pyarrow]"), pd.DataFrame),
    "polars": columns(pl.Series, pl.DataFrame),
    "polars, one column": lambda a: pl.DataFrame({f"x{j}": c for j, c in enumerate(a.reshape(len(a), -1).T)}),
    "polars decimal": columns(lambda a: pl.Series(a).cast(pl.Decimal(12, 4)), pl.DataFrame),
    "Arrow": columns(pa.array, pa.table),
    "Arrow chunks": columns(lambda a: pa.chunked_array([a[:7], a[:0], a[7:]]), pa.table),
}


def converted(form):
    return SimpleNamespace(**{name: form(values) for name, values in vars(data()).items()})


@pytest.fixture(scope="module")
def in_every_form():
    return {name: converted(form) for name, form in FORMS.items()}


@pytest.mark.parametrize("name", CALLS)
def test_every_form_gives_the_same_result(name, in_every_form):
    expected, wrong = numbers(CALLS[name](data())), {}
    assert len(expected)
    for form, rows in in_every_form.items():
        float32_result = name in ("sigmoid", "log_sigmoid", "logit", "odds", "softmax") and form[-2:] in (
            "f2",
            "f4",
        )
        try:
            assert_allclose(
                numbers(CALLS[name](rows)), expected, rtol=1e-7 if float32_result else 1e-11, atol=1e-13
            )
        except Exception as error:
            wrong[form] = repr(error)[:300]
    assert not wrong, str(wrong)


def test_input_is_never_modified(in_every_form):
    for form in ("f4", "i8", "O", "Fortran", "pandas"):
        for call in CALLS.values():
            call(in_every_form[form])
        for name, values in vars(data()).items():
            assert_array_equal(getattr(in_every_form[form], name), values)


def test_signatures_are_bounded(in_every_form):
    for rows in in_every_form.values():
        for name in ("sigmoid", "fit, weighted", "probability", "evaluate, weighted", "auroc_by_group"):
            CALLS[name](rows)
    counts = {kernel.__name__: len(kernel.signatures) for kernel in KERNELS}
    assert max(counts.values()) <= 16, counts


class Spy:
    """Notes which arguments a call uses."""

    def __init__(self):
        self.rows, self.used = data(), set()

    def __getattr__(self, name):
        self.used.add(name)
        return getattr(self.rows, name)


def with_each_argument(call, change):
    spy = Spy()
    call(spy)
    for name in sorted(spy.used):
        yield name, SimpleNamespace(**vars(data()) | {name: change(getattr(spy.rows, name))})


def holding(value, dtype=float):
    def change(a):
        a = a.astype(dtype)
        a[5] = value
        return a

    return change


NEVER_VALID = {
    "masked": lambda a: np.ma.array(a, mask=holding(1)(0 * a)),
    "complex": lambda a: a + 1j,
    "ragged": lambda a: [[1, 2], *a[1:].tolist()],
    "a set": lambda a: set(a.flat),
    "a generator": lambda a: (v for v in a),
    "an object": lambda a: object(),
    "a dict inside": holding({}, object),
}
MISSING = {
    "NaN": holding(np.nan),
    "None": holding(None, object),
    "pd.NA": holding(pd.NA, object),
    "null": columns(lambda a: pa.array(a, mask=np.arange(len(a)) == 5), pa.table),
    "polars null": columns(lambda a: pl.Series(a).scatter(5, None), pl.DataFrame),
}
ODD = {
    "None": lambda a: None,
    "a number": lambda a: 1.0,
    "a word": lambda a: "word",
    "text": lambda a: a.astype(str),
    "dates": lambda a: a.astype(int).astype("M8[D]"),
    "three axes": lambda a: a.reshape(len(a), -1, 1),
    "a row vector": lambda a: a.reshape(1, -1),
    "no columns": lambda a: np.empty((len(a), 0)),
    "a dict": lambda a: {"a": 1},
    "infinite": holding(np.inf),
    "negative": holding(-1),
    "huge": holding(1e308),
    "beyond float64": holding(10**400, object),
    "zeros": lambda a: 0 * a,
    "subnormal": lambda a: a * 1e-320,
}
ELEMENT_WISE = ("sigmoid", "log_sigmoid", "logit", "odds", "softmax")


def assert_outcomes(call, changes, *allowed):
    """Make each change to each argument in turn."""
    found = {}
    for kind, change in changes.items():
        for name, rows in with_each_argument(call, change):
            try:
                call(rows)
                found[kind, name] = "accepted"
            except fl.InputError:
                found[kind, name] = "refused"
            except (fl.FastlogitError, fl.FastlogitWarning):
                found[kind, name] = "accepted"
            except Exception as error:
                found[kind, name] = repr(error)[:200]
    wrong = {case: outcome for case, outcome in found.items() if outcome not in allowed}
    assert not wrong, str(wrong)


@pytest.mark.parametrize("name", CALLS)
def test_bad_input_is_refused(name):
    changes = NEVER_VALID if name in ELEMENT_WISE else NEVER_VALID | MISSING
    if len(list(with_each_argument(CALLS[name], np.copy))) > 1:
        changes = changes | {"short": lambda a: a[:-1], "long": lambda a: np.concatenate([a, a])}
    assert_outcomes(CALLS[name], changes, "refused")


@each_call
def test_odd_input_raises_no_foreign_error(call):
    assert_outcomes(call, ODD, "refused", "accepted")


@each_call
def test_no_row_or_a_few_raise_no_foreign_error(call):
    for rows in (0, 1, 2):
        for form in ("f4", "list", "pandas", "polars", "Arrow"):
            with suppress(fl.FastlogitError, fl.FastlogitWarning):
                call(converted(lambda a, rows=rows, form=form: FORMS[form](a[:rows])))


@each_call
def test_indexes_that_disagree_are_refused_and_a_lone_index_is_ignored(call):
    cases = list(with_each_argument(call, lambda a: FORMS["pandas"](a)[::-1]))
    assert cases
    for name, rows in cases:
        as_pandas = SimpleNamespace(**vars(converted(FORMS["pandas"])) | {name: getattr(rows, name)})
        if len(cases) == 1:
            assert_allclose(numbers(call(as_pandas)), numbers(call(converted(lambda a: a[::-1]))), rtol=1e-11)
            continue
        with pytest.raises(fl.InputError, match="pandas indexes"):
            call(as_pandas)


@each_call
def test_numpy_s_error_state_changes_nothing(call):
    expected = numbers(call(data()))
    with np.errstate(all="raise"):
        result = call(data())
    assert_array_equal(numbers(result), expected)
