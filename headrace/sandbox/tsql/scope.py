"""What names mean at one place in a statement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Protocol, Self

import pyarrow as pa
from sqlglot import exp

from headrace.connectors.databases import TableName
from headrace.errors import suggest
from headrace.sandbox.database.catalog import Catalog, Column, Module, Table, fold
from headrace.sandbox.database.conversions import convert
from headrace.sandbox.database.errors import BadSyntax, Refused, SqlError
from headrace.sandbox.database.fragments import Value, literal
from headrace.sandbox.database.types import SqlType

from .grammar import Node, variable_name


@dataclass(slots=True)
class Variable:
    type: SqlType
    value: Any = None

    def quoted(self) -> Value:
        return literal(self.value, self.type)


Variables = dict[str, Variable | Table | Value]
"""By lower-case name. Inside a function applied to a column, a variable is a `Value`."""


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    value: Value
    origin: Column | None = None
    """The table column that it passes on unchanged."""


@dataclass(frozen=True, slots=True)
class Relation:
    """A query or stored table. Each field's SQL is the name of its column."""

    sql: str
    fields: Sequence[Field]
    row: str | None = None
    """A further column: the `base` table's row id, or else a recursive query's depth."""
    base: Table | None = None
    partial: str = ""
    """The name of a system view that has more columns in SQL Server."""
    order: str = ""
    """Its ORDER BY, for aggregates over it: DuckDB doesn't keep a subquery's order."""
    path_parts: Sequence[Value] = ()
    """Further columns of OPENROWSET: the file's name, then what each wildcard stood for."""

    def schema(self) -> pa.Schema:
        return pa.schema(field.value.type.field(field.name) for field in self.fields)

    def visible(self) -> str:
        return f"SELECT {', '.join(field.value.sql for field in self.fields)} FROM {self.sql}"


@dataclass(frozen=True, slots=True)
class Source:
    """A relation in a FROM clause."""

    name: str
    fields: Sequence[Field]
    row: str | None = None
    base: Table | None = None
    partial: str = ""
    needs_qualifier: bool = False
    schema: str = ""
    path_parts: Sequence[Value] = ()

    def is_named_by(self, column: Node) -> bool:
        table, schema = column.text("table"), column.text("db")
        if not table:
            return not self.needs_qualifier
        return fold(table) == fold(self.name) and fold(schema) in ("", fold(self.schema))


@dataclass(frozen=True, slots=True)
class Grouping:
    """The inner half of a grouped query. Its outer half reads `columns`."""

    alias: str
    rows: Scope
    keys: dict[str, Value] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)

    def hoist(self, value: Value) -> Value:
        self.columns.append(f"{value} AS g{len(self.columns)}")
        return Value(f"{self.alias}.g{len(self.columns) - 1}", value.type)


class Host(Protocol):
    """What a translation asks of the session that runs it."""

    catalog: Catalog

    def state(self, name: str) -> Variable | None:
        """@@ROWCOUNT, ERROR_MESSAGE and the like."""

    def call_function(self, function: Module, arguments: Variables) -> Variable | Relation: ...


