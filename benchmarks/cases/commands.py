"""The commands for terms, many fits, selection and production, as whole processes on Parquet."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import answers, processes, table_peers
from benchmarks import libraries as lib
from benchmarks.cases import choosing, tables
from benchmarks.cases.explaining import Scored
from benchmarks.cases.groups import GROUPS
from benchmarks.interfaces import small_and_large
from benchmarks.spec import Case, Peer
from benchmarks.workloads import Files


@dataclass(frozen=True)
class Saved(Scored):
    @cached_property
    def model_path(self):
        self.model.save(path := self.folder / "trained.json")
        return path


def _peer(job, threads, *arguments, folder):
    processes.peer_job(job, *arguments, folder / "peer.npy", threads=threads)
    return folder / "peer.npy"


def _saved(ours):
    """Read back a peer's numbers, or `ours(data, model)` from our file."""
    return lambda data, path: np.load(path) if path.suffix == ".npy" else ours(data, fl.load(path))


_later_scores = _saved(lambda data, model: model.probability(data.later))
_coefficients = _saved(lambda data, model: model.coef)
_COEFFICIENTS = {"answer": lambda data, path: answers.numbers(data, _coefficients(data, path)), "rtol": 1e-3}


def _writing(command, *options, output="model.json"):
    return lambda path: processes.command_writing(path.parent / output, command, path, *options)


def _fit(name, library, judging, *options):
    def peer(path, later_path, threads):
        return _peer(table_peers.fit_job, threads, name, path, later_path, folder=path.parent)

    return small_and_large(
        f"command.fit.{name}",
        LOANS,
        _writing("fit", *options),
        Peer(f"pandas + {library}", peer, slow=True, may_stop_short=judging is tables.OTHER_BINS),
        answer=lambda data, path: tables.later_loss(data, _later_scores(data, path)),
        **judging,
    )


def _monitor(path, grown_path):
    options = ("--reference", path, "--exclude", "y", "--limit", 10, "--json")
    printed = processes.command(path.parent, "monitor", grown_path, *options)
    return [column["psi"] for column in json.loads(printed)["stability"]]


def _peer_monitor(path, grown_path, threads):
    return np.load(_peer(table_peers.stability_job, threads, path, grown_path, folder=path.parent))


def _select(path, grid):
    return _writing("select", "--target", "y", "--alphas", ",".join(map(str, grid)))(path)


def _peer_select(path, grid, threads):
    return _peer(table_peers.select_job, threads, path, grid.tolist(), folder=path.parent)


def _peer_by_group(path, threads):
    return _peer(table_peers.by_group_job, threads, path, folder=path.parent)


def _scan_answer(data, result):
    z = result if isinstance(result, list) else lib.arrow_parquet.read_table(result)["z"]
    return SCAN.answer(data, z)


LOANS, SCAN = Saved(500_000), choosing.KNOWN["scan.wald"]

CASES = [
    _fit("formula", "glum", tables.SAME_MODEL, "--formula", table_peers.FORMULA),
    _fit("woe", "fastbinning + scikit-learn", tables.OTHER_BINS, "--target", "y", "--transform", "woe"),
    small_and_large("command.monitor", LOANS, _monitor, Peer("pandas + NumPy", _peer_monitor, slow=True)),
    small_and_large(
        "command.predict.points_and_reasons",
        LOANS,
        lambda path, model_path: processes.command_writing(
            path.parent / "scores.parquet", "predict", model_path, path, "--points", "--reasons", 4
        ),
        answer=answers.written_scores,
    ),
    Case(
        "command.export",
        LOANS,
        lambda model_path: processes.command(model_path.parent, "export", model_path, "--sql"),
        answer=answers.nothing,
    ),
    small_and_large(
        "command.fit.by",
        GROUPS,
        _writing("fit", "--target", "y", "--by", "group"),
        Peer("polars-statistics", _peer_by_group, slow=True),
        **_COEFFICIENTS,
    ),
    small_and_large(
        "command.select",
        Files(200_000, suffix="parquet"),
        _select,
        Peer("polars + scikit-learn", _peer_select, slow=True),
        **_COEFFICIENTS | {"rtol": 0.2},  # the folds differ, and so may the chosen penalty
    ),
    small_and_large(
        "command.scan",
        choosing.VARIANTS,
        _writing("scan", "--target", "y", "--covariates", ",".join(choosing.COVARIATES), output="z.parquet"),
        *SCAN.peers,
        answer=_scan_answer,
        rtol=SCAN.rtol,
    ),
]
