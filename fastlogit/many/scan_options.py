"""The options of `fit` that a search among columns can honour."""

import inspect
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.fitting import fit
from fastlogit.fitting.fitter import split_options

_PLAIN = {
    *("features", "exclude", "categorical", "transform", "missing", "special", "na", "min_count"),
    *(
        "sample_weight",
        "weight_kind",
        "offset",
        "pos_label",
        "fit_intercept",
        "covariance",
        "tol",
        "max_iter",
    ),
}


def plain_options(caller: str, options: dict[str, Any], *further: str) -> tuple[Any, dict[str, Any]]:
    """The data options and the settings. Any other option of `fit` must be off."""
    if unknown := sorted(options.keys() - inspect.signature(fit).parameters.keys()):
        raise TypeError(f"{caller}() got an unexpected keyword argument {listing(unknown)}")
    taken = {name: value for name, value in options.items() if name in _PLAIN or name in further}
    if refused := [name for name, value in options.items() if name not in taken and _is_on(value)]:
        raise InputError(
            f"{caller} compares plain likelihoods, so it takes no {listing(refused)}. Leave it out."
        )
    return split_options(taken)


def _is_on(option: Any) -> bool:
    return option is not None and not (np.isscalar(option) and not option)
