"""Sources and sinks. What their options mean is up to whoever reads and writes."""

from collections import Counter
from dataclasses import replace

from ... import types
from ...expressions import convert
from ...expressions.scope import Column
from ...expressions.tree import Expr
from ...syntax import FlowError, FlowUnsupported, located
from ...syntax import tree as syntax
from ..caches import CachedSink
from ..context import UNKNOWN, Endpoint, Partitioning, Sink
from ..environment import Visible
from ..fields import fresh
from ..mapping import duplicate_rules, mapped
from ..nodes import Scan, SortKey
from ..patterns import is_pattern
from ..step import Step
from ..stream import Stream


def source(step: Step) -> Stream:
    duplicate_rules(step)
    endpoint = _endpoint(step, "output")
    step.finish()
    step.context.plan.sources.append(endpoint)
    declared = [(column.name, column.type) for column in endpoint.columns]
    is_open = not declared
    if isinstance(path_column := endpoint.options.get("rowUrlColumn"), str) and path_column:
        declared.append((path_column, types.STRING))
    found = step.context.open_source(endpoint) if step.context.open_source else declared
    known = {name.casefold() for name, _ in declared}
    fields, number = [fresh(type) for _, type in found], fresh(types.LONG)
    step.context.row_numbers[number] = endpoint.name
    scan = Scan(endpoint.name, tuple(field.name for field in (*fields, number)))
    rows, values = Stream(scan, (), (SortKey(number),)).computing(fields)
    columns = (
        step.column(name, value, drifted=name.casefold() not in known)
        for (name, _), value in zip(found, values, strict=True)
    )
    is_open = is_open or path_column is UNKNOWN or "partitionRootPath" in endpoint.options
    return replace(rows.showing(columns), is_open=is_open and step.context.is_checking)


def sink(step: Step) -> Stream:
    listed, skips = step.clause("mapColumn"), duplicate_rules(step)
    endpoint = _endpoint(step, "input")
    rows = step.rows
    if not listed and endpoint.options.get("allowSchemaDrift") is False:
        rows = _without_drift(rows, endpoint)
    rows = mapped(step, rows, listed, skips)
    is_certain = not (step.context.is_checking and (rows.is_open or any(map(is_pattern, listed))))
    is_certain &= bool(step.rows.columns)  # A source with no files may have no columns either.
    if is_certain:
        _check_names(rows)
    if endpoint.options.get("store") == "cache":
        rows, unmapped = _typed(rows).stored(), []
        step.environment.caches[step.name] = _cache(rows, endpoint) if is_certain else None
    else:
        unmapped = _placing_columns(endpoint, step.rows, rows)
        rows = _typed(rows.showing([*rows.columns, *unmapped]))
    step.context.plan.sinks.append(Sink(endpoint, rows, tuple(column.name for column in unmapped)))
    return rows


def _cache(rows: Stream, endpoint: Endpoint) -> CachedSink | None:
    if (keys := endpoint.options.get("keys") or []) is UNKNOWN:
        return None
    if not isinstance(keys, list):
        raise endpoint.error("'keys' takes an array of column names.", "keys")
    columns = Visible(rows.columns)
    with located(endpoint.places.get("keys")):
        return CachedSink(rows, [columns.resolve(str(key)) for key in keys])


def _endpoint(step: Step, schema_clause: str) -> Endpoint:
    columns = step.declarations(schema_clause)
    partitioning = [_partitioning(step, clause) for clause in step.clauses("partitionBy")]
    options = step.take(syntax.Option)
    return Endpoint(
        step.environment.prefix + step.name,
        {option.key: step.constant(option.value) for option in options},
        columns,
        partitioning[-1] if partitioning else None,
        step.statement.at,
        {option.key: option.at for option in options},
    )


def _partitioning(step: Step, clause: syntax.Call) -> Partitioning:
    if len(clause.arguments) < 2:
        raise FlowError("Write partitionBy(kind, count, columns…).", clause.at)
    kind, count = map(step.constant, clause.arguments[:2])
    names = [_partition_column(step, node) for node in clause.arguments[2:]]
    if kind == "key" and None in names and step.statement.transform == "sink":
        text = "Partitioning a sink by a computed key isn't supported. Derive the column first."
        raise FlowUnsupported(text, clause.at)
    known = tuple(name for name in names if isinstance(name, str))
    return Partitioning(str(kind), count if isinstance(count, int) else 0, known)


def _partition_column(step: Step, node: syntax.Node) -> object:
    if isinstance(node, syntax.Call) and node.name == "byName" and node.arguments:
        return step.constant(node.arguments[0])
    return node.name if isinstance(node, syntax.Name) else None


def _without_drift(rows: Stream, endpoint: Endpoint) -> Stream:
    """The columns of the sink's own schema where it has one, and else those that didn't drift."""
    if names := {column.name.casefold() for column in endpoint.columns}:
        return rows.showing(c for c in rows.columns if c.name.casefold() in names)
    return rows.showing(column for column in rows.columns if not column.drifted)


def _placing_columns(endpoint: Endpoint, incoming: Stream, kept: Stream) -> list[Column]:
    """Those that say which file a row goes to, and that the mapping leaves out."""
    if endpoint.options.get("format") in ("table", "query", "delta"):
        return []
    names = [endpoint.options.get(option) for option in ("rowUrlColumn", "rowFolderUrlColumn")]
    names += endpoint.partitioning.columns if endpoint.partitioning else ()
    missing = {name.casefold() for name in names if isinstance(name, str)}
    missing -= {column.name.casefold() for column in kept.columns}
    columns = Visible(incoming.columns)
    return [column for name in sorted(missing) for column in columns.named(name)[:1]]


def _typed(rows: Stream) -> Stream:
    """A column that is only ever null is written as text."""
    values: list[Expr] = [convert(c.value, _concrete(c.type)) for c in rows.columns]
    rows, fields = rows.computing(values)
    return rows.showing(replace(c, value=f) for c, f in zip(rows.columns, fields, strict=True))


def _concrete(type: types.Type) -> types.Type:
    if type == types.NULL:
        return types.STRING
    return replace(type, parts=tuple(map(_concrete, type.parts))) if type.parts else type


def _check_names(rows: Stream) -> None:
    if not rows.columns:
        raise FlowError("No column reaches this sink. Check its mapping and allowSchemaDrift.")
    counts = Counter(column.name.casefold() for column in rows.columns)
    for column in rows.columns:
        if counts[column.name.casefold()] > 1:
            raise FlowError(
                f"More than one column named '{column.name}' reaches this sink. "
                "Map one of them, or set skipDuplicateMapInputs."
            )
