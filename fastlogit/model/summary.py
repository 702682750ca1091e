"""A model in words, for a terminal or a notebook."""

from html import escape

import numpy as np

from fastlogit.errors import listing
from fastlogit.model import inference
from fastlogit.model.record import Record
from fastlogit.table import Table, printable

_SHOWN_TERMS = 200
_SHOWN_COLUMNS = {
    "class": "class",
    "term": "term",
    "coef": "coef",
    "se": "std err",
    "z": "z",
    "p_value": "p",
    "odds_ratio": "odds ratio",
    "odds_ratio_low": "95% low",
    "odds_ratio_high": "95% high",
}


class Summary(str):
    """Text that shows without quotes at a prompt, and as tables in a notebook."""

    html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def summarise(model: Record) -> Summary:
    title = f"{'Multinomial logistic' if len(model.labels) > 2 else 'Logistic'} regression, {_method(model)}"
    facts, table = _facts(model), _table(model)
    width = max(map(len, facts))
    lines = [title, "", *(f"{name:<{width}}  {text}" for name, text in facts.items())]
    summary = Summary("\n".join([*lines, "", table.to_text(_SHOWN_TERMS)]))
    cell = 'style="text-align:left"'
    rows = "".join(
        f"<tr><th {cell}>{name}</th><td {cell}>{escape(text)}</td></tr>" for name, text in facts.items()
    )
    summary.html = (
        f"<p><strong>{escape(title)}</strong></p><table>{rows}</table>{table.to_html(_SHOWN_TERMS)}"
    )
    return summary


def _method(model: Record) -> str:
    method = {"Firth": "by Firth's method"}.get(model.method, f"by {model.method}")
    if model.alpha:
        kind = {0.0: "ridge", 1.0: "lasso"}.get(model.l1_ratio, f"elastic net, l1_ratio={model.l1_ratio:g}")
        method += f" with a penalty ({kind}, alpha={model.alpha:g})"
    return method + ", within bounds" * model.bounded + ", NOT CONVERGED" * (not model.converged)


def _facts(model: Record) -> dict[str, str]:
    facts = {}
    if len(model.labels) == 2:
        other = next(label for label in model.labels if label != model.pos_label)
        facts["Positive class"] = f"{model.pos_label!r} (against {other!r}), threshold {model.threshold:.6g}"
    else:
        role = "symmetric, with no baseline" if model.baseline is None else f"baseline {model.baseline!r}"
        facts["Classes"] = f"{listing(model.labels)} ({role})"
    facts["Rows used"] = f"{model.n_rows:,}" + f" ({model.n_dropped:,} dropped for missing values)" * bool(
        model.n_dropped
    )
    weights = {
        "counts": [f"counts, {model.n_observations:,.10g} in all"],
        "sampling": ["sampling weights"],
        None: [],
    }
    facts["Weights"] = "; ".join(weights[model.weight_kind] + ["class weights"] * model.class_weighted)
    facts["Offset"] = "yes" * model.has_offset if model.offset_column is None else repr(model.offset_column)
    encoding = model.encoding
    with_baseline = list(encoding.levels.items())[not encoding.intercept :]
    facts["Baselines"] = ", ".join(f"{printable(name)} = {levels[0]!r}" for name, levels in with_baseline)
    facts["Pooled levels"] = ", ".join(
        f"{len(rare):,} of {printable(name)}" for name, rare in encoding.pooled.items()
    )
    facts["Aliased"] = f"{listing(model.aliased)} (collinear, left out)" * bool(model.aliased)
    facts["Standard errors"] = {
        "classical": "classical",
        "robust": "robust (HC0)",
        "clustered": f"clustered ({model.n_clusters or 0:,} clusters)",
        None: f"none: {model.covariance_note}",
    }[model.covariance_kind]
    facts["Log-likelihood"] = f"{model.log_likelihood:,.3f} (null {model.null_log_likelihood:,.3f})"
    facts["Fit"] = f"AIC {model.aic:,.2f}, BIC {model.bic:,.2f}, McFadden R-squared {model.mcfadden_r2:.4f}"
    if inference.has_likelihood(model) and model.method != "Firth":
        statistic, df, p_value = inference.likelihood_ratio_test(model)
        facts["Likelihood ratio"] = f"chi-square {statistic:,.2f} on {df:,} df, p {_p_text(p_value)}" * bool(
            df
        )
    return {name: text for name, text in facts.items() if text}


def _p_text(p_value: float) -> str:
    return "< 1e-300" if p_value < 1e-300 else f"= {p_value:.3g}"


def _table(model: Record) -> Table:
    full = inference.coefficients(model, 0.95, {})
    names = [name for name in _SHOWN_COLUMNS if name in full.columns]
    if model.covariance is None:
        names = [name for name in names if name in ("class", "term", "coef", "odds_ratio")]
    columns = {name: full[name] for name in names}
    if model.covariance is not None:
        columns["z"] = np.round(full["z"], 2)
        columns["p_value"] = np.array([float(f"{value:.2g}") for value in full["p_value"]])
    return Table({_SHOWN_COLUMNS[name]: values for name, values in columns.items()})
