"""Real databases, in which to run the queries."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

TYPES = {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION", "M": "TIMESTAMP"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database(NamedTuple):
    dialect: str
    connection: object

    def load(self, frame, table):
        """None is NULL, and NaN stays NaN where the database has it."""
        kinds = ["FLOAT4" if own == np.float32 else TYPES.get(own.kind, "TEXT") for own in frame.dtypes]
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(frame, kinds, strict=True))
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} ({columns})")
        cells = [
            [self._cell(value, own.dtype.kind, row) for row, value in enumerate(own.tolist())]
            for _, own in frame.items()
        ]
        rows = list(zip(*cells, strict=True))
        if self.dialect == "postgres":
            with self.connection.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            marks = ", ".join("?" * frame.shape[1])
            self.connection.executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", rows)

    def _cell(self, value, kind, row):
        if not pd.isna(value):
            return str(value) if kind == "M" else value
        return "NaN" if kind == "f" and row % 2 and self.dialect != "sqlite" else None

    def score(self, model, frame, table="loans", **options):
        """NaN stands for NULL; the query itself must never give NaN."""
        self.load(frame, table)
        rows = self.connection.execute(model.to_sql([table], self.dialect, **options)).fetchall()
        assert all(value == value for row in rows for value in row)
        scores = np.array(rows, float)
        return scores[:, 0] if scores.shape[1] == 1 else scores


@pytest.fixture(
    scope="session", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)]
)
def database(request):
    if request.param == "postgres":
        connection = request.getfixturevalue("postgres")
    else:
        connection = (sqlite3 if request.param == "sqlite" else pytest.importorskip("duckdb")).connect(
            ":memory:"
        )
    with closing(connection):
        yield Database(request.param, connection)


@pytest.fixture(scope="session")
def postgres():
    """A server of the test's own, which listens only on a socket in a temporary folder."""
    psycopg = pytest.importorskip("psycopg")
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(found).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        settings = f"-c listen_addresses='' -k '{folder}' -p 5432 -c fsync=off"
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", settings, "start")
        try:
            yield psycopg.connect(host=folder, port=5432, user="test", dbname="postgres", autocommit=True)
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
