"""Aggregate and pivot."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ... import types
from ...expressions import call, convert
from ...expressions.scope import Scope
from ...expressions.tree import Aggregate, Apply, Constant, Conversion, Expr, Reference, walk
from ...syntax import FlowError
from ...syntax import tree as syntax
from .. import nodes
from ..context import UNKNOWN
from ..fields import any_of, fields_in, fresh, integer, rewrite
from ..mapping import columns_made
from ..patterns import Made
from ..step import Step
from ..stream import Arrival, Stream
from .columns import locals_of, with_local

MAX_PIVOT_VALUES = 10_000


def aggregate(step: Step) -> Stream:
    keys = columns_made(step, step.clause("groupBy"), step.scope())
    return _grouped(step, step.rows, keys, columns_over(step, step.scope(rows="group")))


def columns_over(step: Step, scope: Scope) -> list[Made]:
    """The columns of a step whose expressions read many rows."""
    for local in locals_of(step):
        scope = with_local(scope, local, step.bind(local.value, scope))
    return columns_made(step, step.expressions(), scope)


def _grouped(step: Step, rows: Stream, keys: Sequence[Made], made: Sequence[Made]) -> Stream:
    before = rows
    rows, key_fields = rows.computing(key.value for key in keys)
    pairs = zip(keys, key_fields, strict=True)
    known = {key.value: field for key, field in pairs if not isinstance(key.value, Constant)}
    functions: dict[str, Aggregate] = {}

    def substitute(part: Expr) -> Expr | None:
        nonlocal rows
        if isinstance(part, Aggregate) and part not in known:
            known[part] = field = fresh(part.type)
            rows, functions[field.name] = rows.computing_arguments(part)
        if isinstance(part, Reference) and part not in known:
            name = next((c.name for c in before.columns if c.value == part), "A row's mark")
            raise FlowError(f"'{name}' is neither in groupBy nor inside an aggregate function.")
        return known.get(part)

    grouped_by = {key.name.casefold() for key in keys}
    # A pattern such as `each(match(true()), $$ = first($$))` also meets the keys.
    made = [one for one in made if one.name.casefold() not in grouped_by or not one.source]
    results = [(one.name, rewrite(one.value, substitute)) for one in made]
    rows, hidden = rows.computing(filter(None, (_hashed(rows.node, key) for key in key_fields)))
    order = {key: nodes.SortKey(key) for key in (*key_fields, *hidden) if key.type != types.NULL}
    if keys and not order:  # Keys that are only ever null still make no group of no rows.
        rows, (constant,) = rows.computing([integer(0)])
        order = {constant: nodes.SortKey(constant)}
    group = nodes.Group(rows.node, tuple(fields_in(order)), functions, rows.order)
    columns = (
        replace(key.source, value=field)
        if key.source and key.source.name == key.name
        else step.column(key.name, field)
        for key, field in zip(keys, key_fields, strict=True)
    )
    arrival = Arrival.TO_SORT if order else Arrival.IN_ORDER
    return step.adding(Stream(group, tuple(columns), tuple(order.values()), arrival), results)


def _hashed(node: nodes.Node, key: Expr) -> Expr | None:
    """What tells rows apart whose key is one hash of different values.

    ADF hashes ('1', '23') and ('12', '3') alike, so its way of removing duplicates would lose one.
    """
    while isinstance(key, Reference) and isinstance(node, nodes.Project | nodes.Filter):
        key = node.values.get(key.name, key) if isinstance(node, nodes.Project) else key
        node = node.input
    if not (isinstance(key, Apply) and key.function in ("md5", "sha1", "sha2")):
        return None
    values = key.arguments[key.function == "sha2" :]
    return Apply(types.LONG, "fingerprint", values) if len(values) > 1 else None


def pivot(step: Step) -> Stream:
    """Aggregates by group and pivot value, then spreads those rows over columns."""
    keys = columns_made(step, step.clause("groupBy"), step.scope())
    by = step.clause("pivotBy")
    if len(by) not in (1, 2):
        raise FlowError("A pivot needs pivotBy(column), or pivotBy(column, [values]).")
    naming, lateral = step.option("columnNaming", str, "$N$V"), step.flag("lateral")
    made = columns_over(step, step.scope(rows="group"))
    label = step.bind(by[0], step.scope())
    listed = _listed(step, by[1:], label.type)
    if listed is not None:
        is_listed = any_of(call("same", label, value) for value, _ in listed)
        made = [replace(one, value=_converting_only(one.value, is_listed)) for one in made]
    numbered = [Made(str(place), one.value) for place, one in enumerate([*keys, *made])]
    cells = _grouped(
        step, step.rows, [*numbered[: len(keys)], Made("", label)], numbered[len(keys) :]
    )
    if listed is None:
        cells = cells.stored()
    values = [column.value for column in cells.columns]
    label, aggregates = values[len(keys)], values[len(keys) + 1 :]
    labels = _found(step, cells, label) if listed is None else listed
    pairs = [(value, place) for value in labels for place in range(len(made))]
    spread = [
        Made(
            _pivot_name(naming, made[place].name, spelled),
            Aggregate(
                aggregates[place].type,
                "max",
                (call("iif", call("same", label, value), aggregates[place]),),
            ),
        )
        for (value, spelled), place in (sorted(pairs, key=lambda p: p[1]) if lateral else pairs)
    ]
    _check_distinct([*keys, *spread])
    keys = [Made(key.name, value) for key, value in zip(keys, values, strict=False)]
    rows = _grouped(step, cells, keys, spread)
    if listed is not None:
        return rows
    drifting = (replace(c, drifted=place >= len(keys)) for place, c in enumerate(rows.columns))
    return replace(rows.showing(drifting), is_open=step.context.is_checking)


def _converting_only(value: Expr, wanted: Expr) -> Expr:
    """Keeps other rows from each aggregate that converts, as their values may not fit."""

    def substitute(part: Expr) -> Expr | None:
        if isinstance(part, Aggregate) and any(isinstance(p, Conversion) for p in walk(part)):
            own = part.condition
            return replace(part, condition=call("iif", wanted, own) if own else wanted)
        return None

    return rewrite(value, substitute)


def _listed(
    step: Step, written: Sequence[syntax.Node], type: types.Type
) -> list[tuple[Expr, str]] | None:
    """The pivot values that the script gives, each with its spelling in a column's name."""
    if not written or (values := step.constant(written[0])) is UNKNOWN or values == []:
        return None
    if not isinstance(values, list):
        raise FlowError("pivotBy takes an array of values.", written[0].at)
    item = step.bind(written[0], step.scope()).type.item
    constants = [Constant(item, value) for value in values]
    spelled = step.context.evaluate([convert(value, types.STRING) for value in constants])
    return [(convert(c, type), _spelling(s)) for c, s in zip(constants, spelled, strict=True)]


def _found(step: Step, cells: Stream, label: Expr) -> list[tuple[Expr, str]]:
    """The pivot values that the data holds, in ascending order."""
    if step.context.backend is None:
        return []
    keys = [Made("value", label), Made("text", convert(label, types.STRING))]
    found = step.context.backend.rows(_grouped(step, cells, keys, []), MAX_PIVOT_VALUES + 1)
    if len(found) > MAX_PIVOT_VALUES:
        raise FlowError(
            f"The pivot key has more than {MAX_PIVOT_VALUES:,} values, and each would be a "
            "column. List the values that you need."
        )
    return [(Constant(label.type, value), _spelling(spelled)) for value, spelled in found]


def _spelling(value: str | None) -> str:
    return "null" if value is None else value


def _pivot_name(naming: str, name: str, value: str) -> str:
    return re.sub(r"\$[NV]", lambda found: name if found[0] == "$N" else value, naming)


def _check_distinct(made: Sequence[Made]) -> None:
    seen: dict[str, Made] = {}
    for one in made:
        if (other := seen.setdefault(one.name.casefold(), one)) is not one:
            raise FlowError(
                f"This pivot makes both '{other.name}' and '{one.name}', which are one name. "
                "Change columnNaming, or make the key's values agree in letter case."
            )
