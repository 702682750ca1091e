"""`stepwise`: a greedy search over whole terms for the lowest AIC or BIC."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing, warn
from fastlogit.fitting.fitter import Fitter, open_fitter
from fastlogit.inputs.options import choice, names_in
from fastlogit.many.options import plain_options
from fastlogit.many.stepwise_subsets import Subset, Subsets
from fastlogit.model.fitted import Model
from fastlogit.model.record import ASK_WEIGHT_KIND
from fastlogit.progress import progress_bar
from fastlogit.table import Table
from fastlogit.terms.interaction import Interaction

# A term is fitted if its move could be the best with a likelihood ratio this many times its score
# statistic, or this many times less than its Wald statistic. On a rare level the two differ by 2.
_SLACK = 2.5
_LEAST_GAIN = 1e-7  # less is rounding, as when a term is collinear with the others


@dataclass(frozen=True, repr=False)
class Stepwise:
    model: Model
    table: Table  # step, action, term, df, log_likelihood and the criterion: the start, then each move

    def __repr__(self) -> str:
        return f"{self.table}\n\n{self.model.summary()}"


def stepwise(
    X: Any,
    y: Any = None,
    criterion: str = "bic",
    *,
    direction: str = "both",
    keep: Any = None,
    progress: bool = False,
    **options: Any,
) -> Stepwise:
    """Add or drop one whole term at a time, the best first, until no move lowers the criterion.

    Args:
        X: As in `fit`. Every model uses the same rows.
        y: As in `fit`. A formula lists the candidates.
        criterion: "bic" or "aic".
        direction: "both" and "forward" start from the terms in `keep`, and "backward" from all.
        keep: The terms that are in every model.
        progress: Show a progress bar.
        **options: Those of `fit` that leave a plain likelihood, `bounds` among them.
    """
    choice(criterion, "criterion", ("bic", "aic"))
    choice(direction, "direction", ("both", "forward", "backward"))
    data, settings = plain_options("stepwise", options, "bounds", "baseline")
    with (
        open_fitter(X, y, data, **settings) as whole,
        progress_bar(progress, "Selecting", "steps") as advance,
    ):
        _check(whole)
        price = 2.0 if criterion == "aic" else math.log(whole.training.observations())
        search = _Search(Subsets(whole, settings), price, direction, _always_in(whole, keep))
        path = search.run(advance)
        model = search.subsets.model(path[-1], selected_by=criterion)
        if failed := sorted(search.failed - path[-1]):
            warn(f"Passed over {listing(failed)}: with each, the fit is separated or does not converge.")
        return Stepwise(model, search.table(path, criterion))


def _check(whole: Fitter) -> None:
    training = whole.training
    if training.survey.sparse_entries is not None:
        raise InputError("stepwise needs a dense X. For sparse columns use scan, or select with l1_ratio=1.")
    if training.weight_kind == "unknown":
        raise InputError(f"AIC and BIC depend on the kind of weight. {ASK_WEIGHT_KIND}.")
    if not training.counts:
        raise InputError(
            "AIC and BIC need a likelihood, which sampling weights rule out. "
            "Use select with l1_ratio=1, which judges by held-out rows."
        )
    whole.errors(0.0)
    whole.objective.moments()  # finds missing and infinite values


def _always_in(whole: Fitter, keep: Any) -> Subset:
    """Also the terms whose bounds exclude zero."""
    spec, bounds = whole.training.spec, whole.penalties.bounds
    by_number = spec.schema.names is None or spec.schema.array_width is not None
    names = {f"x{name}" if by_number and not isinstance(name, str) else str(name) for name in names_in(keep)}
    if unknown := sorted(names - spec.fitted_of.keys()):
        raise InputError(
            f"keep has {listing(unknown)}, not among the terms {listing(list(spec.fitted_of), 30)}."
        )
    if bounds is not None:
        away = (bounds[0] > 0) | (bounds[1] < 0)
        names |= {name for name, columns in spec.fitted_of.items() if away[columns].any()}
    if not names and not spec.intercept:
        raise InputError("Without an intercept, stepwise needs a term to start from. Name one in keep=.")
    return frozenset(names)


class _Search:
    def __init__(self, subsets: Subsets, price: float, direction: str, kept: Subset) -> None:
        self.subsets, self._price, self._direction = subsets, price, direction
        factors = {
            term.name: {own.name for own in (term.factors if isinstance(term, Interaction) else [term])}
            for term in subsets.spec.terms
        }
        # As in R, an interaction is in a model only with the lower terms that it contains.
        self._needs = {
            name: {other for other in factors if factors[other] < own} if len(own) > 1 else set()
            for name, own in factors.items()
        }
        self._kept = kept.union(*(self._needs[name] for name in kept))
        self.failed: set[str] = set()

    def _value(self, subset: Subset) -> float:
        trial = self.subsets.trial(subset)
        return 2 * trial.loss + self._price * trial.parameters

    def run(self, advance: Callable[[int], object]) -> list[Subset]:
        path = [frozenset(self._needs) if self._direction == "backward" else self._kept]
        while math.isfinite(self._value(path[-1])) and (name := self._best_move(path[-1])) is not None:
            path.append(path[-1] ^ {name})
            advance(1)
        return path

    def _moves(self, subset: Subset) -> list[str]:
        fixed = self._kept.union(*(self._needs[name] for name in subset))
        drops, adds = self._direction != "forward", self._direction != "backward"
        return [
            name
            for name, needs in self._needs.items()
            if (drops and name not in fixed if name in subset else adds and needs <= subset)
        ]

    def _best_move(self, subset: Subset) -> str | None:
        """The screen rules moves out only once another gains, so the last model has no better neighbour."""
        moves = self._moves(subset)
        hopes = dict.fromkeys(moves, math.inf)
        for name, (statistic, df) in self.subsets.statistics(subset, moves).items():
            cost = self._price * df
            hopes[name] = cost - statistic / _SLACK if name in subset else statistic * _SLACK - cost
        best, most = None, _LEAST_GAIN
        for name in sorted(moves, key=lambda name: -hopes[name]):
            if best is not None and hopes[name] < most:
                break
            gain = self._value(subset) - self._value(subset ^ {name})
            if gain == -math.inf:
                self.failed.add(name)
            # Of two moves that gain alike, such as a column and its copy, the earlier term wins.
            tied = best is not None and abs(gain - most) <= _LEAST_GAIN
            if moves.index(name) < moves.index(best or name) if tied else gain > most:
                best, most = name, gain
        return best

    def table(self, path: list[Subset], criterion: str) -> Table:
        trials = [self.subsets.trial(subset) for subset in path]
        moved = [next(iter(before ^ after)) for before, after in pairwise(path)]
        actions = ["add" if name in after else "drop" for name, after in zip(moved, path[1:], strict=True)]
        counts = np.array([trial.parameters for trial in trials])
        columns: Any = {
            "step": np.arange(len(path)),
            "action": ["start", *actions],
            "term": np.array(["", *moved], object),
            "df": abs(np.diff(counts, prepend=0)),
            "log_likelihood": [-trial.loss for trial in trials],
            criterion: [self._value(subset) for subset in path],
        }
        return Table(columns, {"log_likelihood": ",.3f", criterion: ",.2f"})
