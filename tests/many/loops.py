"""The oracle for many fits: `fit`, called once for each."""

import warnings

import numpy as np

import fastlogit as fl

FACTS = (
    "terms features levels aliased pos_label baseline n_rows n_dropped weight_kind covariance_kind "
    "covariance_note n_clusters alpha standardize has_offset offset_column method"
)


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=fl.FastlogitWarning):
        return function(*arguments, **options)


def alone(X, y, **options):
    """The status, and the model if there is one."""
    try:
        return "ok", quietly(fl.fit, X, y, **options)
    except fl.SeparationError:
        return "separated", None
    except fl.ConvergenceError:
        return "not converged", None
    except fl.InputError as error:
        assert "only one class" in str(error) or "no rows to fit" in str(error), error
        return "one class", None


def assert_same(fits, label, status, expected, facts=FACTS, unit=None):
    """To 1e-6 of a standard error, which `unit` gives for a model that has none."""
    place = list(fits).index(label)
    assert fits.status[place] == status
    if expected is None:
        assert np.isnan(fits.coef[place]).all() and np.isnan(fits.intercept[place]).all()
        return
    model = fits[label]
    for name in facts.split():
        assert getattr(model, name) == getattr(expected, name), name
    assert model.classes.tolist() == expected.classes.tolist()
    ours, theirs = model.coefficients(), expected.coefficients()
    if unit is None:
        unit = np.where(np.isnan(theirs["se"]), 0.1 * np.abs(theirs["coef"]) + 1e-3, theirs["se"])
    assert (np.abs(ours["coef"] - theirs["coef"]) <= 1e-6 * unit).all()
    np.testing.assert_allclose(np.minimum(ours["se"], 1e50), np.minimum(theirs["se"], 1e50), rtol=1e-6)
    for name in ("log_likelihood", "null_log_likelihood", "n_observations", "spread"):
        np.testing.assert_allclose(getattr(model, name), getattr(expected, name), rtol=1e-6, err_msg=name)
    if not fits.classes:
        columns = [fits.terms.index(term) - model.spec.intercept for term in model.terms[model.spec.slopes]]
        np.testing.assert_array_equal(fits.coef[place, columns], model.coef)
        np.testing.assert_allclose(fits.se[place, columns], ours["se"][model.spec.slopes], rtol=1e-14)
        assert np.isnan(np.delete(fits.coef[place], columns)).all()
        assert abs(fits.intercept[place] - model.intercept) <= 1e-7 * np.max(unit)


def stores(rows=1500, groups=12, seed=0):
    """Unequal, unsorted groups, of which the small ones lack levels or a class."""
    import pandas as pd

    random = np.random.default_rng(seed)
    share = 0.6 ** np.arange(groups)
    frame = pd.DataFrame(
        {
            "store": np.array([f"s{g:02}" for g in range(groups)])[
                random.choice(groups, rows, p=share / share.sum())
            ],
            "price": random.lognormal(3, 0.5, rows),
            "plan": random.choice(["basic", "gold", "plus"], rows, p=[0.1, 0.5, 0.4]),
            "age": random.integers(18, 80, rows),
        }
    )
    score = np.log(frame.price) - 3 + 0.5 * (frame.plan == "gold") - 0.01 * frame.age
    return frame.assign(y=(score + random.logistic(size=rows) > 0).astype(int))
