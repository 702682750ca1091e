import copy
import datetime
import hashlib
import json
import os
import pickle
from contextlib import suppress

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastlogit as fl
from fastlogit.model import storage
from tests.model.kinds import EVENT, FILES, KINDS, MATRIX, fitted, outputs

each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.json"


def stored(kind):
    return FILES / f"{kind}.v1.json"


def assert_identical(twin, model, X):
    for method in ("probability", "log_odds", "predict"):
        assert_array_equal(getattr(twin, method)(X), getattr(model, method)(X), strict=True)
    for name in ("covariance", "history", "coef", "classes", "threshold", "spread", "bic"):
        assert_array_equal(getattr(twin, name), getattr(model, name), strict=True)
    assert twin.summary() == model.summary()
    assert not twin.coef.flags.writeable


@each_kind
def test_a_file_restores_every_bit(kind, path):
    model, X = fitted(kind)
    model.save(path)
    first = path.read_bytes()
    assert_identical(fl.load(path), model, X)
    fl.load(str(path)).save(str(path))
    assert path.read_bytes() == first


@each_kind
def test_pickles_and_copies(kind, tmp_path):
    model, X = fitted(kind)
    joblib.dump(model, tmp_path / "model")
    for twin in (
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        joblib.load(tmp_path / "model", "r"),
    ):
        assert_identical(twin, model, X)


@each_kind
def test_version_1_files_keep_their_meaning(kind):
    expected = json.loads(stored(kind).with_suffix(".expected.json").read_text())
    actual = outputs(fl.load(stored(kind)), KINDS[kind][0])
    assert actual["predict"] == expected["predict"]
    assert_allclose(actual["probability"], expected["probability"], rtol=1e-12)
    assert_allclose(actual["se"], expected["se"], rtol=1e-14)
    assert_allclose(outputs(*fitted(kind))["probability"], expected["probability"], rtol=1e-6)


@each_kind
def test_a_version_1_file_is_saved_again_as_version_2(kind, path):
    old = fl.load(stored(kind))
    old.save(path)
    assert json.loads(path.read_text())["version"] == 2
    assert list(old.labels) == json.loads(stored(kind).read_text())["model"]["classes"]
    assert_identical(fl.load(path), old, KINDS[kind][0])


def test_the_marks_of_missing_values_are_kept(path):
    fl.fit(MATRIX, EVENT, na=["?", "n/a"]).save(path)
    assert fl.load(path).spec.schema.na == ("?", "n/a")
    assert fl.load(stored("array")).spec.schema.na == ()


def test_size_does_not_grow_with_the_rows(path):
    sizes = []
    for repeats in (1, 500):
        model = fl.fit(MATRIX.repeat(repeats, axis=0), EVENT.repeat(repeats))
        model.save(path)
        sizes.append([path.stat().st_size, len(pickle.dumps(model))])
    assert_allclose(*sizes, atol=100)


def test_layout_and_line_ends_are_free(path):
    path.write_text(json.dumps(json.loads(stored("frame").read_text()), indent=2), newline="\r\n")
    assert fl.load(path).summary() == fl.load(stored("frame")).summary()


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    target = tmp_path / "model.json"
    target.write_text("earlier")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        fitted("array")[0].save(target)
    assert target.read_text() == "earlier" and list(tmp_path.iterdir()) == [target]


def test_classes_that_json_cannot_hold_are_refused(tmp_path):
    days = [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)]
    model = fl.fit(MATRIX, [days[event] for event in EVENT.tolist()], pos_label=days[1])
    with pytest.raises(fl.InputError, match="Convert them to text"):
        model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "content",
    [b"", b"a,b\n1,2\n", b"[1]", b'{"format": "other"}', pickle.dumps([1]), b"[" * 100_000, b"9" * 5000],
    ids=["empty", "csv", "list", "other", "pickle", "nested", "long number"],
)
def test_foreign_files(content, path):
    path.write_bytes(content)
    with pytest.raises(fl.InputError, match=r"model\.json is not a fastlogit model file"):
        fl.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":3', "Upgrade fastlogit"),
        ('"version":1', '"version":"1"', "damaged"),
        ('"threshold":0.3', '"threshold":0.4', "checksum"),
        ('"threshold":0.3', '"threshold":NaN', "damaged"),
        ("}}", "}", "damaged"),
    ],
)
def test_damaged_and_newer_files(old, new, message, path):
    path.write_text(stored("frame").read_text().replace(old, new))
    with pytest.raises(fl.InputError, match=message):
        fl.load(path)


def test_too_large_a_file(monkeypatch, path):
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", 500)
    for action in (lambda: fl.load(stored("array")), lambda: fitted("array")[0].save(path)):
        with pytest.raises(fl.InputError, match="larger than"):
            action()


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.integers(0, stored("frame").stat().st_size), st.integers(0, 3), st.binary(max_size=3))
def test_changed_bytes_never_change_the_model(path, start, length, patch):
    content, X = stored("frame").read_bytes(), KINDS["frame"][0]
    path.write_bytes(content[:start] + patch + content[start + length :])
    with suppress(fl.InputError):
        assert_identical(fl.load(path), fl.load(stored("frame")), X)


JSON_VALUES = st.recursive(
    st.sampled_from(
        [None, True, False, 0, 1, -1, 3, 10**30, 10**400, 0.0, -1.0, 1e308, "", "dose", "(other)"]
    )
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["site", "dose", ""]), inner),
    max_leaves=4,
)


@settings(max_examples=1000, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(KINDS)), st.data())
def test_with_a_fresh_checksum_any_edit_gives_a_working_model_or_an_input_error(path, kind, data):
    document = json.loads(stored(kind).read_text())
    parent, key = document, "model"
    while (
        isinstance(parent[key], list | dict)
        and parent[key]
        and (parent is document or data.draw(st.booleans()))
    ):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
    if data.draw(st.integers(0, 4)):
        parent[key] = data.draw(JSON_VALUES)
    else:
        del parent[key]
    text = json.dumps(document["model"], sort_keys=True, separators=(",", ":"))
    path.write_text(json.dumps(document | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))
    with suppress(fl.InputError), np.errstate(all="ignore"):
        model = fl.load(path)
        assert model.summary() and len(model.importance()) <= len(model.coefficients())
        p = model.probability(KINDS[kind][0])
        assert len(p) == len(model.predict(KINDS[kind][0])) == 120 and ((p >= 0) & (p <= 1)).all()
        model.term_tests()
