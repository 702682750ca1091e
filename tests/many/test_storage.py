import base64
import json
import pickle

import numpy as np
import pytest

import fastlogit as fl
from fastlogit.model.storage import write_document
from tests.many.loops import assert_same, quietly, stores

MAKERS = {
    "groups": lambda d: fl.fit_by(d, "y", "store"),
    "two keys": lambda d: fl.fit_by(d.assign(old=d.age > 50), "y", ["store", "old"], alpha=1),
    "classes": lambda d: fl.fit_by(d[d.store < "s03"], "plan", "store"),
    "targets": lambda d: fl.fit_each(d.assign(z=d.index % 2 == 0), ["y", "z"], exclude=["store"]),
    "draws": lambda d: fl.bootstrap(d, "y", cluster="store", draws=5),
    "all failed": lambda d: fl.fit_by(d.assign(y=d.age > 50), "y", "store"),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_saved_fits_come_back_whole(kind, tmp_path):
    fits = quietly(MAKERS[kind], stores())
    fits.save(tmp_path / "fits.json")
    for copy in (fl.load(tmp_path / "fits.json"), pickle.loads(pickle.dumps(fits))):
        assert list(copy) == list(fits) and repr(copy) == repr(fits)
        np.testing.assert_equal(copy.coefficients().to_dict(), fits.coefficients().to_dict())
        for label, status in zip(fits, fits.status, strict=True):
            assert_same(copy, label, status, fits[label] if status == "ok" else None)


def _first_stack(name, dtype, change):
    def damage(body):
        values = np.frombuffer(base64.b64decode(body["stacks"][0][name]), dtype)
        body["stacks"][0][name] = base64.b64encode(change(values).astype(dtype).tobytes()).decode()

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda body: body["labels"].pop(),
        lambda body: body["status"].__setitem__(0, "separated"),
        lambda body: body["terms"].pop(),
        lambda body: body.update(kind="draw"),
        lambda body: body["stacks"][0]["template"]["centre"].pop(),
        _first_stack("coef", "<f8", lambda values: values[:-1]),
        _first_stack("coef", "<f8", lambda values: values * np.nan),
        _first_stack("places", "<i8", lambda values: values + 100),
        _first_stack("roles", "i1", lambda values: 0 * values),
    ],
)
def test_a_damaged_file_is_refused_even_with_a_right_checksum(damage, tmp_path):
    quietly(MAKERS["groups"], stores()).save(path := tmp_path / "fits.json")
    document = json.loads(path.read_text())
    damage(document["model"])
    write_document(path, document["format"], document["model"], lambda body: None)
    with pytest.raises(fl.InputError, match="damaged"):
        fl.load(path)
