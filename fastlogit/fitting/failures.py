"""The errors for a fit that did not reach an optimum. They recommend only what that fit can take."""

from fastlogit.errors import ConvergenceError, SeparationError, listing
from fastlogit.solver.problem import Solution, Status
from fastlogit.terms.category import POOLED, Category
from fastlogit.training.training import Training

_RARE_SHARE = 0.1  # a level with more of the rows is worth keeping apart
_FEW_ROWS = 2
_ABSORBABLE_LEVELS = 20
_NO_UNIQUE_ANSWER = (
    "Without a penalty this problem has no unique finite answer: {}. Set alpha, for example to 1."
)
_NOT_REACHED = (
    "The fit did not reach the optimum in {{steps}} steps. "
    "{}, or set a larger alpha, which makes the problem easier."
)
_MESSAGES = {
    Status.OUT_OF_STEPS: _NOT_REACHED.format("Raise max_iter"),
    Status.STUCK: _NOT_REACHED.format("Look for extreme values in X, offset and weights"),
    Status.TOO_WIDE: _NO_UNIQUE_ANSWER.format("there are more columns than rows"),
    Status.DIVERGING: _NO_UNIQUE_ANSWER.format("the coefficients keep growing, as under separation"),
    Status.COLLINEAR: _NO_UNIQUE_ANSWER.format("some columns are collinear"),
}


class Separated(Exception):
    """Becomes a `SeparationError` where all the fit's arguments are known."""

    def __init__(self, columns: list[int]) -> None:
        self.columns = columns


def solved(solution: Solution) -> Solution:
    """The solution, if its status is not an error."""
    if solution.status is Status.SEPARATED:
        raise Separated(list(solution.separated))
    if solution.status is not Status.OK:
        raise ConvergenceError(_MESSAGES[solution.status].format(steps=solution.steps))
    return solution


def pooling_count(training: Training, columns: list[int], tried: int) -> int | None:
    """A min_count above `tried` that pools the separated levels; None if they are not all rare levels."""
    spec, needed, levels_blamed = training.spec, 0.0, 0
    for name, category in spec.schema.categories.items():
        if name not in spec.coded:
            continue
        tally = training.survey.levels[name]
        amounts = tally.weights if training.counts else tally.rows
        levels = dict(zip(spec.coded[name], category.levels, strict=True))
        # A separated pool needs the next rarest level too.
        next_rarest = min((a for a in amounts.values() if a >= tried), default=0.0)
        most = _RARE_SHARE * sum(amounts.values())
        for level in (levels[column] for column in columns if column in levels):
            amount = next_rarest if level == POOLED else amounts[level]
            if amount > most:
                return None
            needed, levels_blamed = max(needed, amount), levels_blamed + 1
    return max(int(needed), tried) + 1 if levels_blamed == len(columns) else None


def _large_category_to_blame(training: Training, columns: list[int]) -> str | None:
    spec = training.spec
    blamed = [
        (len(levels), term.inputs[0])
        for term in spec.chosen or spec.schema.categories.values()
        if isinstance(term, Category) and len(levels := spec.coded[term.name]) >= _ABSORBABLE_LEVELS
        if spec.intercept and any(column in levels for column in columns)
    ]
    return max(blamed)[1] if blamed else None


def separation_error(
    training: Training,
    columns: list[int],
    takes_firth: bool,
    all_penalisable: bool,
    min_count: int | None,
) -> SeparationError:
    """`min_count` is one with which the fit is known to succeed."""
    spec = training.spec
    terms = [spec.labels[column] for column in sorted(columns)]
    remedies = [f"min_count={min_count} to pool rare levels"] * (min_count is not None)
    remedies += ["firth=True"] * takes_firth
    if all_penalisable:
        remedies.append("a penalty such as alpha=1")
    else:
        remedies.append("a penalty such as alpha=1 with a penalty_factor above 0 for these terms")
    advice = f"Drop a column that leaks the outcome, with exclude=, or use {', or '.join(remedies)}."
    if training.positive is not None and (name := _large_category_to_blame(training, columns)):
        advice = (
            f"To drop the groups of {name!r} that have one outcome and give the others an effect each, call "
            f"fit with absorb={name!r} in place of that term. Otherwise: {advice}"
        )
    rows = training.survey.classes.rows
    if training.positive is None and (odd := [c for c in training.classes if rows[c] <= _FEW_ROWS]):
        advice = (
            f"Hardly any row has the class {listing(odd)}: if that is a totals row or a slip, remove it. "
            f"Otherwise: {advice}"
        )
    return SeparationError(
        "The data is separated: some rows are predicted perfectly by "
        f"{listing(terms, 30)}, so there is no unique finite estimate. {advice}",
        terms,
    )
