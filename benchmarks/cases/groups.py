"""Many fits, absorbed effects, strata and ordered classes: through each interface, and their scoring."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import answers, reference, table_peers
from benchmarks import libraries as lib
from benchmarks.cases import many, ordinal, panels, strata
from benchmarks.interfaces import Stored, like, small_and_large, through
from benchmarks.spec import Peer

pyfixest = lib.Lazy("pyfixest")
KNOWN = {case.name: case for module in (many, ordinal, panels, strata) for case in module.CASES}


def _framed(X, **others):
    return lib.pandas.DataFrame(X).add_prefix("x").assign(**others)


@dataclass(frozen=True)
class Groups(Stored, many.Many):
    group_rows: int = 200

    @cached_property
    def frame(self):
        return _framed(self.X, y=self.y_float, group=self.group)

    @cached_property
    def targets_frame(self):
        return _framed(self.X, **{f"y{j}": column for j, column in enumerate(self.Y.T)})

    @cached_property
    def by_group(self):
        return fl.fit_by(self.X, self.y, self.group)

    @cached_property
    def by_target(self):
        return fl.fit_each(self.X, self.Y)


@dataclass(frozen=True)
class Units(Stored, panels.Panel):
    @cached_property
    def model(self):
        return fl.fit(self.frame, "y", absorb=["unit", "period"])

    @cached_property
    def pyfixest_model(self):
        return pyfixest.feglm(panels.FORMULA, self.frame, family="logit")


@dataclass(frozen=True)
class Sets(Stored, strata.Choices):
    @cached_property
    def frame(self):
        return _framed(self.X, y=self.y, set=self.sets)

    @cached_property
    def model(self):
        return fl.fit(self.X, self.y, strata=self.sets)


@dataclass(frozen=True)
class Graded(Stored, ordinal.Grades):
    @cached_property
    def frame(self):
        return _framed(self.graded[0], y=self.graded[1])

    @cached_property
    def model(self):
        return fl.fit(*self.graded, ordinal=True)


def _with_errors(model):
    table = model.coefficients()
    return np.array([table["coef"], table["se"]])


def _two_way(frame):
    return _with_errors(fl.fit(frame, "y", cluster=["unit", "period"]))


def _pyfixest_two_way(frame):
    """Its small-sample correction differs a little from ours."""
    formula = panels.FORMULA.partition("|")[0]
    model = pyfixest.feglm(formula, frame, family="logit", vcov={"CRV1": "unit+period"})
    return np.array([model.coef(), model.se()])


def _numpy_by_group(by_group, X, group):
    return reference.sigmoid(np.einsum("ij,ij->i", X, by_group.coef[group]) + by_group.intercept[group])


def _numpy_shares(model, X, sets):
    weights = np.exp(X @ model.coef)
    return weights / np.bincount(sets, weights)[sets]


def _numpy_grades(model, graded):
    below = reference.sigmoid(model.cutpoints - (graded[0] @ model.coef)[:, None])
    return np.diff(below, prepend=0, append=1)


def _save_and_load(by_group, folder):
    by_group.save(folder / "fits.json")
    return fl.load(folder / "fits.json").coef


GROUPS, TARGETS = Groups(400_000), Groups(50_000, columns=20, targets=20)
UNITS, SETS, GRADED = Units(200_000), Sets(300_000), Graded(50_000)

CASES = [
    like(KNOWN["many.fit_by"], "fit_by.arrays", GROUPS, lambda X, y, group: fl.fit_by(X, y, group).coef),
    like(KNOWN["many.fit_by"], "fit_by.frame", GROUPS, lambda frame: fl.fit_by(frame, "y", "group").coef),
    small_and_large(
        "fit_by.files",
        GROUPS,
        lambda path: fl.fit_by(path, "y", "group").coef,
        Peer("polars-statistics", lambda path: table_peers.by_group(lib.polars.read_parquet(path))),
        rtol=1e-4,
    ),
    like(KNOWN["many.fit_each"], "fit_each.arrays", TARGETS),
    like(
        KNOWN["many.fit_each"],
        "fit_each.frame",
        TARGETS,
        lambda targets_frame, targets: fl.fit_each(targets_frame, list(targets_frame)[-targets:]).coef,
    ),
    like(KNOWN["many.bootstrap"], "bootstrap.arrays", Groups(8000)),
    small_and_large(
        "fits.probability.by_group",
        GROUPS,
        lambda by_group, X, group: by_group.probability(X, by=group),
        Peer("NumPy", _numpy_by_group),
    ),
    small_and_large(
        "fits.probability.by_target",
        TARGETS,
        lambda by_target, X: by_target.probability(X),
        Peer("NumPy", lambda by_target, X: reference.sigmoid(X @ by_target.coef.T + by_target.intercept)),
    ),
    small_and_large("fits.save_and_load", GROUPS, _save_and_load),
    *through(like(KNOWN["fit.panel"], "fit.absorbed", UNITS), "files", "dask"),
    small_and_large("fit.two_way_clusters", UNITS, _two_way, Peer("pyfixest", _pyfixest_two_way), rtol=0.01),
    small_and_large(
        "model.probability.absorbed",
        UNITS,
        lambda model, frame: model.probability(frame),
        Peer("pyfixest", lambda pyfixest_model, frame: pyfixest_model.predict(frame, type="response")),
        answer=lambda data, p: [float(np.nanmedian(p))],  # it has no score for a group that was dropped
        rtol=0.02,
    ),
    *through(
        like(
            KNOWN["strata.choices"],
            "fit.strata",
            SETS,
            lambda frame: _with_errors(fl.fit(frame, "y", strata="set")),
        ),
        "files",
    ),
    small_and_large(
        "model.probability.strata",
        SETS,
        lambda model, X, sets: model.probability(X, strata=sets),
        Peer("NumPy", _numpy_shares),
    ),
    *through(
        like(
            KNOWN["fit.ordinal"], "fit.ordinal.frame", GRADED, lambda frame: fl.fit(frame, "y", ordinal=True)
        ),
        "files",
        "dask",
    ),
    small_and_large(
        "model.probability.ordinal",
        Graded(1_000_000),
        lambda model, graded: model.probability(graded[0]),
        Peer("NumPy", _numpy_grades),
    ),
    small_and_large(
        "model.proportional_odds_test",
        GRADED,
        lambda model, graded: model.proportional_odds_test(*graded),
        answer=answers.nothing,
    ),
]
