"""`fastlogit fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fastlogit.cli import options
from fastlogit.cli.command import Command
from fastlogit.cli.printing import model_facts, print_json, print_text

if TYPE_CHECKING:
    from fastlogit.rows.files.source import Files

_RULES = ("youden", "f1", "accuracy")
_REQUIREMENTS = ("min_recall", "min_precision", "max_fpr", "cost_fp", "cost_fn")
_SHARE = click.FloatRange(0, 1)


def _threshold_or_rule(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text is None or text in _RULES:
        return text
    try:
        return _SHARE.convert(float(text), parameter, context)
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number nor one of {', '.join(_RULES)}.") from None


def _special_values(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    special: dict[str, list[float]] = {}
    for text in texts:
        name, equals, values = text.rpartition("=")
        try:
            special.setdefault(name.strip(), []).extend(map(float, values.split(",") if equals else [""]))
        except ValueError:
            raise click.BadParameter(
                f"{text!r} is not a column and its numbers, as in util=-999,-998."
            ) from None
    return special or None


@click.command(cls=Command)
@click.option("--target", metavar="COL", help="The column of outcomes. Or:")
@click.option(
    "--formula", metavar="TEXT", help="The outcome and the terms, such as 'y ~ spline(age) + plan'."
)
@click.option(
    "-o", "--output", required=True, type=options.NEW_FILE, help="Where to save the model, as JSON."
)
@options.pos_label
@options.columns("--features", "The columns to fit on. Default: all the others.")
@options.columns("--exclude", "Columns that are not features, such as an identifier.")
@options.columns("--categorical", "Columns of codes to take as categories. Text always is.")
@options.columns("--by", "Fit a model for each group of rows with the same values in these columns.")
@options.weight
@options.weight_kind
@options.offset
@click.option("--strata", metavar="COL", help="Matched sets or choice sets, for conditional logit.")
@options.columns("--absorb", "Up to three categories whose groups each get an effect, such as person,year.")
@options.columns(
    "--cluster",
    "Groups of related rows, for standard errors clustered one or two ways.",
    options.one_or_several,
)
@click.option(
    "--covariance",
    type=click.Choice(["auto", "classical", "robust", "none"]),
    help="The kind of standard errors. Default: by the weights and clusters.",
)
@click.option("--baseline", metavar="LABEL", help="With three classes or more, the one to compare with.")
@click.option("--ordinal", is_flag=True, default=None, help="Fit proportional odds to ordered classes.")
@options.columns("--order", "With --ordinal, the classes from lowest to highest. Numbers need none.")
@click.option(
    "--alpha", type=click.FloatRange(0), default=0.0, metavar="A", help="The penalty. Default: none."
)
@click.option(
    "--l1-ratio", type=_SHARE, default=0.0, metavar="R", help="0 is ridge (the default), 1 is lasso."
)
@click.option("--firth", is_flag=True, help="Firth's fit, which is finite on separated data.")
@click.option(
    "--class-weight", type=click.Choice(["balanced"]), help="Give each class the same total weight."
)
@click.option("--min-count", type=click.IntRange(1), metavar="N", help="Pool the levels with fewer rows.")
@click.option("--max-iter", type=click.IntRange(1), metavar="N", help="The most steps to take.")
@click.option("--tol", type=float, metavar="T", help="How near the optimum to stop, in standard errors.")
@click.option(
    "--transform",
    type=click.Choice(["spline", "bins", "woe"]),
    help="The term for every column that it suits.",
)
@options.missing(
    "drop",
    "indicator",
    help="What to do about a missing value: an error, leave its row out, or give it a term.",
)
@click.option(
    "--special",
    multiple=True,
    callback=_special_values,
    metavar="COL=A,B",
    help="Codes in a column that are not amounts, such as util=-999. May be repeated.",
)
@click.option(
    "--test-size",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="F",
    help="Hold out this share of each class, in whole clusters, and evaluate on them.",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="For --test-size. Default: 0.")
@click.option(
    "--threshold",
    callback=_threshold_or_rule,
    metavar="T",
    help="The threshold to store: a number, or the best by youden, f1 or accuracy on the training rows.",
)
@click.option("--min-recall", type=_SHARE, metavar="R", help="Or choose it to reach this recall,")
@click.option("--min-precision", type=_SHARE, metavar="P", help="or this precision,")
@click.option("--max-fpr", type=_SHARE, metavar="F", help="or at most this false positive rate,")
@click.option("--cost-fp", type=click.FloatRange(0), metavar="C", help="or from the cost of a false alarm")
@click.option("--cost-fn", type=click.FloatRange(0), metavar="C", help="and that of a miss.")
@click.option("--html", type=options.NEW_FILE, help="Write the model's document as one HTML page.")
@options.as_json
@options.data
def fit(
    files: "Files",
    target: str | None,
    formula: str | None,
    output: Path,
    features: list[str],
    exclude: list[str],
    categorical: list[str],
    by: list[str],
    weight: str | None,
    offset: str | None,
    cluster: Any,
    absorb: list[str],
    missing: str,
    test_size: float | None,
    seed: int,
    threshold: float | str | None,
    html: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Fit a model to DATA: a CSV or Parquet file, a folder, or a quoted glob.

    \b
    Examples:
      fastlogit fit loans.csv --target default --pos-label Yes -o model.json
      fastlogit fit 'days/*.parquet' --target y --features age,zip \\
          --categorical zip --alpha 1 -o model.json
      fastlogit fit loans.csv --formula 'y ~ spline(age) * plan + log(income)' \\
          --missing indicator -o model.json
      fastlogit fit sales.csv --target sold --by store -o stores.json
      fastlogit fit loans.csv --target y --test-size 0.2 --threshold f1 \\
          --html report.html -o model.json
    """
    if target is None and formula is None:
        raise click.UsageError("Missing option '--target' or '--formula'.")
    settings = {name: value for name, value in settings.items() if value is not None}
    settings |= {"absorb": absorb} if absorb else {}
    if isinstance(cluster, list) and test_size:
        raise click.UsageError("--test-size holds out whole clusters, so it takes one --cluster column.")
    if settings["order"] and "ordinal" not in settings:
        raise click.UsageError("--order lists the classes of an ordinal fit. Add --ordinal.")
    if settings.get("covariance") == "none":
        settings["covariance"] = None
    rule = {name: settings.pop(name) for name in _REQUIREMENTS if name in settings}
    if rule and threshold is not None:
        raise click.UsageError("Give --threshold or a requirement to choose it by, not both.")
    if isinstance(threshold, str):
        rule["by"] = threshold
    options.check_outputs([output, html], files.paths())
    from fastlogit.cli.training import FileFit
    from fastlogit.rows.parts import Part
    from fastlogit.training.recipe import formula_in

    parsed = formula_in(formula or target, files)
    if formula is not None and (parsed is None or target not in (None, parsed.target)):
        raise click.UsageError("--formula is the outcome's column, ~ and the terms. It needs no --target.")
    if "strata" in settings:
        if by or rule or threshold is not None or test_size or html:
            raise click.UsageError("--strata takes no --by, threshold, --test-size or --html.")
        from fastlogit.cli.strata import fit_strata

        settings |= {"features": features or None, "exclude": exclude, "categorical": categorical}
        settings |= {"sample_weight": weight, "offset": offset, "cluster": cluster, "missing": missing}
        return fit_strata(files, parsed or str(target), settings, output, as_json)
    if by:
        if rule or threshold is not None or test_size or html:
            raise click.UsageError("--by takes no threshold, --test-size or --html: they are for one model.")
        from fastlogit.cli.many import fit_groups

        settings |= {"features": features, "exclude": exclude, "categorical": categorical, "missing": missing}
        settings |= {"sample_weight": weight, "offset": offset, "cluster": cluster}
        return fit_groups(files, formula or str(target), by, settings, output, as_json)
    raw = Part(files, parsed.target if parsed else target, weight, offset, cluster)
    training = FileFit(raw, features, exclude, categorical, missing, settings, parsed)
    model = training.fit(test_size, seed)
    if isinstance(threshold, float):
        model = model.with_threshold(threshold)
    report = None
    if rule or test_size or html:
        model, report = training.assess(model, rule, evaluate=bool(test_size or html))
    if html:
        training.document(model).to_html(html)
    model.save(output)

    rows = "test" if test_size else "training"
    if as_json:
        print_json(model_facts(model) | ({} if report is None else {rows: report.to_dict()}))
    else:
        chosen = [f"Threshold {model.threshold:.6g}, chosen on the training rows."] if rule else []
        print_text(model.summary(), *chosen, *([] if report is None else [f"On the {rows} rows:", report]))
