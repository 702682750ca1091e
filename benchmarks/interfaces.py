"""One piece of work through each way in: a pandas or polars frame, a Parquet file and a Dask frame."""

from dataclasses import replace
from functools import cached_property
from inspect import signature

from benchmarks import libraries as lib
from benchmarks.spec import SMALL, Case

dask_frames = lib.Lazy("dask.dataframe")
PARTITIONS = 4


class Stored:
    """For a workload with a pandas `frame`: the same rows in its other forms."""

    def written(self, frame, name):
        frame.to_parquet(path := self.folder / f"{name}.parquet")
        return path

    @cached_property
    def path(self):
        return self.written(self.frame, "data")

    @cached_property
    def polars_table(self):
        return lib.polars.from_pandas(self.frame)

    @cached_property
    def dask_frame(self):
        return dask_frames.from_pandas(self.frame, npartitions=PARTITIONS).persist()


def small_and_large(name, workload, ours, *peers, **options):
    """A case with the general targets, on 1,000 rows and on those of `workload`."""
    return Case(name, workload, ours, peers, **{"sizes": (SMALL,), "group": "sizes"} | options)


def like(case, name, workload, ours=None):
    """With the peers and the judging of `case`, on rows so few that a slow peer can be repeated."""
    peers = (replace(peer, slow=False) for peer in case.peers)
    return small_and_large(name, workload, ours or case.ours, *peers, answer=case.answer, rtol=case.rtol)


# Each turns a function of a frame into one of another form of it.
_AS_GIVEN = {
    "polars": lambda run: lambda polars_table: run(polars_table),
    "files": lambda run: lambda path: run(path),
    "dask": lambda run: lambda dask_frame: run(dask_frame),
}
_AS_PANDAS = {
    "files": lambda run: lambda path: run(lib.pandas.read_parquet(path)),
    "dask": lambda run: lambda dask_frame: run(dask_frame.compute()),
}


def through(case, *forms):
    """`case`, whose own function takes `frame`, and the same work on each of `forms`.

    A peer that takes the frame has to load it from a file or from Dask first. Any other keeps its own input.
    """

    def adapted(peer, form):
        loads = form in _AS_PANDAS and list(signature(peer.run).parameters) == ["frame"]
        return replace(peer, run=_AS_PANDAS[form](peer.run)) if loads else peer

    others = [
        replace(
            case,
            name=f"{case.name}.{form}",
            ours=_AS_GIVEN[form](case.ours),
            peers=tuple(adapted(peer, form) for peer in case.peers),
        )
        for form in forms
    ]
    return [case, *others]
