"""What a fitted model says about itself and its rows, and its exports."""

from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO

import numpy as np

import fastlogit as fl
from benchmarks import answers, peers
from benchmarks import libraries as lib
from benchmarks.cases import inference, production
from benchmarks.cases.tables import Loans
from benchmarks.interfaces import small_and_large
from benchmarks.spec import SMALL, Case, Peer
from benchmarks.workloads import Scores

duckdb = lib.Lazy("duckdb")


@dataclass(frozen=True)
class Explained(inference.Study):
    @cached_property
    def straight_model(self):
        return fl.fit(self.frame, "y ~ x0 + x1 + x2 + x3")

    @cached_property
    def straight_result(self):
        return lib.statsmodels.Logit.from_formula("y ~ x0 + x1 + x2 + x3", self.frame).fit(disp=False)

    @cached_property
    def means(self):
        return self.X.mean(axis=0)

    @cached_property
    def curve_rows(self):
        """The rows along which our effect curve runs."""
        grid = lib.pandas.DataFrame({"x0": self.curved_model.effect_curve("x0")["x"]})
        return grid.assign(**self.frame[["x1", "x2", "x3"]].mean())


@dataclass(frozen=True)
class Scored(Loans, production.ScoredBook):
    """The loans, with a weight-of-evidence model and its scorecard."""

    @cached_property
    def query(self):
        return self.model.to_sql("loans")

    @cached_property
    def database(self):
        database = duckdb.connect()
        database.from_df(self.X).create("loans")
        return database


def _statsmodels_anova(straight_result, curved_result):
    statistic = 2 * (curved_result.llf - straight_result.llf)
    return statistic, lib.stats.chi2.sf(statistic, curved_result.df_model - straight_result.df_model)


def _anova(straight_model, curved_model):
    table = fl.anova(straight_model, curved_model)
    return table["statistic"][1], table["p_value"][1]


def _numpy_vif(statsmodels_result):
    covariance = statsmodels_result.cov_params()[1:, 1:]
    return np.diag(np.linalg.inv(covariance)) * np.diag(covariance)


def _contributions(unpenalised_model, X):
    table = unpenalised_model.contributions(X)
    return [table[name] for name in table.columns]


def _plot_effect(curved_model):
    figure = lib.figure.Figure()
    fl.plot.effect(curved_model, "x0", ax=figure.subplots())
    figure.savefig(BytesIO(), format="png")


def _peer_segments(y, p, grouped_table):
    peers.evaluate_sklearn(y, p)
    return peers.auroc_by_group_polars(grouped_table)


def _alone(name, workload, ours, **options):
    """Work that no other library does."""
    return Case(name, workload, ours, answer=answers.nothing, **options)


def _on_few_rows(case):
    return replace(case.at(SMALL), name=f"{case.name}.small", target=1)


EXPLAINED, SCORED = Explained(20_000), Scored(500_000)
POINTS = production.CASES[0]

CASES = [
    *(_on_few_rows(case) for case in inference.CASES if case.peers),
    Case("anova", EXPLAINED, _anova, (Peer("statsmodels", _statsmodels_anova, rival=False),), rtol=1e-6),
    Case(
        "model.term_tests.terms",
        EXPLAINED,
        lambda curved_model: curved_model.term_tests()["statistic"].max(),
        (
            Peer(
                "statsmodels",
                lambda curved_result: curved_result.wald_test_terms(scalar=True).statistic[1:].max(),
            ),
        ),
        rtol=1e-5,
    ),
    Case(
        "model.vif.numbers",
        EXPLAINED,
        lambda unpenalised_model: unpenalised_model.vif()["vif"],
        (Peer("NumPy", _numpy_vif, rival=False),),
        rtol=1e-6,
    ),
    Case(
        "model.effect_curve",
        EXPLAINED,
        lambda curved_model: curved_model.effect_curve("x0")["low"],
        (
            Peer(
                "statsmodels",
                lambda curved_result, curve_rows: curved_result.get_prediction(curve_rows).conf_int()[:, 0],
            ),
        ),
        rtol=1e-3,
    ),
    _alone("plot.effect", EXPLAINED, _plot_effect, max_seconds=1),
    _alone("model.to_sklearn", EXPLAINED, lambda unpenalised_model: unpenalised_model.to_sklearn()),
    small_and_large(
        "model.contributions",
        Explained(1_000_000),
        _contributions,
        Peer("NumPy", lambda unpenalised_model, X, means: list(((X - means) * unpenalised_model.coef).T)),
        answer=lambda data, columns: [float(np.abs(column).mean()) for column in columns],
    ),
    small_and_large("scorecard.points_and_reasons", SCORED, POINTS.ours, *POINTS.peers, answer=POINTS.answer),
    _alone("model.bins", SCORED, lambda model: model.bins()),
    _alone("model.scorecard", SCORED, lambda model: model.scorecard()),
    _alone("model.to_sql", SCORED, lambda model: model.to_sql("loans")),
    _alone("model.to_sql.in_duckdb", SCORED, lambda database, query: database.execute(query).fetchnumpy()),
    small_and_large(
        "stability.with_model", SCORED, lambda model, frame, grown: fl.stability(frame, grown, model)["psi"]
    ),
    small_and_large(
        "model.report",
        SCORED,
        lambda model, frame, grown, folder: model.report({"a": frame, "b": grown}, "y").to_html(
            folder / "model.html"
        ),
        answer=answers.nothing,
    ),
    small_and_large(
        "evaluate.by_segment",
        Scores(1_000_000, group_rows=40_000),
        lambda y, p, groups: fl.evaluate(y, p, by=groups).segments["auroc"],
        Peer("scikit-learn + polars-ds", _peer_segments),
    ),
]
