"""The options of `fit`, as the calls that make many fits take them."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastlogit.errors import InputError, listing
from fastlogit.fitting import fit
from fastlogit.fitting.fitter import Fitter, as_alpha, open_fitter, split_options
from fastlogit.fitting.restart import check_start

_PLAIN = {
    *("features", "exclude", "categorical", "transform", "missing", "special", "na", "min_count"),
    *("sample_weight", "weight_kind", "offset", "pos_label", "fit_intercept"),
    *("covariance", "tol", "max_iter"),
}


def split(options: dict[str, Any]) -> tuple[Any, dict[str, Any], float]:
    """`fit`'s arguments as the data options, the settings and alpha."""
    check_start(options.get("start"))  # it changes no answer, and these fits find their own
    data, settings = split_options({k: value for k, value in options.items() if k not in ("alpha", "start")})
    return data, settings, as_alpha(options.get("alpha", 0.0))


@contextmanager
def open_whole(X: Any, y: Any, data: Any, settings: dict[str, Any], alpha: float) -> Iterator[Fitter]:
    """All the rows, checked: what is wrong with them or with the options is an error, not a status."""
    with open_fitter(X, y, data, penalised=alpha > 0, **settings) as fitter:
        fitter.problem(alpha)
        fitter.objective.moments()
        yield fitter


def plain_options(caller: str, options: dict[str, Any], *further: str) -> tuple[Any, dict[str, Any]]:
    """The data options and the settings of a search among columns. Any other option of `fit` must be off."""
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