@dataclass(frozen=True)
class Scope:
    """`compiler.Compiler` supplies the three translations that the other modules recurse into."""

    host: Host
    variables: Variables
    sources: Sequence[Source] = ()
    outer: Scope | None = None
    common_tables: Mapping[str, Callable[[], Relation]] = field(default_factory=dict)
    grouping: Grouping | None = None
    nesting: int = 0
    numbers: Iterator[int] = field(default_factory=count)

    def value(self, node: Node) -> Value:
        raise NotImplementedError

    def condition(self, node: Node) -> str:
        raise NotImplementedError

    def query(self, node: Node) -> Relation:
        raise NotImplementedError

    @property
    def catalog(self) -> Catalog:
        return self.host.catalog

    def alias(self) -> str:
        return f"s{next(self.numbers)}"

    def inner(self, sources: Sequence[Source]) -> Self:
        return replace(self, sources=sources, outer=self, grouping=None)

    def module(self, variables: Variables) -> Self:
        """The scope of a view's or function's own text."""
        if self.nesting >= 32:
            raise Refused("functions or views nested more than 32 deep")
        return type(self)(self.host, variables, nesting=self.nesting + 1, numbers=self.numbers)

    def converted(self, node: Node, to: SqlType) -> Value:
        return convert(self.value(node), to)

    def evaluate(self, value: object) -> Any:
        return self.catalog.connection.rows(f"SELECT {value}")[0][0]

    def is_constant(self, node: Node) -> bool:
        """Whether it has one value for the whole statement."""
        for part in node.walk():
            if isinstance(part, exp.Column):
                if not isinstance(self.variables.get(part.name.lower()), Variable):
                    return False
            elif isinstance(part, exp.Query | exp.Star | exp.Window) or (
                isinstance(part, exp.Anonymous) and part.name.upper() in ("NEWID", "RAND")
            ):
                return False
        return True

    def constant(self, node: Node, to: SqlType, what: str) -> Any:
        """The value of something that shapes the translation, such as a format or a style."""
        if isinstance(node, exp.Literal) and node.is_string and to.family == "text":
            return node.this
        if not self.is_constant(node):
            raise Refused(f"{what} that varies from row to row")
        return self.evaluate(self.converted(node, to))

    def variable(self, name: str) -> Variable | Table | Value:
        found = self.variables.get(name.lower())
        if found is None and name.startswith("@@") and not (found := self.host.state(name.upper())):
            raise Refused(name.upper())
        if found is None:
            raise BadSyntax(f'Must declare the variable "{name}"')
        return found

    def column(self, node: Node) -> Field:
        if name := variable_name(node):
            held = self.variable(name)
            if isinstance(held, Table):
                raise BadSyntax(f'Must declare the scalar variable "{name}"')
            return Field("", held.quoted() if isinstance(held, Variable) else held)
        scope = self
        while not (found := scope._own_columns(node)):
            if scope.outer is None or (node.text("table") and scope.named_by(node)):
                raise self._unknown(node, is_bound=bool(scope.named_by(node)))
            scope = scope.outer
        if len(found) > 1:
            raise SqlError(209, f"Ambiguous column name '{node.name}'.")
        return scope.grouped(replace(found[0], name=node.name))

    def grouped(self, field: Field) -> Field:
        if self.grouping is None:
            return field
        if (key := self.grouping.keys.get(field.value.sql)) is None:
            raise SqlError(
                8120,
                f"Column '{field.name}' is invalid in the select list because it is not contained "
                "in either an aggregate function or the GROUP BY clause.",
            )
        return replace(field, value=key)

    def named_by(self, column: Node) -> list[Source]:
        return [source for source in self.sources if source.is_named_by(column)]

    def _own_columns(self, node: Node) -> list[Field]:
        name = fold(node.name)
        return [f for source in self.named_by(node) for f in source.fields if fold(f.name) == name]

    def _unknown(self, node: Node, *, is_bound: bool) -> Exception:
        if partial := [source.partial for source in self.named_by(node) if source.partial]:
            return Refused(f"the column {node.name} of {' or '.join(partial)}")
        if node.text("table") and not is_bound:
            return SqlError(4104, f'The multi-part identifier "{node.sql()}" could not be bound.')
        known = [field.name for source in self.sources for field in source.fields]
        return SqlError(207, f"Invalid column name '{node.name}'.{suggest(node.name, known)}")


def relation_of(sql: str, fields: Sequence[Field], **more: Any) -> Relation:
    """For a query whose columns are c0, c1 and so on."""
    named = [replace(f, value=Value(f"c{i}", f.value.type)) for i, f in enumerate(fields)]
    return Relation(f"({sql})", named, **more)


def select_list(values: Sequence[object], prefix: str = "c") -> list[str]:
    return [f"{value} AS {prefix}{index}" for index, value in enumerate(values)]


def stored_relation(table: Table) -> Relation:
    fields = [Field(c.name, Value(c.stored, c.type), c) for c in table.columns]
    return Relation(table.stored, fields, "rowid", table)


def source_of(relation: Relation, name: TableName, alias: str) -> Source:
    fields = [replace(f, value=f.value.of(alias)) for f in relation.fields]
    row = relation.row and f"{alias}.{relation.row}"
    schema = name.schema or "dbo"
    parts = [part.of(alias) for part in relation.path_parts]
    return Source(
        name.name, fields, row, relation.base, relation.partial, schema=schema, path_parts=parts
    )
