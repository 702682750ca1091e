"""What makes fastlogit fast and has no noise: passes over the rows, allocations and compiled signatures."""

import itertools

import numpy as np
import pytest

import fastlogit as fl
from benchmarks import measure
from benchmarks.cases import MAIN
from fastlogit.kernels.runtime.compile import KERNELS

# Case: rows, and the most passes allowed. Lower a ceiling when tuning saves a pass.
FITS = {
    "fit.tall": (400_000, 3),
    "fit.pandas": (400_000, 3),
    "fit.estimator": (400_000, 3),
    "fit.errors": (400_000, 4),
    "fit.fortran": (400_000, 3),
    "fit.float32": (400_000, 3),
    "fit.weighted": (400_000, 3),
    "fit.sorted": (400_000, 3),
    "fit.rare_events": (400_000, 7),
    "fit.raw": (400_000, 5),
    "fit.wide": (40_000, 11),
    "fit.multi": (200_000, 6),
    "fit.multi.100_classes": (20_000, 25),
    "fit.lasso": (150_000, 5),
    "fit.frame": (300_000, 8),
    "fit.flights": (327_346, 6),
    "fit.sparse": (50_000, 42),
    "fit.sparse_lasso": (20_000, 150),
}
# Case: rows, the most passes and the most megabytes, which a dense design would far exceed.
STRUCTURED_FITS = {
    "fit.binned": (200_000, 12, 25),
    "fit.book.splines": (200_000, 11, 40),
    "fit.book.woe": (200_000, 5, 25),
    "fit.levels.4900": (245_000, 6, 12),
    "fit.levels.clustered": (175_000, 6, 40),
    "fit.levels.firth": (20_000, 23, 8),
    "fit.ordinal": (200_000, 5, 5),
    "fit.text": (10_000, 22, 110),
    "fit.text_lasso": (20_000, 12, 35),
    "fit.probe": (3000, 95, 15),
    "fit.diamonds": (10_000, 22, 4),
    "fit.99000_rows": (99_000, 7, 4),
    "fit.101000_rows": (101_000, 5, 4),
}
# Case: rows, and the most megabytes.
OTHER_WORK = {
    "fit.panel": (200_000, 22),
    "strata.choices": (200_000, 30),
    "many.fit_by": (200_000, 20),
    "many.fit_each": (10_000, 16),
    "many.bootstrap": (5000, 6),
    "select.text": (1000, 15),
    "model.probability.book.woe": (200_000, 25),
    "model.probability.book.splines": (200_000, 25),
    "stability.book": (200_000, 18),
}
MAX_SIGNATURES = 8


@pytest.fixture(autouse=True)
def two_threads():
    """Each thread has work space of its own, so allocations depend on their number."""
    fl.set_threads(2)
    yield
    fl.set_threads(None)


def _warm_call(case):
    call = case.bind(case.ours)
    return call, call()


@pytest.mark.parametrize("name", FITS)
def test_a_fit_makes_few_passes_and_no_copy(name):
    rows, most_passes = FITS[name]
    case = MAIN[name].at(rows)
    call, model = _warm_call(case)
    assert measure.passes(model) <= most_passes
    # The published limit allows 64 MB, which would hide a copy of data this small.
    assert measure.peak_bytes(call) <= case.bind(case.max_bytes)() - 44e6


@pytest.mark.parametrize("name", STRUCTURED_FITS)
def test_a_structured_fit_makes_few_passes_in_little_memory(name):
    rows, most_passes, megabytes = STRUCTURED_FITS[name]
    call, model = _warm_call(MAIN[name].at(rows))
    assert measure.passes(model) <= most_passes
    assert measure.peak_bytes(call) <= megabytes * 1e6


@pytest.mark.parametrize("name", OTHER_WORK)
def test_other_work_takes_little_memory(name):
    rows, megabytes = OTHER_WORK[name]
    call, _ = _warm_call(MAIN[name].at(rows))
    assert measure.peak_bytes(call) <= megabytes * 1e6


def test_absorbed_effects_and_strata_take_few_passes():
    panel, choices = (MAIN[name].at(200_000).data for name in ("fit.panel", "strata.choices"))
    assert fl.fit(panel.frame, "y", absorb=["unit", "period"], cluster="unit").n_passes <= 9
    assert fl.fit(choices.X, choices.y, strata=choices.sets).n_passes <= 5


@pytest.mark.parametrize(
    ("name", "bytes_a_row"),
    [
        ("sigmoid", 8),
        ("sigmoid.float32", 4),
        ("log_loss", 0),
        ("log_loss.float32", 0),
        ("log_loss_from_logits", 0),
        ("confusion", 0),
        ("auroc", 8),
        ("auroc.float32", 4),
    ],
)
def test_functions_make_no_needless_copy(name, bytes_a_row):
    rows = 2_000_000
    call, _ = _warm_call(MAIN[name].at(rows))
    assert measure.peak_bytes(call) <= (bytes_a_row + 2) * rows


def _read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def _exercise(dtypes, layouts, label_types):
    random = np.random.default_rng(0)
    numbers, outcome = random.integers(-5, 6, (300, 3)), random.random(300) < 0.4
    for dtype, layout, label_type in itertools.product(dtypes, layouts, label_types):
        X, y = layout(numbers.astype(dtype)), layout(outcome.astype(label_type))
        score = layout(numbers[:, 0].astype(dtype))
        fl.fit(X, y).probability(X)
        fl.gradient(X, y, np.ones(3))
        fl.sigmoid(score)
        fl.log_loss_from_logits(y, score)
        fl.auroc(y, score)
        fl.confusion(y, score)


def _exercise_terms_and_groups(dtypes, layouts, label_types):
    random = np.random.default_rng(0)
    numbers, outcome = random.integers(-20, 21, (300, 3)), random.random(300) < 0.4
    for dtype, layout, label_type in zip(dtypes, itertools.cycle(layouts), itertools.cycle(label_types)):
        X, y, group = layout(numbers.astype(dtype)), layout(outcome.astype(label_type)), np.arange(300) % 3
        for transform in ("spline", "bins", "woe"):
            fl.fit(X, y, transform=transform).probability(X)
        fl.fit(X, group, ordinal=True)
        fl.fit(X, y, strata=np.arange(300) // 5)
        fl.fit({"x": X[:, 0], "group": group}, y, absorb="group")
        fl.fit_by(X, y, group)
        fl.bootstrap(X, y, draws=3)
        fl.scan(X, y)
        fl.stability(X, X)


@pytest.mark.filterwarnings("ignore::fastlogit.FastlogitWarning")
@pytest.mark.parametrize("exercise", [_exercise, _exercise_terms_and_groups])
def test_kinds_of_input_share_a_few_signatures(exercise):
    layouts = (np.asarray, np.asfortranarray, _read_only, lambda values: values.repeat(2, axis=0)[::2])
    before = {kernel: len(kernel.signatures) for kernel in KERNELS}
    exercise(("f8", "f4", ">f8", "i8", "i4", "i2"), layouts, (bool, "i8", "u1", "f8"))
    counts = {kernel.__name__: len(kernel.signatures) for kernel in KERNELS}
    added = {kernel.__name__: len(kernel.signatures) - before.get(kernel, 0) for kernel in KERNELS}
    assert max(added.values()) <= 2, added
    assert 0 < max(counts.values()) <= MAX_SIGNATURES, counts
