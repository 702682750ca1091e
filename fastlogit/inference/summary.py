"""A model in words, for a terminal or a notebook."""

from html import escape
from typing import Any

import numpy as np

from fastlogit.errors import listing
from fastlogit.inference import distributions, tables
from fastlogit.model.absorbed import describe
from fastlogit.model.record import ASK_WEIGHT_KIND, Record
from fastlogit.table import Table, printable
from fastlogit.terms.category import Category
from fastlogit.terms.gaps import gap_labels
from fastlogit.terms.term import CodedTerm

_SHOWN_TERMS = 200
_SELECTED = "stepwise by {} on these rows, so p-values are too small and intervals too narrow"
# The heading and the format of each column.
_SHOWN_COLUMNS = {
    "class": ("class", ""),
    "term": ("term", ""),
    "coef": ("coef", ".5g"),
    "se": ("std err", ".5g"),
    "z": ("z", ".2f"),
    "df": ("df", ".3g"),
    "p_value": ("p", "#.2g"),
    "per": ("per", ",.0f"),
    "odds_ratio": ("odds ratio", "#.5g"),
    "odds_ratio_low": ("95% low", "#.5g"),
    "odds_ratio_high": ("95% high", "#.5g"),
}


class Summary(str):
    """Text that shows without quotes at a prompt, and as tables in a notebook."""

    html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


class _WithDashes(Table):
    """What is withheld shows as a dash. The summary's lines say why."""

    def _cells(self, name: str, max_rows: int) -> list[str]:
        is_number = self[name].dtype.kind == "f"
        return ["-" if is_number and cell == "nan" else cell for cell in super()._cells(name, max_rows)]


def summary_parts(model: Record) -> tuple[str, dict[str, str], list[Table]]:
    """The title, the facts, and the tables of the coefficients and of any whole terms."""
    kind = "Ordinal" if model.ordinal else "Multinomial"
    title = f"{f'{kind} logistic' if len(model.labels) > 2 else 'Logistic'} regression, {_method(model)}"
    title = f"Conditional {title[0].lower()}{title[1:]}" if model.strata else title
    facts = {name: text for name, text in (_data_facts(model) | _fit_facts(model)).items() if text}
    return title, facts, [_table(model), *_whole_terms(model)]


def summarise(model: Record) -> Summary:
    title, facts, shown = summary_parts(model)
    width = max(map(len, facts))
    lines = [title, "", *(f"{name:<{width}}  {text}" for name, text in facts.items())]
    summary = Summary(
        "\n\n".join(["\n".join(map(printable, lines)), *(t.to_text(_SHOWN_TERMS) for t in shown)])
    )
    cell = 'style="text-align:left"'
    rows = "".join(
        f"<tr><th {cell}>{name}</th><td {cell}>{escape(text)}</td></tr>" for name, text in facts.items()
    )
    summary.html = f"<p><strong>{escape(title)}</strong></p><table>{rows}</table>" + "".join(
        table.to_html(_SHOWN_TERMS) for table in shown
    )
    return summary


def _method(model: Record) -> str:
    method = "Firth's method" if model.method == "Firth" else model.method
    if model.alpha:
        kind = {0.0: "ridge", 1.0: "lasso"}.get(model.l1_ratio, f"elastic net, l1_ratio={model.l1_ratio:g}")
        method += f" with a penalty ({kind}, alpha={model.alpha:g}{', standardised' * model.standardize})"
    return f"by {method}" + ", within bounds" * model.bounded + ", NOT CONVERGED" * (not model.converged)


def _data_facts(model: Record) -> dict[str, str]:
    """Empty where there is nothing to say."""
    facts, categories = {}, model.spec.schema.categories
    if len(model.labels) == 2:
        other = next(label for label in model.labels if label != model.pos_label)
        facts["Positive class"] = f"{model.pos_label!r} (against {other!r})"
        facts["Threshold"] = "" if model.strata else f"{model.threshold:.6g}"
    elif model.ordinal:
        facts["Classes"] = f"{listing(model.labels)} (lowest first)"
        facts["Proportional odds"] = "a positive coefficient favours the higher classes; a|b is a cutpoint"
    else:
        role = "symmetric, with no baseline" if model.baseline is None else f"baseline {model.baseline!r}"
        facts["Classes"] = f"{listing(model.labels)} ({role})"
    dropped = f" ({model.n_dropped:,} dropped for missing values)" if model.n_dropped else ""
    weights = {
        "counts": [f"counts, {model.n_observations:,.15g} in all"],
        "sampling": ["sampling weights"],
        "unknown": ["whole numbers, of unknown kind" + f". {ASK_WEIGHT_KIND}" * _asks_kind(model)],
        None: [],
    }[model.weight_kind]
    return facts | {
        "Rows used": f"{model.n_rows:,}{dropped}",
        "Strata": _strata(model),
        **(describe(model.absorbed, model.n_rows) if model.absorbed else {}),
        "Weights": "; ".join(weights + ["class weights"] * model.class_weighted),
        "Offset": "yes" * model.has_offset if model.offset_column is None else repr(model.offset_column),
        "Baselines": ", ".join(_baselines(model)),
        "Pooled levels": ", ".join(
            f"{len(c.pooled):,} of {name}" for name, c in categories.items() if c.pooled
        ),
        "Aliased": f"{listing(model.aliased)} ({_why_aliased(model)}, left out)" if model.aliased else "",
    }


