import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import fastlogit as fl
from fastlogit.cli import main


@pytest.mark.parametrize("output", ["tests.csv", "tests.parquet"])
def test_scan_writes_a_row_for_each_column(output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.integers(0, 3, (400, 4)), columns=["a", "=b", "site", "ill"], dtype="Int64")
    d = d.assign(ill=1 + d.ill % 2, same=1, id=[f"p{i}" for i in range(400)])
    d.loc[::5, "a"] = None
    d.to_csv("study.csv", index=False)
    command = "scan study.csv --target ill --pos-label 2 --covariates site --categorical site --exclude id -o"
    result = CliRunner().invoke(main, [*command.split(), output, "--json"])
    assert json.loads(result.stdout)["status"] == {"ok": 2, "collinear": 1}, result.output
    table = pd.read_csv(output) if output.endswith("csv") else pd.read_parquet(output)
    assert table["column"].tolist() == ["a", "'=b" if output.endswith("csv") else "=b", "same"]
    model = fl.fit(d.dropna(), "ill", features=["site", "a"], categorical=["site"], pos_label=2)
    assert_allclose([table["coef"][0], table["n"][0]], [model.coef[-1], 320], rtol=1e-6)
    assert np.isnan(table["p_value"][2])
    assert "smallest p-values" in CliRunner().invoke(main, [*command.split(), output]).stdout
    refused = CliRunner().invoke(main, [*command.split(), "tests.txt"])
    assert refused.exit_code == 2
    assert "must end in" in refused.output
