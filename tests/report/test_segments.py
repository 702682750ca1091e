import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import fastlogit as fl
from fastlogit.cli import main

random = np.random.default_rng(0)
P = random.beta(1, 5, 3000)
Y = random.random(3000) < P
MONTH = random.choice(["2024-02", "2024-01", "2024-03"], 3000)
POINTS = np.round(500 - 29 * np.log(P / (1 - P))).astype(np.uint16)


@pytest.mark.parametrize(
    "form", [np.asarray, list, pd.to_datetime, lambda m: pd.Series(pd.PeriodIndex(m, freq="M"))]
)
def test_each_segment_has_the_measures_of_its_rows(form):
    report = fl.evaluate(Y, P, by=form(MONTH))
    table = report.segments
    assert report.gini == pytest.approx(2 * roc_auc_score(Y, P) - 1)
    for row, month in enumerate(sorted(set(MONTH))):
        y, p = Y[month == MONTH], P[month == MONTH]
        area = roc_auc_score(y, p)
        expected = [len(y), area, 2 * area - 1, ks_2samp(p[y], p[~y]).statistic, y.sum() / p.sum()]
        names = ("count", "auroc", "gini", "ks", "observed_over_expected")
        assert table["segment"][row].startswith(month)
        assert [table[name][row] for name in names] == pytest.approx(expected)
    assert "By segment" in repr(report)
    json.dumps(report.to_dict(), allow_nan=False)


def test_segments_with_one_class_no_value_or_no_weight():
    by, weight = ["b", "b", None, "a", "c"], [1, 2.5, 1, 2, 0]
    table = fl.evaluate([0, 1, 1, 0, 1], [0.1, 0.8, 0.5, 0.3, 0.2], by=by, sample_weight=weight).segments
    assert table["segment"].tolist() == ["a", "b", "(missing)"]
    assert table["count"].tolist() == [2, 3.5, 1]
    np.testing.assert_array_equal(table["auroc"], [np.nan, 1, np.nan])
    with pytest.raises(fl.InputError, match="by"):
        fl.evaluate(Y, P, by=MONTH[:5])


def test_segments_of_many_classes():
    p, y = random.dirichlet([1, 1, 1], 3000), random.integers(0, 3, 3000)
    first = MONTH == "2024-01"
    area = roc_auc_score(y[first], p[first], multi_class="ovr")
    assert fl.evaluate(y, p, by=MONTH).segments["gini"][0] == pytest.approx(2 * area - 1)


def test_calibration_on_given_grades():
    counts = np.histogram(P, [0, 0.05, 0.2, 1])[0].tolist()
    assert fl.evaluate(Y, P, grades=[0.05, 0.2]).calibration["count"].tolist() == counts
    assert fl.calibration(Y, P, [0, 0.05, 0.2, 1])["count"].tolist() == counts
    for wrong in ([0.2, 0.05], [5, 20], [], [np.nan], 0.5):
        with pytest.raises(fl.InputError, match="rising probabilities"):
            fl.evaluate(Y, P, grades=wrong)


def test_points_keep_their_own_scale(tmp_path):
    report = fl.evaluate(Y, POINTS, 540, higher_is_safer=True)
    assert report.auroc == pytest.approx(1 - roc_auc_score(Y, POINTS))
    assert report.confusion.threshold == 540
    for found in (report.confusion, report.best_youden, report.best_f1):
        assert found.tp == Y[found.threshold >= POINTS].sum()
    assert report.gains["count"][0] == (report.gains["threshold"][0] >= POINTS).sum()
    report.to_html(tmp_path / "page.html")
    assert "lowest scores first" in (tmp_path / "page.html").read_text()


def test_the_command_takes_points_segments_and_grades(tmp_path):
    path = tmp_path / "scores.csv"
    pd.DataFrame({"y": Y, "p": P, "points": POINTS, "month": [None, *MONTH[1:]]}).to_csv(path, index=False)

    def run(flags):
        result = CliRunner().invoke(main, ["evaluate", str(path), "--target", "y", "--json", *flags.split()])
        return json.loads(result.stdout)

    found = run("--score points --higher-is-safer --by month")
    assert found["auroc"] == pytest.approx(1 - roc_auc_score(Y, POINTS))
    assert found["segments"]["segment"] == ["2024-01", "2024-02", "2024-03", "(missing)"]
    assert run("--score p --grades 0.05,0.2")["calibration"]["table"]["low"] == [0, 0.05, 0.2]
