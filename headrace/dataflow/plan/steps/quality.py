"""Assert and cast, which mark the rows that fail them."""

from dataclasses import replace

from ... import types
from ...expressions import call, convert
from ...expressions.conversions import nullable
from ...expressions.tree import Aggregate, Expr, Reference, walk
from ...syntax import FlowError, located
from ...syntax import tree as syntax
from .. import nodes
from ..context import UNKNOWN
from ..fields import FALSE, NOTHING, TRUE, any_of, fresh, holds, integer, is_set, text
from ..marks import Marks
from ..null_tests import ERROR_ROWS
from ..step import Step
from ..stream import Stream
from .combining import sides

_NULL = syntax.Literal(None, types.NULL)


def cast(step: Step) -> Stream:
    scope, declared = step.scope(), step.declarations("output")
    columns, casts, marks_errors = [], [], step.flag("errors")
    for target in declared:
        with located(target.at):
            columns.append(column := scope.columns.resolve(target.name))
            value = convert(column.value, target.type, *target.formats[:2], exact=True)
            if marks_errors and ERROR_ROWS in step.tested_later:
                value = nullable(value, "count")
            casts.append(step.placed(value, column.name))
    rows, fields = step.rows.computing(casts)
    changes = list(zip(columns, fields, strict=True))
    if marks_errors:
        messages = [
            call(
                "iif",
                call("and", is_set(column.value), call("isNull", field)),
                text(f"'{column.name}' doesn't fit the type {field.type}"),
            )
            for column, field in changes
        ]
        rows = _marked(rows, step.name, call("coalesce", *messages, text(None)))
    return step.adding(rows, [(column.name, field) for column, field in changes])


def assert_rows(step: Step) -> Stream:
    expectations = step.clauses(*_EXPECTATIONS)
    if not expectations:
        raise FlowError(f"An assert needs one of {', '.join(_EXPECTATIONS)}.")
    if sum(expectation.name == "expectExists" for expectation in expectations) > 1:
        step.inputs = [step.rows, *(other.stored() for other in step.inputs[1:])]
    rows = step.rows
    for expectation in expectations:
        with located(expectation.at):
            rows = _expecting(step, rows, expectation)
    if not step.flag("abort"):
        return rows
    report = Marks(failures=rows.marks.failures[-len(expectations) :]).report
    name = step.environment.prefix + step.name
    return rows.stored(guard=nodes.Guard(report, rows.order, name, step.statement.at))


def _expecting(step: Step, rows: Stream, expectation: syntax.Call) -> Stream:
    """`expect…(value, ignoreNulls, id, filter, description)`."""
    if not 1 <= len(expectation.arguments) <= 5:
        raise FlowError(f"Write {expectation.name}(value, ignoreNulls, id, filter, description).")
    test, ignore_nulls, name, only, description = (*expectation.arguments, *[_NULL] * 4)[:5]
    scope = step.scope()
    applies = (
        TRUE if step.bind(only, scope) == NOTHING else holds(step.bind(only, scope, condition=True))
    )
    rows, (applies,) = rows.computing([applies])
    rows, passed, is_null = _EXPECTATIONS[expectation.name](step, rows, test, applies)
    excused = is_null if step.constant(ignore_nulls) is True else FALSE
    failed = call("and", applies, call("not", any_of([holds(passed), excused])))
    said = convert(step.bind(description, scope), types.STRING)
    message = call("iif", failed, call("iifNull", said, text(f"{expectation.name} failed")))
    known = step.constant(name)
    return _marked(rows, step.name if known in (None, UNKNOWN) else str(known), message)


def _marked(rows: Stream, name: str, message: Expr) -> Stream:
    rows, (field,) = rows.computing([message])
    return replace(rows, marks=replace(rows.marks, failures=(*rows.marks.failures, (name, field))))


Outcome = tuple[Stream, Expr, Expr]
"""The rows, whether each passes, and whether what it was tested on is null."""


def _true(step: Step, rows: Stream, test: syntax.Node, _: Expr) -> Outcome:
    rows, (value,) = rows.computing([nullable(step.bind(test, step.scope(), condition=True))])
    return rows, value, call("isNull", value)


def _unique(step: Step, rows: Stream, test: syntax.Node, applies: Expr) -> Outcome:
    listed = test.items if isinstance(test, syntax.Array) else (test,)
    scope = step.scope()
    rows, keys = rows.keyed([nodes.SortKey(step.bind(node, scope)) for node in listed])
    values = [key.value for key in keys]
    rows, count = rows.windowed(Aggregate(types.LONG, "count", ()), nodes.Over((*values, applies)))
    is_null = any_of(call("isNull", value) for value in values) if values else TRUE
    return rows, call("equals", count, integer(1)), is_null


def _exists(step: Step, rows: Stream, test: syntax.Node, _: Expr) -> Outcome:
    if len(step.inputs) != 2:
        raise FlowError("expectExists needs two incoming streams.")
    left, right = sides(step)
    condition = step.bind(test, step.scope(left, right), condition=True)
    found = fresh(types.BOOLEAN)
    node = nodes.Join(rows.node, right.node, "mark", condition, frozenset(right.fields), found.name)
    own = set(left.fields)
    nulls = (
        call("isNull", part)
        for part in walk(condition)
        if isinstance(part, Reference) and part.name in own
    )
    return replace(rows.shuffled(), node=node), found, any_of(nulls)


_EXPECTATIONS = {"expectTrue": _true, "expectUnique": _unique, "expectExists": _exists}
