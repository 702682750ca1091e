import json
from html.parser import HTMLParser

import numpy as np
import pytest

import fastlogit as fl
from tests.metrics.oracles import r_fit, scored

HOSTILE = '<b>&"</title><script>é'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= dict(attrs).keys()

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_report_agrees_with_each_metric(weighted):
    y, p = scored(100_000)
    options = {"sample_weight": np.random.default_rng(1).random(len(y)) if weighted else None}
    report = fl.evaluate(y, p, threshold=0.3, **options)
    for name in ("auroc", "auroc_interval", "average_precision", "ks", "log_loss", "brier"):
        assert getattr(report, name) == getattr(fl, name)(y, p, **options)
    assert report.confusion == fl.confusion(y, p, 0.3, **options)
    assert report.best_f1 == fl.best_threshold(y, p, "f1", **options)
    values = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert values["gains"] == fl.gains(y, p, **options).to_dict()
    assert values["calibration"] == fl.calibration(y, p, **options).to_dict()
    assert (values["reading"], values["remarks"]) == ("good", [])
    assert f"AUROC {report.auroc:.4f} (95% interval" in str(report)


@pytest.mark.parametrize(
    ("change", "remark"),
    [
        (lambda p: 1 - p, "inverted"),
        (np.round, "hard 0/1"),
        (np.round, "infinite"),
        (np.log, "not probabilities"),
    ],
)
def test_remarks(change, remark):
    y, p = scored(500)
    report = fl.evaluate(y, change(p))
    assert remark in str(report)
    assert remark in report._repr_html_()
    json.dumps(report.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "p",
    [[0.5, 0.5], [7, 7], [-np.inf, np.inf], [-1e308, 1e308], [2**62, 2**62 + 1], [0, 1e-320], [-5e-324, 0]],
)
def test_two_rows_make_a_report(p):
    report = fl.evaluate([0, 1], p)
    assert report.to_dict()["auroc_interval"]["se"] is None
    assert "nan," not in report._repr_html_()


def test_three_classes_against_r():
    expected, y, P = r_fit("beps")
    report = fl.evaluate(y, P)
    wanted = expected["auroc"], expected["auroc_hand_till"], -expected["log_likelihood"] / len(y)
    assert (report.auroc, report.auroc_hand_till, report.log_loss) == pytest.approx(wanted, rel=1e-9)
    counts = [list(row.values()) for row in expected["confusion_argmax"].values()]
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["confusion"]["counts"] == counts


def test_text_stays_text_in_a_self_contained_page(tmp_path):
    rng = np.random.default_rng(0)
    report = fl.evaluate(rng.choice(["a", "b", HOSTILE], 200), rng.dirichlet([1, 1, 1], 200))
    report.to_html(tmp_path / "report.html", title=HOSTILE + "!")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert page.texts.count(HOSTILE + "!") == 2
    assert HOSTILE in page.texts
    assert page.tags.count("svg") == 2
    assert not {"b", "script", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    binary = Page(fl.evaluate([HOSTILE, "a"], [0.6, 0.3], pos_label=HOSTILE)._repr_html_())
    assert any(HOSTILE in text for text in binary.texts)
