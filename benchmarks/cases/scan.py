"""A test of each of many columns, and bootstrap intervals for metrics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import fastlogit as fl
from benchmarks import processes
from benchmarks.libraries import Lazy
from benchmarks.spec import Case, Peer
from benchmarks.workloads import Scores, Workload

rapidstats = Lazy("rapidstats")
DRAWS, COVARIATES = 1000, 10


@dataclass(frozen=True)
class Genotypes(Workload):
    """Half as many columns as rows, each with 0, 1 or 2 copies of a variant."""

    @cached_property
    def G(self):
        random = self._random(0)
        shares = random.uniform(0.05, 0.45, self.rows // 2)
        rows = (random.random(len(shares), np.float32) for _ in range(self.rows))
        return np.array([(u < 1 - (1 - shares) ** 2).astype(np.int8) + (u < shares**2) for u in rows])

    @cached_property
    def Z(self):
        return self._random(3).standard_normal((self.rows, COVARIATES))

    @cached_property
    def y(self):
        return self._draw(self.Z @ self._random(4).normal(0, 0.3, COVARIATES) + self.mean_logit)

    @cached_property
    def plink_files(self):
        """A folder with the same study in PLINK's format, which packs four rows in a byte."""
        codes = np.pad(np.array([3, 2, 0], np.uint8)[self.G.T], ((0, 0), (0, -self.rows % 4)))
        packed = codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
        (self.folder / "study.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
        for suffix, lines in {
            "bim": (f"1 x{j} 0 {j + 1} A C" for j in range(len(codes))),
            "fam": (f"f{i} i{i} 0 0 1 {1 + int(event)}" for i, event in enumerate(self.y)),
            "cov": (f"f{i} i{i} {' '.join(map(str, row))}" for i, row in enumerate(self.Z)),
        }.items():
            (self.folder / f"study.{suffix}").write_text("\n".join(lines) + "\n")
        return self.folder


def _plink(plink_files, threads):
    arguments = f"--bfile study --covar study.cov --glm hide-covar --threads {threads} --out tests"
    processes.program("plink2", *arguments.split(), folder=plink_files)
    header, *rows = map(str.split, next(plink_files.glob("tests.*.glm.*")).read_text().splitlines())
    return [row[header.index("Z_STAT")] for row in rows]


def _typical_z(data, z):
    """The two may count opposite variants, and a score test's z is near Wald's."""
    return [float(np.abs(np.asarray(z, float)).mean())]


def _rapidstats(y, p):
    low, _, high = rapidstats.Bootstrap(iterations=DRAWS, seed=0).roc_auc(y, p)
    return low, high


def _interval(y, p):
    table = fl.bootstrap_metrics(y, p, DRAWS)
    return table["low"][0], table["high"][0]


CASES = [
    *(
        Case(
            f"scan.{test}",
            Genotypes(20_000),
            lambda G, y, Z, test=test: fl.scan(G, y, Z, test)["z"],
            (Peer("plink2", _plink, slow=True),),
            target=target,
            answer=_typical_z,
            rtol=0.01,
            sizes=(),
        )
        for test, target in (("wald", 5), ("score", 40))
    ),
    Case(
        "scan.bootstrap_metrics",
        Scores(200_000),
        _interval,
        (Peer("rapidstats", _rapidstats, slow=True),),
        target=15,
        rtol=0.02,  # the draws differ
        sizes=(),
    ),
]
