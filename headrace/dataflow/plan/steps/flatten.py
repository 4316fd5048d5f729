"""Flatten and unpivot, which make several rows of one."""

from collections.abc import Iterator
from dataclasses import replace

from ... import types
from ...expressions import call, convert, member, structure
from ...expressions.scope import Column, Scope
from ...expressions.tree import Expr
from ...syntax import FlowError, FlowUnsupported, located
from ...syntax import tree as syntax
from ..fields import is_set, text
from ..mapping import columns_made, duplicate_rules, mapped
from ..patterns import is_matcher, is_pattern, matching, place_of
from ..step import Step
from ..stream import Stream
from .columns import with_field

Path = tuple[int, tuple[str, ...]]
"""A column by its place, and the fields inside it."""


def flatten(step: Step) -> Stream:
    """Puts each array's item in the array's place, so that the mapping's paths lead to it."""
    rows, scope = step.rows, step.scope()
    clauses = step.clauses("unroll", "unrollMultiple")
    if not clauses or not all(clause.arguments for clause in clauses):
        raise FlowError("A flatten needs unroll(array).")
    unrolled: set[Path] = set()
    for clause in clauses:
        with located(clause.at):
            has_root = clause.name == "unroll" and len(clause.arguments) == 2
            arrays = clause.arguments[:1] if has_root else clause.arguments
            roots = list(_paths(step, clause.arguments[1], scope)) if has_root else []
            for path in (path for node in arrays for path in _paths(step, node, scope)):
                rows = _unrolled(rows, path, roots[0] if roots else None, unrolled)
    return mapped(step, rows, step.clause("mapColumn"), duplicate_rules(step))


def _paths(step: Step, node: syntax.Node, scope: Scope) -> Iterator[Path]:
    named: list[tuple[Column, list[str]]]
    if isinstance(node, syntax.Call) and (is_pattern(node) or is_matcher(node)):
        found = matching(node.arguments if is_pattern(node) else [node], scope)
        named = [(pattern.column, []) for pattern in found if pattern.column.type.name == "array"]
    else:
        type = step.bind(node, scope).type
        if type.name not in ("array", "null"):
            raise FlowError(f"Only an array can be unrolled, and this is {type}.", node.at)
        named = [place_of(node, scope)] if type != types.NULL else []
    for column, fields in named:
        if column not in step.rows.columns:
            raise FlowUnsupported("Unrolling by a pattern inside a structure isn't supported.")
        yield step.rows.columns.index(column), tuple(map(str.casefold, fields))


def _unrolled(rows: Stream, path: Path, root: Path | None, done: set[Path]) -> Stream:
    place, fields = path
    if root and (root[0] != place or root[1] != fields[: len(root[1])]):
        raise FlowError("The unroll root must be the unrolled array, or an array that holds it.")
    whole = rows.columns[place].value
    for depth in range(len(fields) + 1):
        value = whole
        for name in fields[:depth]:
            value = member(value, name)
        if value.type.name == "array" and (place, fields[:depth]) not in done:
            done.add((place, fields[:depth]))
            rows, item = rows.unnested(value, keep_empty=not root or depth > len(root[1]))
            rows, (whole,) = rows.computing([with_field(whole, fields[:depth], item)])
    columns = list(rows.columns)
    columns[place] = replace(columns[place], value=whole)
    return rows.showing(columns)


def unpivot(step: Step) -> Stream:
    declared = step.declarations("output")
    if len(declared) < 2:
        raise FlowError("An unpivot needs output(key as type, value as type).")
    if len(declared) > 2:
        refusal = "An unpivot into more than one value column isn't supported."
        raise FlowUnsupported(refusal, declared[2].at)
    step.flag("lateral")  # It arranges several value columns.
    kept = columns_made(step, step.clause("ungroupBy"), step.scope())
    sources = {made.source for made in kept}
    turned = [column for column in step.rows.columns if column not in sources]
    if names := step.option("pivotValues", list, []):
        turned = [step.scope().columns.resolve(str(name)) for name in names]
    drops_nulls = step.flag("ignoreNullPivots")
    key, value = declared
    if not turned and not step.context.is_checking:
        raise FlowError("No column is left to unpivot: all are in ungroupBy.")
    pairs = [
        step.placed(_pair(column, value.type), value.name)
        for column in turned or [Column("", text(None))]
    ]
    rows, pair = step.rows.unnested(call("array", *pairs), keep_empty=False)
    if drops_nulls:
        rows = rows.where(is_set(member(pair, "value")))
    made = [
        *((one.name, one.value) for one in kept),
        (key.name, step.placed(convert(member(pair, "key"), key.type, exact=True), key.name)),
        (value.name, member(pair, "value")),
    ]
    return step.adding(replace(rows.showing(()), is_open=False), made)


def _pair(column: Column, type: types.Type) -> Expr:
    return structure(
        [("key", text(column.name)), ("value", convert(column.value, type, exact=True))]
    )
