"""A formula's target and terms. formulaic works out its operators, on stand-ins for the factors."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from fastlogit.errors import InputError, listing, require
from fastlogit.terms.calls import Call, Factor, column_factor, formula_error, suggestion

Product: TypeAlias = tuple[Factor, ...]  # one term
_FIRST_LETTER = 0x4E00  # of twenty thousand in a row
_MARK = "⧛"  # before the faulty token, in formulaic's messages


class Piece(NamedTuple):
    start: int
    stop: int
    factor: Factor | None  # None for the dot


class Formula:
    def __init__(self, text: str) -> None:
        require("formulaic", "formula")
        self.text = text
        self.is_checked = False  # against the data's columns
        self._pieces = self._find_pieces()
        # With one letter for each factor, the places in formulaic's messages are those of the text.
        parsed = self._parse(lambda k, piece: chr(_FIRST_LETTER + k).ljust(piece.stop - piece.start))
        first = self._pieces[0] if self._pieces else Piece(0, 0, None)
        one_target = not text[: first.start].strip() and text[first.stop :].lstrip().startswith("~")
        if not one_target or first.factor is None or first.factor.function != "column":
            raise self.error(0, "A formula starts with the name of the outcome's column, and then ~.")
        self.target = first.factor.name
        self.factors = [piece.factor for piece in self._pieces[1:] if piece.factor is not None]
        self.has_dot = len(self.factors) < len(self._pieces) - 1
        self.intercept = any(str(term) == "1" for term in parsed.rhs)

    def error(self, place: int, problem: str) -> InputError:
        return formula_error(self.text, place, problem)

    def place_of(self, name: str, factor: Factor) -> int:
        found = re.compile(rf"(?<![\w.]){re.escape(name)}(?![\w.(])").search(self.text, factor.place)
        return found.start() if found else factor.place

    def check_columns(self, known: Sequence[str], spelling: Callable[[str], str] = str) -> None:
        spellings = set(map(spelling, known))
        for factor in (piece.factor for piece in self._pieces if piece.factor is not None):
            for name in factor.expression.inputs:
                if spelling(name) not in spellings:
                    advice = suggestion(name, known) or f" Its columns are {listing(known, 30)}."
                    raise self.error(self.place_of(name, factor), f"X has no column {name!r}.{advice}")
        self.is_checked = True

    def terms(self, dot: Sequence[str]) -> list[Product]:
        """In R's order: by degree, and within a term as the factors first appear. `dot` names columns."""
        declared = {factor.column for factor in self.factors if factor.function == "C"}
        others = [column_factor(name) for name in dot if name not in declared]
        numbers: dict[Factor | None, int] = {None: 0}  # a column that is taken out again: a sum needs one

        def stand_in(_: int, piece: Piece) -> str:
            own = others if piece.factor is None else [piece.factor]
            return f"({' + '.join(f'v{numbers.setdefault(f, len(numbers))}' for f in own) or 'v0'})"

        parsed = self._parse(stand_in).rhs
        factors: list[Any] = list(numbers)
        places = [sorted(int(f.expr[1:]) for f in term.factors) for term in parsed if str(term) != "1"]
        return [tuple(factors[k] for k in own) for own in sorted(places, key=len) if own[0]]

    def _find_pieces(self) -> list[Piece]:
        from formulaic.parser.algos.tokenize import tokenize

        pieces, previous = [], ""
        for token in self._checked(lambda: list(tokenize(self.text))):
            start, stop, kind = token.source_start or 0, (token.source_end or 0) + 1, token.kind.name
            stop += self.text[start] in "`{"
            if token.token == "." and self.text[start] != "`":
                pieces.append(Piece(start, stop, None))
            elif kind == "NAME":
                pieces.append(Piece(start, stop, column_factor(token.token, start)))
            elif kind == "PYTHON":
                pieces.append(Piece(start, stop, Call(self.text, start, stop).factor()))
            elif kind == "VALUE" and previous not in ("^", "**"):
                self._check_value(token.token, start, stop)
            previous = token.token
        return pieces

    def _check_value(self, value: str, start: int, stop: int) -> None:
        before, after = self.text[:start].rstrip(), self.text[stop:].lstrip()
        if value not in ("0", "1") or before.endswith((":", "*", "/")) or after.startswith((":", "*", "/")):
            raise self.error(
                start, f"{value} is not a term. Put arithmetic in I(), and an odd column name in `backticks`."
            )

    def _parse(self, stand_in: Callable[[int, Piece], str]) -> Any:
        from formulaic.parser import DefaultFormulaParser

        parts, done = [], 0
        for number, piece in enumerate(self._pieces):
            parts += [self.text[done : piece.start], stand_in(number, piece)]
            done = piece.stop
        parser = DefaultFormulaParser(feature_flags={"twosided"})
        return self._checked(lambda: parser.get_terms("".join(parts) + self.text[done:]))

    def _checked(self, step: Callable[[], Any]) -> Any:
        from formulaic.errors import FormulaicError

        try:
            return step()
        except FormulaicError as error:
            problem, _, shown = str(error).partition("\n\n")
            for number, piece in enumerate(getattr(self, "_pieces", ())):
                problem = problem.replace(chr(_FIRST_LETTER + number), self.text[piece.start : piece.stop])
            raise self.error(max(shown.find(_MARK), 0), f"The formula cannot be read. {problem}") from None
