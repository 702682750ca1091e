"""Everything that a fit leaves behind, and the figures that follow directly from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from fastlogit.errors import InputError
from fastlogit.families import Family, Ordinal, family_for
from fastlogit.families.conditional import Conditional, StrataCounts
from fastlogit.inputs.arrays import Array
from fastlogit.model.absorbed import Absorbed
from fastlogit.model.covariance import Covariance
from fastlogit.terms.spec import ModelSpec

ASK_WEIGHT_KIND = (
    'Pass weight_kind="counts" if a weight of 3 stands for three rows, '
    'or weight_kind="sampling" for survey or importance weights'
)


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    spec: ModelSpec
    centred_coef: Array  # a row for each score, by design column, on the centred columns
    labels: tuple[Any, ...]
    pos_label: Any  # None for three classes or more
    baseline: Any  # None for two classes, and for a symmetric (penalised) fit
    spread: Array  # each term's standard deviation
    log_likelihood: float
    null_log_likelihood: float
    n_rows: int  # with a weight above zero
    n_observations: float  # the sum of the weights if they are counts, else `n_rows`
    n_dropped: int
    n_passes: int
    weight_kind: str | None  # "counts", "sampling" or "unknown"
    class_weighted: bool
    has_offset: bool
    offset_column: str | None
    converged: bool = True
    method: str = "maximum likelihood"
    alpha: float = 0.0
    l1_ratio: float = 0.0
    bounded: bool = False
    aliased_terms: tuple[str, ...] = ()
    errors: Covariance | None = None
    covariance_kind: str | None = None  # "classical", "robust" or "clustered"
    covariance_note: str = ""  # why there is none
    n_clusters: int | None = None
    threshold: float = 0.5
    history: Array | None = None
    standardize: bool = False  # the penalty was on coefficients per standard deviation
    supported_df: Array | None = None  # by term, for sandwich errors that may rest on few clusters or rows
    unmeasured_terms: tuple[str, ...] = ()  # their sandwich is zero, or nearly, by construction
    target: str | None = None  # the name of y's column, if it had one
    extents: Array | None = None  # each input's least, typical and greatest value
    learned_from_y: tuple[str, ...] = ()  # the inputs whose cuts or weights of evidence were
    curve_spread: Array | None = None  # by spline and score: the standard deviation of its part of the score
    centred_means: Array | None = None  # of the centred design columns, without class weights
    selected_by: str | None = None  # the criterion of a stepwise search that chose its terms
    strata: StrataCounts | None = None  # of a conditional model
    absorbed: Absorbed | None = None
    two_way: bool = False  # of clusters; `n_clusters` is then the smaller number

    def __post_init__(self) -> None:
        for array in (self.centred_coef, self.spread, self.history, self.supported_df, self.extents):
            if array is not None:
                frozen(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, entry.name) for entry in fields(self))

    def refuse_strata(self, what: str) -> None:
        """For whatever takes a row's probability to follow from that row alone."""
        if self.strata is not None:
            raise InputError(
                f"{what} cannot be had from a model with strata, in which a row has only a share of its "
                "stratum. Use its odds ratios, or the shares that probability gives."
            )

    def refuse_absorbed(self, what: str) -> None:
        if self.absorbed:
            raise InputError(
                f"{what} is not available for a model with absorb=. Use coefficients() and term_tests(), "
                "or fit the category as an ordinary term, with categorical=."
            )

    def check_takes_offset(self) -> None:
        if len(self.centred_coef) > 1:
            raise InputError("An offset needs two classes, and this model has more. Leave it out.")

    @cached_property
    def covariance(self) -> Array | None:
        """In the order of the rows of `coefficients()`. With a large category it is built on first use."""
        return None if self.errors is None else frozen(self.errors.dense())

    @cached_property
    def family(self) -> Family:
        if self.strata is not None:
            return Conditional(self.null_log_likelihood)
        return Ordinal(self.spec.reserved) if self.ordinal else family_for(len(self.labels))

    @property
    def ordinal(self) -> bool:
        """Whether three ordered classes or more share one score. Two make an ordinary binary model."""
        return bool(self.spec.reserved)

    @property
    def n_probabilities(self) -> int:
        """For each row: one for two classes, else one a class."""
        return 1 if len(self.labels) == 2 else len(self.labels)

    @property
    def cutpoints(self) -> Array:
        """logit P(y ≤ k) = cutpoints[k] − x·coef. Of two classes, the positive one is the higher."""
        if len(self.centred_coef) > 1:
            raise AttributeError("Unordered classes have no cutpoints. Fit with ordinal=True.")
        return self.by_term[0, : self.spec.slopes.start] if self.ordinal else np.array([-self.intercept])

    @cached_property
    def classes(self) -> Array:
        same_type = len(set(map(type, self.labels))) == 1 and isinstance(self.labels[0], str | int | float)
        return frozen(np.array(self.labels) if same_type else np.fromiter(self.labels, object))

    @property
    def features(self) -> list[str]:
        """The input columns."""
        return list(self.spec.schema.features)

    @property
    def levels(self) -> Mapping[str, list[Any]]:
        """Each category's levels, baseline first."""
        return {name: list(category.levels) for name, category in self.spec.schema.categories.items()}

    @property
    def known_values(self) -> dict[str, list[Any] | None]:
        """For each column that scoring reads: the values of a category, or None for numbers."""
        return (self.absorbed.known_values if self.absorbed else {}) | self.spec.schema.known_values

    @property
    def terms(self) -> list[str]:
        """`intercept`, if there is one, or the cutpoints; then a name for each column of `coef`."""
        return self.spec.fitted_labels

    @property
    def share_columns(self) -> set[str]:
        """The inputs that lay between -1 and 1 in the training rows."""
        sizes = () if self.extents is None else np.abs(self.extents).max(axis=1, initial=0)
        return {name for name, size in zip(self.features, sizes, strict=False) if size <= 1}

    @property
    def aliased(self) -> list[str]:
        return list(self.aliased_terms)

    @cached_property
    def by_term(self) -> Array:
        """The coefficients on the user's scale: a row for each score, a column for each term."""
        return frozen(self.spec.on_user_scale(self.centred_coef))

    @property
    def coef(self) -> Array:
        slopes = self.by_term[:, self.spec.slopes]
        return slopes[0] if len(slopes) == 1 else slopes

    @property
    def intercept(self) -> Any:
        values = (
            self.by_term[:, 0] if self.spec.intercept and not self.ordinal else np.zeros(len(self.by_term))
        )
        return float(values[0]) if len(values) == 1 else values

    @property
    def estimated_scores(self) -> list[int]:
        """The rows of `by_term`, without a baseline class's."""
        if len(self.centred_coef) == 1:
            return [0]
        return [k for k, label in enumerate(self.labels) if self.baseline is None or label != self.baseline]

    @property
    def n_parameters(self) -> int:
        """The coefficients that were estimated: not the aliased ones, nor a lasso's zeros."""
        scores = max(1, len(self.by_term) - 1)
        if self.alpha and self.l1_ratio:
            return int(np.minimum(np.count_nonzero(self.by_term, axis=0), scores).sum())
        effects = self.absorbed.n_parameters if self.absorbed else 0
        return scores * (self.by_term.shape[1] - len(self.aliased_terms)) + effects

    @property
    def aic(self) -> float:
        """NaN, like `bic`, while the kind of weight is unknown."""
        if self.weight_kind == "unknown":
            return math.nan
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        if self.weight_kind == "unknown":
            return math.nan
        return math.log(self.n_observations) * self.n_parameters - 2 * self.log_likelihood

    @property
    def mcfadden_r2(self) -> float:
        return 1 - self.log_likelihood / self.null_log_likelihood if self.null_log_likelihood else math.nan