def _strata(model: Record) -> str:
    if model.strata is None:
        return ""
    column, used, dropped, rows = model.strata
    left_out = f" ({dropped:,} with one outcome dropped, with their {rows:,} rows)" * bool(dropped)
    return f"{used:,}" + f" of {column!r}" * (column is not None) + left_out


def _baselines(model: Record) -> list[str]:
    spec, categories = model.spec, model.spec.schema.categories
    return [
        f"{term.name} = {term.levels[0]!r}" if isinstance(term, Category) else term.labels[0]
        for term in (spec.terms if spec.chosen is not None else categories.values())
        if term.name in spec.baselines and len(term.inputs) == 1
    ]


def _asks_kind(model: Record) -> bool:
    """Unless the line on the errors does, or the kind would change nothing."""
    return ASK_WEIGHT_KIND not in model.covariance_note and not model.alpha and model.n_clusters is None


def _withheld(model: Record) -> dict[str, str]:
    """The terms that lack an error or a test, under each reason."""
    facts, notes = {}, distributions.notes(model)
    for note in dict.fromkeys(filter(None, notes.ravel())):
        terms = [term for term, has in zip(model.terms, (notes == note).any(axis=0), strict=True) if has]
        heading, _, reason = note.partition(": ")
        if note == distributions.CHOSEN_WITH_OUTCOME:
            heading, terms = (
                "Learned from y",
                [t.name for t in distributions.terms_chosen_with_outcome(model)],
            )
            reason = "no tests, since even noise would look significant"
        facts[heading.capitalize()] = listing(terms) + f": {reason}" * bool(reason)
    return facts


def _fit_facts(model: Record) -> dict[str, str]:
    errors = {
        "classical": "classical",
        "robust": "robust (HC0)" + ", by stratum" * bool(model.strata),
        "clustered": f"clustered ({model.n_clusters or 0:,} clusters)",
        None: f"none: {model.covariance_note}",
    }
    if model.two_way:
        errors["clustered"] = f"clustered two ways (the smaller has {model.n_clusters or 0:,} clusters)"
    if model.absorbed:
        errors["classical"] += ", with the correction (n - 1) / (n - K)"
        errors["robust"] = "robust (HC1), with the correction n / (n - K)"
        errors["clustered"] += ", with the corrections G / (G - 1) and (n - 1) / (n - K)"
    facts = {
        "Standard errors": errors[model.covariance_kind],
        "Selected": _SELECTED.format(model.selected_by.upper()) if model.selected_by else "",
        **_withheld(model),
        "Log-likelihood": f"{model.log_likelihood:,.3f} (null {model.null_log_likelihood:,.3f})",
        "McFadden R-squared": f"{model.mcfadden_r2:z.4f}",
    }
    if tables.has_likelihood(model):
        facts["AIC, BIC"] = f"{model.aic:,.2f}, {model.bic:,.2f}"
    if (
        tables.has_likelihood(model)
        and model.method != "Firth"
        and not distributions.terms_chosen_with_outcome(model)
    ):
        statistic, df, p_value = tables.likelihood_ratio_test(model)
        p_text = "< 1e-300" if p_value < 1e-300 else f"= {p_value:.2g}"
        facts["Likelihood ratio"] = f"chi-square {statistic:,.2f} on {df:,} df, p {p_text}" if df else ""
    return facts


def _whole_terms(model: Record) -> list[Table]:
    """The tests of the splines and the interactions that have several coefficients."""
    wide = [t.name for t in model.spec.chosen or () if not isinstance(t, CodedTerm) or len(t.inputs) > 1]
    wide = [name for name in wide if len(model.spec.fitted_of[name]) > 1]
    if not wide or model.errors is None:
        return []
    tests = tables.term_tests(model, wide)
    headings = {"term": "whole term", "statistic": "Wald", "df": "df", "p_value": "p"}
    columns = {heading: tests[name] for name, heading in headings.items()}
    return [_WithDashes(columns, {"Wald": ",.2f", "p": "#.2g"})]


def _readable_units(model: Record) -> dict[str, Any]:
    """A power of ten near the standard deviation, for a column whose one unit hardly changes the odds."""
    faint = tables.is_faint(model.by_term).any(axis=0) & (model.spread >= 10)
    terms, numeric = model.terms, model.spec.schema.numbers
    return {
        terms[j]: 10.0 ** np.floor(np.log10(model.spread[j]))
        for j in np.flatnonzero(faint)
        if terms[j] in numeric
    }


def _table(model: Record) -> Table:
    per = _readable_units(model)
    table = tables.coefficients(model, 0.95, per)
    full = {name: table[name] for name in table.columns}
    if per:
        full["per"] = np.array([per.get(term, 1.0) for term in full["term"]])
    wanted = ("class", "term", "coef", "per", "odds_ratio") if model.errors is None else _SHOWN_COLUMNS
    shown = {name: _SHOWN_COLUMNS[name] for name in wanted if name in full}
    if "df" in shown:
        shown |= {"z": ("t", ".2f"), "df": ("df", ",.0f" if (full["df"] >= 1000).any() else ".3g")}
    return _WithDashes({heading: full[name] for name, (heading, _) in shown.items()}, dict(shown.values()))


def _why_aliased(model: Record) -> str:
    gaps = gap_labels(model.spec.schema, model.spec.chosen or ())
    return "collinear" if gaps.isdisjoint(model.aliased) else "collinear or too rare"
