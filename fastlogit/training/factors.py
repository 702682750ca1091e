"""From a recipe to its learned terms, with R's contrasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from fastlogit.errors import InputError, listing
from fastlogit.terms.arithmetic import Arithmetic
from fastlogit.terms.bins_request import BinsRequest
from fastlogit.terms.calls import Factor, suggestion
from fastlogit.terms.expression import Argument
from fastlogit.terms.formula import Product
from fastlogit.terms.gaps import Gaps, GapsRequest, without_gaps
from fastlogit.terms.interaction import interaction
from fastlogit.terms.kinds import OF_NUMBERS
from fastlogit.terms.number import FilledNumber, Number
from fastlogit.terms.schema import Schema
from fastlogit.terms.term import CodedTerm, Term
from fastlogit.training.recipe import BINNED, Recipe

Learn: TypeAlias = Callable[[dict[Any, Any]], dict[Any, Any]]  # from requests to what they learn, by key


@dataclass(frozen=True)
class Chooser:
    recipe: Recipe
    schema: Schema  # with its categories
    n_classes: int
    weight_kind: str | None

    def terms(self, learn: Learn, intercept: bool) -> list[Term]:
        products = self._with_declared_categories(self.recipe.terms(self.schema.features))
        factors = list({factor: None for product in products for factor in product})
        self._check(factors)
        gaps = {name: own for (_, name), own in learn(self._gap_requests(factors)).items()}
        made = {factor: self._term_or_request(factor, gaps) for factor in factors}
        made |= learn({factor: own for factor, own in made.items() if not isinstance(own, Term)})
        terms: list[Term] = []
        for product, contrasts in zip(products, _contrasts(products, made, intercept), strict=True):
            own = [made[factor] for factor in product]
            term = own[0] if len(own) == 1 else interaction(":".join(t.name for t in own), own, contrasts)
            terms.append(term)
            for name in (name for f in product if f.function not in BINNED for name in f.expression.inputs):
                terms += gaps.pop(name).indicators if name in gaps else []
        return terms

    def _with_declared_categories(self, products: list[Product]) -> list[Product]:
        """Beside C(a), a bare `a` of text is that category. One of numbers could also be meant as a trend."""
        declared = {factor.column: factor for factor in self.recipe.factors if factor.function == "C"}
        if not declared:
            return products

        def meant(factor: Factor) -> Factor:
            name = factor.column
            if factor.function != "column" or name not in declared or name not in self.schema.categories:
                return factor
            if not all(isinstance(level, str) for level in self.schema.categories[name].known_values):
                raise self._error(
                    factor,
                    f"Column {name!r} is written in two ways. Use the same C() throughout, "
                    "or a copy of the column where its numbers are meant.",
                )
            return declared[name]

        distinct: dict[frozenset[Factor], Product] = {}
        for product in products:
            own = tuple(dict.fromkeys(map(meant, product)))
            distinct.setdefault(frozenset(own), own)
        return list(distinct.values())

    def _check(self, factors: Sequence[Factor]) -> None:
        known = self.schema.features
        for name in self.recipe.special:
            if name not in known:
                advice = suggestion(name, known) or f" It has {listing(known)}."
                raise InputError(f"special has {name!r}, which is not a column of the model.{advice}")
        for factor in factors:
            for name in set(factor.expression.inputs) - self.schema.numbers - self.schema.categories.keys():
                raise self._error(factor, f"X has no column {name!r}.{suggestion(name, known)}")
            if factor.function == "woe" and self.n_classes > 2:
                raise self._error(factor, "A weight of evidence needs two classes. Use bins instead.")
            needs_numbers = factor.function == "arithmetic" or (factor.function in OF_NUMBERS and factor.name)
            for name in factor.expression.inputs if needs_numbers else ():
                if name in self.schema.categories:
                    levels = listing(self.schema.categories[name].levels, 3)
                    raise self._error(
                        factor, f"{factor.name} needs numbers, but {name!r} is a category: {levels}."
                    )

    def _error(self, factor: Factor, problem: str) -> InputError:
        formula = self.recipe.formula
        return formula.error(factor.place, problem) if formula and factor.name else InputError(problem)

    def _gap_requests(self, factors: Sequence[Factor]) -> dict[tuple[str, str], GapsRequest]:
        recipe = self.recipe
        return {
            ("gaps", name): GapsRequest(name, recipe.fills_missing, recipe.special_numbers(name))
            for factor in factors
            for name in factor.expression.inputs
            if factor.function not in BINNED and name in self.schema.numbers
            if recipe.fills_missing or recipe.special.get(name)
        }

    def _term_or_request(self, factor: Factor, gaps: dict[str, Gaps]) -> Any:
        name, category = factor.column, self.schema.categories.get(factor.column)
        if factor.function in BINNED:
            special = self.recipe.special.get(name, ()) if category else self.recipe.special_numbers(name)
            options: dict[str, Any] = dict(factor.options, title=factor.name)
            options |= {"classes": self.n_classes, "weight_kind": self.weight_kind}
            try:
                return BinsRequest(name, category, factor.function == "woe", special, **options)
            except InputError as error:
                raise self._error(factor, str(error)) from None
        if category is not None:
            return category
        filled = {own: gaps[own].filled for own in factor.expression.inputs if own in gaps}
        expression = factor.expression.with_columns(filled)
        if factor.function == "arithmetic":
            return Arithmetic(factor.name, expression)
        plain = FilledNumber(name, expression) if filled else Number(name)
        if factor.function not in OF_NUMBERS:
            return plain
        codes = {own: self.recipe.special_numbers(own) for own in filled}
        observed = factor.expression.with_columns({n: without_gaps(n, v) for n, v in codes.items() if v})
        title = factor.name or f"{factor.function}({name})"
        argument = Argument(title, expression, observed, None if factor.name else plain)
        try:
            return OF_NUMBERS[factor.function](argument, **dict(factor.options))
        except InputError as error:
            raise self._error(factor, str(error)) from None


def _contrasts(products: Sequence[Product], terms: dict[Factor, Term], intercept: bool) -> list[list[bool]]:
    """R's rule: a category leaves out its baseline if an earlier term holds the rest of the product.

    Without an intercept, the first category keeps all its levels.
    """
    found: list[list[bool]] = []
    holders: dict[Factor, list[set[Factor]]] = {}  # the earlier terms with each factor
    for product in products:
        found.append([])
        for factor in product:
            rest = [other for other in product if other != factor]
            held = not rest or any(earlier.issuperset(rest) for earlier in holders.get(rest[0], ()))
            coded = isinstance(terms[factor], CodedTerm)
            found[-1].append(coded and held and intercept)
            intercept |= coded
        for factor in product:
            holders.setdefault(factor, []).append(set(product))
    return found
