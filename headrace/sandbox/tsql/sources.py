"""FROM clauses: tables, views, common table expressions, table functions and joins."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from msgspec import structs
from sqlglot import exp

from headrace.connectors.databases import TableName
from headrace.sandbox.database.catalog import Module, Table, fold, is_system
from headrace.sandbox.database.conversions import convert
from headrace.sandbox.database.errors import BadSyntax, Refused, SqlError
from headrace.sandbox.database.fragments import Value, fail

from . import functions, system_views
from .cursor import object_name
from .grammar import Node, only, unsupported, variable_name
from .operators import common_type, unified
from .parse_modules import routine
from .scope import (
    Field,
    Relation,
    Scope,
    Source,
    relation_of,
    select_list,
    source_of,
    stored_relation,
)
from .syntax import CommonTable, Querying, Routine

_MOST_SUBQUERIES = 4000


def from_clause(outer: Scope, select: Node) -> tuple[Scope, str]:
    """The scope of a SELECT's rows, and its FROM and WHERE."""
    sources: list[Source] = []
    sql = ""
    if first := select.args.get("from_"):
        sql, sources = joined(outer, first.this, select.args.get("joins") or ())
        sql = f"FROM {sql}"
    scope = outer.inner(sources)
    if where := select.args.get("where"):
        sql += f" WHERE {scope.condition(where.this)}"
    return scope, sql


def joined(scope: Scope, first: Node, joins: Sequence[Node]) -> tuple[str, list[Source]]:
    sql, sources = item(scope, first)
    for join in joins:
        only(join, "this", "on", "side", "kind", "hint")
        right, on, side = join.this, join.args.get("on"), join.text("side").upper()
        if is_apply := isinstance(right, exp.Lateral):
            side = "" if right.args.get("cross_apply") else "LEFT"
        elif not on and (side or join.text("kind").upper() == "INNER"):
            raise BadSyntax("Incorrect syntax: a JOIN has no ON")
        right_sql, added = item(scope.inner(sources) if is_apply else scope, right)
        sources = [
            *(map(_nullable, sources) if side in ("RIGHT", "FULL") else sources),
            *(map(_nullable, added) if side in ("LEFT", "FULL") else added),
        ]
        if on or side:
            condition = scope.inner(sources).condition(on) if on else "true"
            sql += f" {side} JOIN {right_sql} ON {condition}"
        else:
            sql += f" {'CROSS JOIN' if is_apply or join.text('kind') else ','} {right_sql}"
    return sql, sources


def item(scope: Scope, node: Node) -> tuple[str, list[Source]]:
    if nested := node.args.get("joins"):
        bare = node.copy()
        bare.set("joins", None)
        sql, sources = joined(scope, bare, nested)
        return f"({sql})", sources
    if isinstance(node, exp.Subquery) and not node.alias:
        return item(scope, node.this)
    (relation, name), alias = aliased(scope, node), scope.alias()
    return f"{relation.sql} {alias}", [source_of(relation, name, alias)]


def aliased(scope: Scope, node: Node) -> tuple[Relation, TableName]:
    relation = _relation(scope, node)
    named = node.args.get("alias") or (node.this and node.this.args.get("alias"))
    if named and named.columns:
        relation = renamed(relation, [column.name for column in named.columns], named.name)
    return relation, TableName(None, named.name) if named else table_name(scope, node)


def table_name(scope: Scope, node: Node) -> TableName:
    if name := variable_name(node):
        return TableName(None, name)
    last = node.this
    if isinstance(last, exp.Dot):
        parts = [part.name for part in last.flatten()]
    elif isinstance(last, Node):
        marks = "##" if last.args.get("global_") else "#" if last.args.get("temporary") else ""
        parts = [marks + last.name]
    else:
        raise BadSyntax("Incorrect syntax: a derived table has no alias")
    return object_name(
        [node.text("catalog"), node.text("db"), *parts], scope.catalog.connection.name
    )


def named_relation(scope: Scope, name: TableName) -> Relation:
    if not name.schema and (common := scope.common_tables.get(fold(name.name))):
        return _within_limit(common())
    if name.name.startswith("@"):
        if not isinstance(held := scope.variable(name.name), Table):
            raise BadSyntax(f'Must declare the table variable "{name}"')
        return stored_relation(held)
    if is_system(name):
        return system_views.relation(scope.catalog, name)
    found = scope.catalog.find(name)
    if isinstance(found, Table):
        return stored_relation(found)
    if isinstance(found, Module) and found.kind == "EXTERNAL TABLE":
        from .external import table_rows

        return table_rows(scope.catalog, found)
    if not isinstance(found, Module) or found.kind != "VIEW":
        raise scope.catalog.missing(name)
    rows = defined_query(scope.module({}), routine(found.text, scope.catalog.connection.name))
    kept = rows.fields[: len(found.columns)]  # A view's * doesn't take in columns added later.
    if [fold(field.name) for field in kept] != [fold(column.name) for column in found.columns]:
        raise Refused(f"reading the view {found} until it is altered, as its tables have changed")
    return _within_limit(replace(rows, fields=kept))


def _within_limit(named: Relation) -> Relation:
    """Each use is written out, so queries that each use the last one twice double at each step."""
    if named.sql.count("FROM ") > _MOST_SUBQUERIES:
        raise Refused(f"a view or WITH clause that expands to over {_MOST_SUBQUERIES:,} subqueries")
    return named


def defined_query(scope: Scope, definition: Routine) -> Relation:
    assert definition.query
    relation = with_common_tables(scope, definition.query).query(definition.query.query)
    return renamed(relation, definition.columns, "the view") if definition.columns else relation


