"""From a raw table to a model in other libraries. Each fit returns a function that scores a table.

A peer of a command imports this module in a process of its own, so it loads nothing until it is used.
"""

import numpy as np

from benchmarks import libraries as lib

fastbinning, sk_impute = lib.Lazy("fastbinning"), lib.Lazy("sklearn.impute")
MAX_BINS, MIN_SHARE = 10, 0.02
FORMULA = "y ~ n0 * c0 + log(n3) + I(n2 / n6) + n2:n6 + c1"


def _regression(**options):
    return lib.sk_linear.LogisticRegression(solver="newton-cholesky", **options)


def _is_category(column):
    return column.dtype == "category"


def _codes_or_values(column):
    return column.cat.codes.to_numpy(np.int32) if _is_category(column) else column.to_numpy()


def _binners(X):
    kinds = {True: fastbinning.CategoricalBinning, False: fastbinning.NumericalBinning}
    return {name: kinds[_is_category(column)](MAX_BINS, MIN_SHARE, 1.0) for name, column in X.items()}


def information_values(frame):
    y = frame["y"].to_numpy(np.int32)
    bins = [
        own.fit(_codes_or_values(frame[name]), y) for name, own in _binners(frame.drop(columns="y")).items()
    ]
    return np.sort([sum(one.iv for one in column) for column in bins])[::-1]


def _binned(X, y, model):
    """`model` on each column's weights of evidence."""
    binners, y = _binners(X), np.asarray(y, np.int32)
    columns = [binner.fit_transform(_codes_or_values(X[name]), y) for name, binner in binners.items()]
    model.fit(np.array(columns).T, y)

    def score(table):
        columns = [binner.transform(_codes_or_values(table[name])) for name, binner in binners.items()]
        return model.predict_proba(np.array(columns).T)[:, 1]

    return score


def woe_of(X, y):
    """It leaves out the standard errors, which ours include."""
    return _binned(X, y, _regression())


def woe(frame):
    return woe_of(frame.drop(columns="y"), frame["y"])


def bins(frame):
    """A bin is known by its weight of evidence."""
    dummies = lib.sk_preprocessing.OneHotEncoder(drop="first", handle_unknown="ignore", sparse_output=False)
    return _binned(frame.drop(columns="y"), frame["y"], lib.sk_pipeline.make_pipeline(dummies, _regression()))


def _pipeline(frame, regression, *for_numbers):
    """Each of `for_numbers` makes columns from the numbers. Categories become dummies."""
    X = frame.drop(columns="y")
    columns = lib.sk_compose.make_column_transformer(
        *((step, list(X.select_dtypes("number"))) for step in for_numbers),
        (lib.sk_preprocessing.OneHotEncoder(drop="first"), list(X.select_dtypes("category"))),
        sparse_threshold=0,
    )
    model = lib.sk_pipeline.make_pipeline(columns, regression).fit(X, frame["y"])
    return lambda table: model.predict_proba(table)[:, 1]


def indicators(frame):
    return _pipeline(frame, _regression(C=np.inf), sk_impute.SimpleImputer(add_indicator=True))


def splines(frame):
    basis = lib.sk_preprocessing.SplineTransformer(
        4, knots="quantile", extrapolation="linear", include_bias=False
    )
    filled = lib.sk_pipeline.make_pipeline(sk_impute.SimpleImputer(), basis)
    return _pipeline(frame, _regression(), filled, sk_impute.MissingIndicator())


def formula(frame):
    """With standard errors, as ours has."""
    model = lib.glum.GeneralizedLinearRegressor(
        family="binomial", alpha=0, formula=FORMULA, drop_first=True, robust=False, gradient_tol=1e-4
    )
    return model.fit(frame, store_covariance_matrix=True).predict


def by_group(table):
    """The coefficients of a fit to each `group` of a polars frame, whose last columns are `y` and that."""
    import polars_statistics

    fitted = polars_statistics.logistic("y", *table.columns[:-2]).alias("fit")
    fits = table.group_by("group").agg(fitted).sort("group")
    return np.array(fits["fit"].struct.field("coefficients").to_list())


def stability(reference, new):
    """Each column's index, with a bin for each level or decile, and one for the gaps."""
    indexes = []
    for name, column in reference.items():
        pair = _codes_or_values(column), _codes_or_values(new[name])
        if _is_category(column):
            counts = [np.bincount(codes + 1, minlength=len(column.cat.categories) + 1) for codes in pair]
        else:
            cuts = np.quantile(pair[0][~np.isnan(pair[0])], np.arange(1, 10) / 10, overwrite_input=True)
            counts = [_interval_counts(values, cuts) for values in pair]
        indexes.append(_index(*counts))
    return np.array(indexes)


def _interval_counts(values, cuts):
    """The gaps, then each interval. Nine comparisons take half the time of `searchsorted` and `bincount`."""
    present = len(values) - np.count_nonzero(np.isnan(values))
    return -np.diff([len(values), present, *(np.count_nonzero(values >= cut) for cut in cuts), 0])


def _index(before, after):
    rows = before.sum(), after.sum()
    p, q = before / rows[0], after / rows[1]
    p, q = np.where(p > 0, p, np.minimum(0.5 / rows[0], q)), np.where(q > 0, q, np.minimum(0.5 / rows[1], p))
    return ((q - p)[p > 0] * np.log(q[p > 0] / p[p > 0])).sum()


# Whole jobs. Each saves a few numbers to `output`, where a user would save the model.


def fit_job(fit, path, later_path, output):
    score = globals()[fit](lib.pandas.read_parquet(path))
    np.save(output, score(lib.pandas.read_parquet(later_path)))


def by_group_job(path, output):
    np.save(output, by_group(lib.polars.read_parquet(path)))


def stability_job(path, new_path, output):
    np.save(output, stability(*(lib.pandas.read_parquet(own).drop(columns="y") for own in (path, new_path))))


def select_job(path, grid, output):
    from benchmarks import peers

    table = lib.polars.read_parquet(path)
    X, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    np.save(output, peers.select_sklearn(X, y, np.array(grid), "newton-cholesky", 1e-4)[0].coef_)
