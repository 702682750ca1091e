from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fastlogit as fl
from tests.model.kinds import EVENT, KINDS, MATRIX, fitted
from tests.r_reference import rows

DEFAULT = """\
Logistic regression, by maximum likelihood

Positive class      'Yes' (against 'No')
Threshold           0.5
Rows used           10,000
Baselines           student = 'No'
Standard errors     classical
Log-likelihood      -785.772 (null -1,460.325)
McFadden R-squared  0.4619
AIC, BIC            1,579.54, 1,608.39
Likelihood ratio    chi-square 1,349.10 on 3 df, p = 3.3e-292

term                coef     std err       z         p     per  odds ratio     95% low    95% high
intercept        -10.869     0.49227  -22.08  5.0e-108       1  1.9039e-05  7.2545e-06  4.9964e-05
balance        0.0057365   0.0002319   24.74  4.3e-135       1      1.0058      1.0053      1.0062
income        3.0335e-06  8.2028e-06    0.37      0.71  10,000      1.0308     0.87771      1.2106
student[Yes]    -0.64678     0.23626   -2.74    0.0062       1     0.52373     0.32961     0.83217"""


def test_credit_default():
    model = fl.fit(
        rows("default_full"), "default", pos_label="Yes", features=["balance", "income", "student"]
    )
    assert str(model.summary()) == repr(model.summary()) == DEFAULT
    assert "1.00000303" in str(model.coefficients())


@pytest.mark.parametrize(
    ("kind", "phrases"),
    {
        "frame": ["'no' (against 'yes')", "0.3", "grade = 0", "2 of site"],
        "multinomial": ["Multinomial", "baseline 'green'"],
        "multinomial_lasso": ["lasso, alpha=2", "symmetric", "none: "],
        "sparse_ridge": ["ridge, alpha=1", "1 (against -1)", "none: the fit is penalised"],
        "bounded": ["within bounds"],
        "offset_clustered": ["'exposure'", "clustered (23 clusters)"],
        "proportions": ["counts, 480 in all", "classical"],
        "weighted": ["sampling weights; class weights", "robust (HC0)", "102"],
        "aliased": ["'x2' (collinear"],
        "firth": ["Firth"],
        "descent": ["gradient descent, NOT CONVERGED"],
    }.items(),
)
def test_it_says_what_was_fitted(kind, phrases):
    summary = fitted(kind)[0].summary()
    shown = "".join(ElementTree.fromstring(f"<div>{summary._repr_html_()}</div>").itertext())
    assert [phrase for phrase in phrases if phrase not in summary or phrase not in shown] == []


@pytest.mark.parametrize("kind", KINDS)
def test_likelihood_figures_show_only_where_they_hold(kind):
    without = ("multinomial_lasso", "sparse_ridge", "bounded", "offset_clustered", "weighted", "descent")
    assert ("AIC" in fitted(kind)[0].summary()) == (kind not in without)


def test_names_and_levels_stay_text():
    odd = "<i>&\x1b[2J\nx"
    frame = pd.DataFrame({odd: np.where(MATRIX[:, 2], odd, odd + "2"), odd + "3": MATRIX[:, 0]})
    model = fl.fit(frame, np.where(EVENT, odd, "no"), pos_label=odd, offset=odd + "3")
    assert "\x1b" not in model.summary() and "\nx" not in model.summary()
    assert "<i>" not in model._repr_html_() and "&lt;i&gt;&amp;" in model._repr_html_()


def test_a_long_table_is_cut_short():
    X = np.random.default_rng(0).normal(size=(120, 300))
    summary = fl.fit(X, EVENT, alpha=1).summary()
    assert len(summary.splitlines()) < 30 and "301 rows" in summary and "301 rows" in summary._repr_html_()
