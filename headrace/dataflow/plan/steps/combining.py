"""Join, lookup, exists and union."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from ... import types
from ...expressions import convert
from ...expressions.scope import Column
from ...expressions.tree import Apply, Expr
from ...syntax import FlowError
from .. import nodes
from ..fields import NOTHING, TRUE, fields_in, fresh, integer
from ..marks import Marks
from ..nodes import JoinKind, SortKey
from ..step import Step
from ..stream import Arrival, Stream

_JOINS: dict[str, JoinKind] = {
    "inner": "inner",
    "cross": "inner",
    "left": "left",
    "left_outer": "left",
    "right": "right",
    "right_outer": "right",
    "outer": "full",
    "full": "full",
    "full_outer": "full",
}


def sides(step: Step) -> tuple[Stream, Stream]:
    """The two inputs, sharing no field, each column knowing its side."""
    left, right = (
        rows.showing(replace(column, stream=name) for column in rows.columns)
        for rows, name in zip(step.inputs, step.statement.inputs, strict=True)
    )
    return left, right.apart_from(left)


def join(step: Step) -> Stream:
    kind = _JOINS[step.option("joinType", str, "inner", _JOINS)]
    step.option("matchType", str, "exact", ["exact"])
    step.option("ignoreSpaces", bool, False, [False])
    left, right = sides(step)
    rows = _joined(left, right, kind, step.condition(step.scope(left, right)))
    return rows if left.arrival is Arrival.TO_SORT else replace(rows, arrival=Arrival.LOOSE)


def _joined(left: Stream, right: Stream, kind: JoinKind, condition: Expr) -> Stream:
    return Stream(
        nodes.Join(left.node, right.node, kind, condition, frozenset(right.fields)),
        (*left.columns, *right.columns),
        (*left.order, *right.order),
        left.shuffled().arrival,
        left.marks.beside(right.marks),
        left.is_open or right.is_open,
    )


def lookup(step: Step) -> Stream:
    left, right = sides(step)
    pickup = step.option("pickup", str, "", ["any", "first", "last"])
    takes_all = step.flag("multiple", default=not pickup)
    right, keys = right.keyed(step.sort_keys(step.scope(right)))
    if pickup in ("first", "last") and not (keys or takes_all or step.context.is_checking):
        raise FlowError(f"To pick the {pickup} match, a lookup needs asc(…) or desc(…).")
    condition = step.condition(step.scope(left, right))
    if not takes_all:
        right = right.sorted_by(keys)
        if pickup == "last":
            right = replace(right, order=tuple(key.reversed() for key in right.order))
    right, (found,) = right.computing([TRUE])
    right = replace(right, marks=Marks(matched=found))
    left = replace(left, marks=replace(left.marks, matched=None))
    if takes_all:
        return _joined(left, right, "left", condition)
    if (equated := _equated(condition, set(right.fields))) is not None:
        rows = _joined(left, right.first_of_each(equated, right.order), "left", condition)
    else:
        rows = _joined(left, right, "left", condition)
        rows = rows.first_of_each((key.value for key in left.order), right.order)
    return replace(rows, order=left.order)


def _equated(condition: Expr, right_fields: set[str]) -> list[Expr] | None:
    """The right side's values, if all that the condition does is to equate them with the left's."""
    found = []
    for part in _conjuncts(condition):
        if not (isinstance(part, Apply) and part.function in ("equals", "same")):
            return None
        for value in part.arguments:
            fields = set(fields_in([value]))
            if fields & right_fields:
                if not fields <= right_fields:
                    return None
                found.append(value)
    return found


def _conjuncts(condition: Expr) -> Iterator[Expr]:
    if isinstance(condition, Apply) and condition.function == "and":
        for part in condition.arguments:
            yield from _conjuncts(part)
    else:
        yield condition


def exists(step: Step) -> Stream:
    left, right = sides(step)
    kind: JoinKind = "anti" if step.flag("negate") else "semi"
    condition = step.condition(step.scope(left, right))
    return replace(step.rows.shuffled(), node=_joined(left, right, kind, condition).node)


def union(step: Step) -> Stream:
    inputs = step.inputs
    aligned = _aligned(inputs, by_name=step.flag("byName", default=True))
    values: dict[str, tuple[Expr, ...]] = {}

    def united(parts: Sequence[Expr], name: str = "") -> Expr:
        type = reduce(lambda a, b: _common(name, a, b), (part.type for part in parts))
        if type == types.NULL:
            return NOTHING
        widened = (step.placed(convert(part, type, exact=True), name) for part in parts)
        values[(field := fresh(type)).name] = tuple(widened)
        return field

    def only(place: int, value: Expr) -> Expr:
        return united([value if other == place else NOTHING for other in range(len(inputs))])

    columns = []
    for group in aligned:
        present = [column for column in group if column]
        value = united([column.value if column else NOTHING for column in group], present[0].name)
        qualifiers = frozenset[str]().union(*({c.stream, c.origin, *c.qualifiers} for c in present))
        drifted = all(column.drifted for column in present)
        columns.append(replace(present[0], value=value, qualifiers=qualifiers, drifted=drifted))
    order = [SortKey(united([integer(place) for place in range(len(inputs))]))]
    for place, rows in enumerate(inputs):
        order += (replace(key, value=only(place, key.value)) for key in rows.order)
    said = [rows.marks.by_id for rows in inputs]
    names = dict.fromkeys(name for by_id in said for name in by_id)
    failures = [(name, united([by_id.get(name, NOTHING) for by_id in said])) for name in names]
    tag, matched = (
        united([mark or NOTHING for mark in marks]) if any(marks) else None
        for marks in zip(*((rows.marks.tag, rows.marks.matched) for rows in inputs), strict=True)
    )
    arrivals = {rows.arrival for rows in inputs}
    return Stream(
        nodes.Union(tuple(rows.node for rows in inputs), values),
        tuple(columns),
        tuple(order),
        next(a for a in (Arrival.TO_SORT, Arrival.LOOSE, Arrival.IN_ORDER) if a in arrivals),
        Marks(tag, matched, tuple(failures)),
        any(rows.is_open for rows in inputs),
    )


def _aligned(inputs: Sequence[Stream], *, by_name: bool) -> list[list[Column | None]]:
    """For each column of a union, the column that each input gives it."""
    groups: dict[tuple[str, int], list[Column | None]] = {}
    for place, rows in enumerate(inputs):
        seen: Counter[str] = Counter()
        for column in rows.columns:
            name = column.name.casefold() if by_name else ""
            seen[name] += 1
            groups.setdefault((name, seen[name]), [None] * len(inputs))[place] = column
    return list(groups.values())


def _common(name: str, left: types.Type, right: types.Type) -> types.Type:
    if found := types.common_type(left, right):
        return found
    raise FlowError(
        f"The column '{name}' is {left} in one stream and {right} in another. Cast one of them."
    )
