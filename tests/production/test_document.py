import re
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner

import fastlogit as fl
from fastlogit.cli import main
from tests.production.test_stability import FAULTY, A, B

MARKUP = '<script>alert("x")</script><img src=x>'


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)

    def write(document, **options):
        document.to_html(tmp_path / "page.html", **options)
        text = (tmp_path / "page.html").read_text("utf-8")
        assert not re.search(
            r"<svg(?:(?!</svg>).)*\b(nan|inf)\b", text.replace("-inf", "").replace(" inf", "")
        )
        return text

    return write


def chapters(text):
    return re.findall(r'class="chapter"[^>]*>([^<]*)', text)


@pytest.mark.parametrize("transform", [None, "spline", "bins", "woe"])
def test_the_document_has_each_chapter_and_the_samples_measures(page, transform):
    model = fl.fit(A, "default", pos_label="yes", transform=transform)
    document = model.report({"first": A, "later": B, "new": FAULTY.drop(columns="default")}, "default")
    areas = [fl.auroc(own.default, model.probability(own), pos_label="yes") for own in (A, B)]
    assert document.performance["auroc"] == pytest.approx(areas)
    assert document.stability["new"].to_dict() == fl.stability(A, FAULTY, model).to_dict()
    text, binned = page(document), ["Bins", "Points"] * (transform in ("bins", "woe"))
    samples = ["Performance: first", "Performance: later", "Stability: later", "Stability: new"]
    assert chapters(text) == ["Data", "Coefficients", "Effects", *binned, "Performance", *samples]
    assert all(f'aria-label="{name}"' in text for name in model.features)
    assert f"{areas[1]:.4f}" in text


def test_users_text_stays_text(page):
    frame = A.replace({"b": MARKUP, "yes": MARKUP}).rename(columns={"age": MARKUP, "default": f"y{MARKUP}"})
    model = fl.fit(frame.iloc[:, :3], frame.iloc[:, 3], pos_label=MARKUP, transform="woe")
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    later = frame.replace({"c": f"new{MARKUP}"})
    parser.feed(page(model.report({MARKUP: frame, f"b{MARKUP}": later}), title=MARKUP))
    assert "svg" in tags
    assert {"script", "img", "link", "src"}.isdisjoint(tags)


@pytest.mark.parametrize("transform", [None, "bins"])
def test_many_classes(page, transform):
    model = fl.fit(A, "plan", transform=transform)
    document = model.report({"a": A, "b": B})
    assert document.performance["auroc"][1] == pytest.approx(fl.evaluate(B.plan, model.probability(B)).auroc)
    assert "score[c]" in page(document)


def test_very_many_levels_leave_the_page_short(page):
    frame = A.assign(zip=[f"z{k % 2000}" for k in range(len(A))])[["zip", "age", "default"]]
    text = page(fl.fit(frame, "default", pos_label="yes", alpha=1).report({"a": frame, "b": frame[:500]}))
    assert len(text) < 200_000
    assert ">age</td><td" in text.partition(">Coefficients</h2>")[2].partition(">Effects</h2>")[0]


def test_arrays_weights_offsets_and_a_given_scorecard(page):
    X, y = A[["age", "debt"]].to_numpy(), (A.default == "yes").to_numpy()
    model = fl.fit(X, y, transform="woe")
    card = model.scorecard(points=9000)
    assert f">{card.table['points'][0]}<" in page(model.report({"a": (X, y)}, scorecard=card))
    frame = A.assign(w=np.linspace(0.5, 2, len(A)), o=A.debt / 10)
    model = fl.fit(frame, "default", pos_label="yes", sample_weight="w", offset="o")
    found = model.report({"a": frame}, sample_weight="w").performance["log_loss"][0]
    assert found == pytest.approx(fl.log_loss(y, model.probability(frame), sample_weight=frame.w))


@pytest.mark.parametrize(
    ("samples", "target", "message"),
    [
        (A, "default", "its own name"),
        ({"a": A}, "defualt", "No sample has a column 'defualt'"),
        ({"a": A, "b": B.replace({"yes": "bad"})}, "default", "Sample 'b'.* not 'bad'"),
        ({"a": A.drop(columns="age")}, "default", "Sample 'a'.*'age'"),
    ],
)
def test_bad_input_is_named(samples, target, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit(A, "default", pos_label="yes").report(samples, target)


def test_a_model_with_strata_has_stability_but_no_document():
    model = fl.fit(A.assign(set=A.index // 10), "default", pos_label="yes", strata="set")
    expected = fl.stability(model.log_odds(A), model.log_odds(B))["psi"][0]
    assert fl.stability(A, B, model)["psi"][0] == pytest.approx(expected)
    with pytest.raises(fl.InputError, match="strata"):
        model.report({"a": A})


def test_absorbed_effects_are_in_the_scores(page, tmp_path):
    frame = A.assign(branch=A.index // 100)
    frame.to_csv(tmp_path / "a.csv", index=False)
    model = fl.fit(frame, "default", pos_label="yes", absorb="branch")
    document = model.report({"frame": frame, "file": tmp_path / "a.csv"})
    expected = fl.log_loss(frame.default, model.probability(frame), pos_label="yes")
    assert document.performance["log_loss"] == pytest.approx([expected] * 2)
    assert "Absorbed" in page(document)


def test_ordered_classes(page):
    frame = A.assign(band=np.digitize(A.age + 10 * np.log(A.debt), [35, 55]))
    model = fl.fit(frame, "band ~ age + plan", ordinal=True)
    document = model.report({"a": frame})
    assert document.performance["log_loss"][0] == pytest.approx(-model.log_likelihood / len(frame))
    assert 'aria-label="age"' in page(document)


def test_fit_writes_the_document(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FAULTY.to_csv("a.csv", index=False)
    flags = "--target default --pos-label yes --missing drop --test-size 0.3 --html page.html -o m.json"
    printed = CliRunner().invoke(main, f"fit a.csv {flags}".split()).stdout
    text = (tmp_path / "page.html").read_text("utf-8")
    assert chapters(text)[-3:] == ["Performance: training", "Performance: test", "Stability: test"]
    assert re.search(r"^AUROC 0.*", printed, re.MULTILINE)[0] in text
