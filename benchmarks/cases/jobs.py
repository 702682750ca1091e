"""Whole processes: start-up and the command line."""

from benchmarks import answers, peers, processes
from benchmarks.cases.fits import FIT
from benchmarks.spec import Case, Peer, Yardstick
from benchmarks.workloads import Files

ROWS = 5_000_000
SIZES = {"csv": (1000, 100_000), "parquet": ()}  # on small files imports take the time, whatever the format
FIT_OPTIONS = ("--target", "y", "--alpha", 1)


def _pairing(reader, fitter, *solvers):
    def run(path, folder, solver, tol, threads):
        output = folder / "peer.pickle"
        processes.peer_job(
            peers.fit_file, reader, path, output, fitter, solver, tol, threads, threads=threads
        )
        return output

    return tuple(Peer(f"{reader} + {fitter}", run, solver) for solver in solvers)


def _scorer(reader):
    def run(path, pickle_path, folder, threads):
        output = folder / "peer.parquet"
        processes.peer_job(peers.score_file, reader, path, output, pickle_path, threads=threads)
        return output

    return Peer(f"{reader} + scikit-learn", run)


def _fit(suffix):
    return Case(
        f"command.fit.{suffix}",
        Files(ROWS, suffix=suffix),
        lambda path, folder: processes.command_writing(folder / "model.json", "fit", path, *FIT_OPTIONS),
        (
            *_pairing("polars", "scikit-learn", "newton-cholesky", "lbfgs"),
            *_pairing("pandas", "scikit-learn", "newton-cholesky", "lbfgs"),
            *_pairing("polars", "glum", "irls-ls"),
            *_pairing("pandas", "scikit-learn-intelex", "lbfgs"),
        ),
        library_targets={"pandas + scikit-learn": 4},
        sizes=SIZES[suffix],
        group="headline",
        **FIT,
    )


def _predict(suffix):
    return Case(
        f"command.predict.{suffix}",
        Files(ROWS, suffix=suffix),
        lambda path, model_path, folder: processes.command_writing(
            folder / "scores.parquet", "predict", model_path, path
        ),
        (_scorer("polars"), _scorer("pandas")),
        answer=answers.written_scores,
        rtol=1e-3,
        sizes=SIZES[suffix],
        group="headline",
    )


def _streamed(name, run):
    """`run(data, model_path, folder)` on a hundred million rows, beside ten million."""
    return Case(
        f"command.{name}.tenfold",
        Files(10_000_000, columns=20, dtype="float32", suffix="parquet"),
        lambda tenfold, model_path, folder: run(tenfold, model_path, folder),
        yardstick=Yardstick("a tenth of the rows", run, 12),
        max_bytes=lambda: 1e9,
        answer=answers.nothing,
        group="huge",
    )


CASES = [
    Case(
        "start.warm",
        Files(1000),
        processes.warm_start,
        yardstick=Yardstick("bare Numba", processes.bare_numba, 1.3),
        answer=answers.nothing,
        group="headline",
    ),
    Case(
        "start.cold",
        Files(1000),
        processes.cold_start,
        cold=True,
        max_seconds=10,
        answer=answers.nothing,
        group="headline",
    ),
    *map(_fit, ("csv", "parquet")),
    *map(_predict, ("csv", "parquet")),
    Case(
        "command.evaluate",
        Files(ROWS, suffix="parquet"),
        lambda path, model_path, folder: processes.command(
            folder, "evaluate", path, "--target", "y", "--model", model_path, "--json"
        ),
        (
            Peer(
                "polars + scikit-learn",
                lambda path, pickle_path, threads: processes.peer_job(
                    peers.evaluate_file, "polars", path, pickle_path, threads=threads
                ),
            ),
        ),
        answer=answers.printed_auroc,
        rtol=1e-5,
        group="sizes",
    ),
    Case(
        "command.show",
        Files(1000),
        lambda model_path, folder: processes.command(folder, "show", model_path),
        answer=answers.nothing,
    ),
    _streamed(
        "fit",
        lambda path, model_path, folder: processes.command_peak(
            folder, "fit", path, *FIT_OPTIONS, "-o", "m.json"
        ),
    ),
    _streamed(
        "predict",
        lambda path, model_path, folder: processes.command_peak(
            folder, "predict", model_path, path, "-o", "scores.parquet"
        ),
    ),
]