def with_common_tables(scope: Scope, statement: Querying) -> Scope:
    for table in statement.common_tables:
        relation = cache(partial(_common_table, scope, table, statement.max_recursion))
        scope = replace(scope, common_tables={**scope.common_tables, fold(table.name): relation})
    return scope


def renamed(relation: Relation, names: Sequence[str], what: str) -> Relation:
    if len(names) != len(relation.fields):
        raise SqlError(8158, f"The column list of {what} and its query differ in length.")
    fields = [replace(field, name=name) for field, name in zip(relation.fields, names, strict=True)]
    return replace(relation, fields=fields)


def stacked(relations: Sequence[Relation]) -> list[Relation]:
    """The same queries with the same column types, ready for a set operator."""
    if len({len(relation.fields) for relation in relations}) > 1:
        raise SqlError(205, "Queries combined by a set operator must have equally many columns.")
    columns = zip(*(relation.fields for relation in relations), strict=True)
    types = [common_type([field.value.type for field in column]) for column in columns]
    results = []
    for relation in relations:
        pairs = zip(relation.fields, types, strict=True)
        fields = [Field(field.name, convert(field.value, to)) for field, to in pairs]
        listed = ", ".join(select_list([field.value for field in fields]))
        results.append(relation_of(f"SELECT {listed} FROM {relation.sql}", fields))
    return results


def _nullable(source: Source) -> Source:
    fields = [
        replace(f, origin=f.origin and structs.replace(f.origin, nullable=True))
        for f in source.fields
    ]
    return replace(source, fields=fields)


def _relation(scope: Scope, node: Node) -> Relation:
    if isinstance(node, exp.Values):
        only(node, "expressions", "alias")
        return _values(scope, node)
    if isinstance(node, exp.Subquery):
        is_values = isinstance(node.this, exp.Values)
        return _values(scope, node.this) if is_values else scope.query(node)
    if not isinstance(node, exp.Table | exp.Lateral):
        raise unsupported(node)
    only(node, "this", "db", "catalog", "alias", "cross_apply", "hints")
    call = node.this.expression if isinstance(node.this, exp.Dot) else node.this
    if isinstance(call, exp.Subquery | exp.Values):
        return _relation(scope, call)
    name = table_name(scope, node)
    if not isinstance(call, exp.Anonymous):
        return named_relation(scope, name)
    if not name.schema and name.name == "OPENROWSET":
        from .external import open_rowset

        return open_rowset(scope, call.expressions)
    if not name.schema and (built_in := functions.TABLE_FUNCTIONS.get(name.name.upper())):
        return built_in(scope, call.expressions)
    definition, variables, result = functions.bind_user_function(scope, name, call.expressions)
    if definition.query:
        return defined_query(scope.module(variables), definition)
    if not isinstance(result, Relation):
        raise Refused(f"the multi-statement function {name} with arguments that vary by row")
    return result


def _values(scope: Scope, node: Node) -> Relation:
    return values_relation([list(map(scope.value, row.expressions)) for row in node.expressions])


def values_relation(rows: Sequence[Sequence[Value]]) -> Relation:
    if len({len(row) for row in rows}) > 1 or not rows[0]:
        raise SqlError(10709, "Each row in a table value constructor must have as many columns.")
    columns = [unified(column) for column in zip(*rows, strict=True)]
    listed = ", ".join(f"({', '.join(map(str, row))})" for row in zip(*columns, strict=True))
    names = ", ".join(f"c{index}" for index in range(len(columns)))
    return relation_of(f"FROM (VALUES {listed}) v({names})", [Field("", c[0]) for c in columns])


def _common_table(scope: Scope, table: CommonTable, max_recursion: int) -> Relation:
    def named(relation: Relation) -> Relation:
        return renamed(relation, table.columns, table.name) if table.columns else relation

    def recurses(node: Node) -> bool:
        tables = node.find_all(exp.Table)
        return any(fold(t.name) == fold(table.name) and not t.db for t in tables)

    anchor, steps = table.query, list[Node]()
    while recurses(anchor):
        if not isinstance(anchor, exp.Union) or anchor.args.get("distinct"):
            raise SqlError(
                252, f"Recursive common table expression '{table.name}' needs UNION ALL."
            )
        anchor, steps = anchor.this, [anchor.expression, *steps]
    start = named(scope.query(anchor))
    if not steps:
        return start
    alias, fields = scope.alias(), [Field(field.name, field.value) for field in start.fields]
    itself = replace(relation_of("", fields, row="row"), sql=alias)
    inner = replace(scope, common_tables={**scope.common_tables, fold(table.name): lambda: itself})
    members = " UNION ALL ".join(_step(inner.query(step), start, max_recursion) for step in steps)
    columns = ", ".join(field.value.sql for field in itself.fields)
    return relation_of(
        f"WITH RECURSIVE {alias}({columns}, row) AS (SELECT *, 0 FROM ({start.visible()}) "
        f"UNION ALL ({members})) FROM {alias}",
        fields,
    )


def _step(step: Relation, start: Relation, most: int) -> str:
    if step.row is None or step.base or len(step.fields) != len(start.fields):
        raise Refused("this form of recursive common table expression")
    pairs = list(zip(step.fields, start.fields, strict=True))
    for mine, first in pairs:
        if mine.value.type != first.value.type and mine.value.type.family != "null":
            raise SqlError(
                240,
                "Types don't match between the anchor and the recursive part in column "
                f'"{first.name}" of a recursive query.',
            )
    error = fail(530, f"The maximum recursion {most} has been exhausted before completion.")
    depth = f"CASE WHEN row >= {most} THEN {error} ELSE row + 1 END" if most else "row"
    listed = ", ".join(convert(mine.value, first.value.type).sql for mine, first in pairs)
    return f"SELECT {listed}, {depth} FROM {step.sql}"
