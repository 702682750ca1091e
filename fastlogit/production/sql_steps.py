"""A query in steps, each of which names values for the later ones, so that nothing is written twice."""

from collections.abc import Sequence

from sqlglot import exp

from fastlogit.production.sql_trees import Sql, name, node

_SOURCE = "source"
# These would paste each value into every use of it, at a cost that multiplies with each step.
_NEED_A_FENCE = ("postgres", "sqlite")


class Steps:
    def __init__(self, table: Sequence[str], dialect: str) -> None:
        self.dialect, self._table = dialect, table
        self._names: dict[str, str] = {}  # by the text of the value
        self._values: dict[str, Sql] = {}
        self._step_of: dict[str, int] = {}

    def source(self, column: str) -> Sql:
        """Only for values that use no named one. Unqualified, SQLite would take an absent column for text."""
        return exp.Column(this=name(column), table=exp.to_identifier(_SOURCE))

    def let(self, value: Sql) -> Sql:
        """A reference to the value, which the earliest step that can will compute."""
        if isinstance(value, float) or (isinstance(value, exp.Column) and not value.table):
            return value
        own = self._names.setdefault(value.sql(), f"v{len(self._names) + 1}")
        if own not in self._values:
            self._values[own] = value
            self._step_of[own] = max((self._step_of[used] + 1 for used in _uses([value])), default=0)
        return exp.column(own)

    def select(self, outputs: dict[str, Sql]) -> str:
        """One SELECT with these columns."""
        results = {label: self.let(node(value)) for label, value in outputs.items()}
        needed, steps = _uses(list(results.values())), []
        for step in range(max(self._step_of[own] for own in needed), -1, -1):
            columns = [
                exp.alias_(self._values[own], own) if self._step_of[own] == step else exp.column(own)
                for own in sorted(needed, key=lambda own: int(own[1:]))
            ]
            steps.append(exp.CTE(this=self._step(step, columns), alias=_alias(self._step_name(step))))
            needed = _uses(columns)
        last = exp.Select(expressions=[exp.Star()]).from_(self._step_name(len(steps) - 1))
        last.set("with_", exp.With(expressions=steps[::-1]))
        columns = [exp.Alias(this=value, alias=name(label)) for label, value in results.items()]
        query = exp.Select(expressions=columns).from_(exp.Subquery(this=last, alias=_alias("scored")))
        return query.sql(self.dialect, pretty=True)

    def _step(self, step: int, columns: list[Sql]) -> Sql:
        if step:
            source = exp.table_(self._step_name(step - 1))
        else:
            parts = dict(zip(("this", "db", "catalog"), map(name, self._table[::-1]), strict=False))
            source = exp.Table(**parts, alias=_alias(_SOURCE))
        query = exp.Select(expressions=columns).from_(source, copy=False)
        return query.offset(0, copy=False) if self.dialect in _NEED_A_FENCE else query

    def _step_name(self, step: int) -> str:
        """Never the table's own name, which it would hide."""
        return f"{'stage' if self._table[-1].lower().startswith('step') else 'step'}_{step + 1}"


def _alias(label: str) -> Sql:
    return exp.TableAlias(this=exp.to_identifier(label))


def _uses(values: list[Sql]) -> set[str]:
    return {column.name for value in values for column in value.find_all(exp.Column) if not column.table}
