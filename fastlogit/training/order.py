"""The classes of an ordinal fit, from lowest to highest. Their order is never guessed."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from fastlogit.errors import InputError, listing
from fastlogit.inputs.labels import MAX_CLASSES
from fastlogit.inputs.marks import number_in
from fastlogit.training.survey import Survey

_NO_MEANING = {
    "pos_label": "the order says which class is higher",
    "baseline": "no class is compared with a baseline",
}


def check_ordinal_options(options: Mapping[str, Any], intercept: bool) -> None:
    for name, reason in _NO_MEANING.items():
        if options.get(name) is not None:
            raise InputError(f"ordinal=True takes no {name}=, since {reason}. Leave out one of the two.")
    if options.get("absorb") is not None:
        raise InputError("ordinal=True takes no absorb= and just one cluster=. Make that category a term.")
    if not intercept:
        raise InputError(
            "An ordinal model's cutpoints are its intercepts, so it cannot do without. "
            "Leave out fit_intercept=False, or the formula's - 1."
        )


def ordered_classes(
    survey: Survey, target: str | None, order: Sequence[Any] | None
) -> tuple[list[Any], int | None, None]:
    """Like `choose_classes`. Of two, the higher is the positive one. A class without rows is left out."""
    classes = survey.classes.present()
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"An ordinal y needs 2 to {MAX_CLASSES:,} classes among the rows with weight, "
            f"but has {len(classes):,}: {listing(classes)}."
        )
    if order is not None:
        classes = _in_order(classes, order)
    elif not survey.classes.declared and not all(isinstance(label, Real) for label in classes):
        named = f"list them with categorical={{{target!r}: [lowest, ..., highest]}}, or " * bool(target)
        raise InputError(
            f"ordinal=True needs the order of the classes {listing(classes)}, and y has none: "
            f"{named}pass y as numbers or as an ordered Categorical. "
            "On the command line, list them with --order."
        )
    return classes, 1 if len(classes) == 2 else None, None


def _in_order(classes: list[Any], order: Sequence[Any]) -> list[Any]:
    """A number may be text on either side, as in a file or on the command line."""

    def place(label: Any) -> int | None:
        if label in order:
            return order.index(label)
        numbers, number = [number_in(level) for level in order], number_in(label)
        return numbers.index(number) if number is not None and number in numbers else None

    if len(set(order)) < len(order):
        raise InputError(f"The order of y's classes repeats one: {listing(order, 30)}. List each once.")
    places = {label: place(label) for label in classes}
    if unlisted := [label for label in classes if places[label] is None]:
        raise InputError(
            f"y has {listing(unlisted)}, not in the order given, {listing(order)}. List every class."
        )
    return sorted(classes, key=lambda label: places[label] or 0)
