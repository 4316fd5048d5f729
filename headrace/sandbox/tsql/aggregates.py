"""Aggregate and window functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from headrace.sandbox.database.conversions import convert, in_range
from headrace.sandbox.database.errors import BadSyntax, Refused, SqlError
from headrace.sandbox.database.fragments import Value, cast, fail, let, match_key, sort_key
from headrace.sandbox.database.types import BIGINT, FLOAT, INT, MONEY, SqlType

from .grammar import Node, only, unsupported
from .operators import as_text, divide
from .scope import Scope


@dataclass(frozen=True, slots=True)
class _Call:
    name: str
    arguments: Sequence[Value]
    distinct: str
    order: str
    over: str

    def sql(self, function: str, *arguments: object) -> str:
        listed = ", ".join(map(str, arguments))
        return f"{function}({self.distinct} {listed} {self.order}){self.over}"

    def number(self) -> Value:
        value = self.arguments[0]
        if value.type.family not in ("integer", "exact", "float"):
            raise self.invalid()
        return value

    def invalid(self) -> SqlError:
        kind = self.arguments[0].type.name
        return SqlError(8117, f"Operand data type {kind} is invalid for {self.name} operator.")


def is_aggregate(node: Node) -> bool:
    is_call = isinstance(node, exp.Anonymous) and not isinstance(node.parent, exp.Dot)
    return is_call and node.name.upper() in AGGREGATES


def are_in(node: Node) -> bool:
    """Whether the expression aggregates its own query's rows."""
    return any(
        is_aggregate(part) and not (isinstance(part.parent, exp.Window) and part.arg_key == "this")
        for part in node.walk(prune=lambda part: isinstance(part, exp.Query))
    )


def direction(ordered: Node) -> str:
    if bool(ordered.args.get("desc")) == bool(ordered.args.get("nulls_first")):
        raise BadSyntax("Incorrect syntax near 'NULLS'")
    return " DESC" if ordered.args.get("desc") else ""


def translate(scope: Scope, node: Node) -> Value:
    if isinstance(node, exp.Window):
        only(node, "this", "partition_by", "order", "spec", "over")
        return _apply(scope, node.this, "", f" OVER ({_window(scope, node)})")
    if scope.grouping is None:
        raise SqlError(147, "An aggregate may appear only in a select list or a HAVING clause.")
    rows, order = scope.grouping.rows, ""
    if isinstance(node, exp.WithinGroup):
        node, order = node.this, _order(rows, node.expression)
    return scope.grouping.hoist(_apply(rows, node, order, ""))


def _apply(scope: Scope, node: Node, order: str, over: str) -> Value:
    if not isinstance(node, exp.Anonymous):
        raise unsupported(node)
    name, nodes, distinct = node.name.upper(), node.expressions, ""
    if (entry := AGGREGATES.get(name) or (WINDOWED.get(name) if over else None)) is None:
        raise Refused(f"the function {name}")
    if len(nodes) == 1 and isinstance(nodes[0], exp.Distinct):
        nodes, distinct = nodes[0].expressions, "DISTINCT"
    translation, least, most = entry
    if not least <= len(nodes) <= most:
        raise BadSyntax(f"The function {name} takes {least} to {most} arguments")
    counts_rows = name.startswith("COUNT") and isinstance(nodes[0], exp.Star)
    arguments = [cast(1, INT)] if counts_rows else [scope.value(item) for item in nodes]
    return translation(_Call(name, arguments, distinct, order, over))


def _order(scope: Scope, order: Node | None) -> str:
    keys = [
        sort_key(scope.value(item.this)) + direction(item)
        for item in (order.expressions if order else ())
        # `ORDER BY (SELECT NULL)` asks for no order, and DuckDB would sort everything for it.
        if not isinstance(item.this, exp.Subquery) or item.this.find(exp.Column)
    ]
    return f"ORDER BY {', '.join(keys)}" if keys else ""


def _window(scope: Scope, node: Node) -> str:
    keys = [match_key(scope.value(item)) for item in node.args.get("partition_by") or ()]
    parts = [
        f"PARTITION BY {', '.join(keys)}" if keys else "",
        _order(scope, node.args.get("order")),
    ]
    if frame := node.args.get("spec"):
        only(frame, "kind", "start", "start_side", "end", "end_side")
        start, end = _bound(frame, "start"), _bound(frame, "end")
        parts.append(f"{frame.text('kind')} BETWEEN {start} AND {end}")
    return " ".join(parts)


def _bound(frame: Node, key: str) -> str:
    bound = frame.args.get(key) or "CURRENT ROW"
    if isinstance(bound, Node) and not (bound.is_int and frame.text("kind").upper() == "ROWS"):
        raise unsupported(frame)
    return f"{bound} {frame.text(f'{key}_side')}"


def _count(call: _Call) -> Value:
    counted = match_key(call.arguments[0]) if call.distinct else call.arguments[0]
    return cast(call.sql("count", counted), INT if call.name == "COUNT" else BIGINT)


def _sum(call: _Call) -> Value:
    kind = call.number().type
    to = {"integer": BIGINT if kind == BIGINT else INT, "exact": MONEY}.get(kind.family, FLOAT)
    to = SqlType(kind.name, 38, kind.scale) if kind.is_decimal else to
    return in_range(cast(call.sql("sum", call.number()), to))


def _average(call: _Call) -> Value:
    total, count = _sum(call), cast(f"nullif({call.sql('count', call.number())}, 0)", BIGINT)
    to = total.type
    if to.family != "exact":
        return cast(f"{total} / {count}", to)
    return divide(total, count, SqlType(to.name, 38, max(to.scale, 6)) if to.is_decimal else to)


def _extreme(call: _Call) -> Value:
    (value,) = call.arguments
    if value.type.family == "bit":
        raise call.invalid()
    if (key := sort_key(value)) == value.sql:
        return Value(call.sql(call.name, value), value.type)
    return Value(call.sql(f"arg_{call.name}", value, key), value.type)


def _string_agg(call: _Call) -> Value:
    value, separator = call.arguments
    text = as_text(value)
    if value.type.family != "text" or text.type.is_unicode:
        to = SqlType("nvarchar", text.type.size and 4000)
    else:
        to = SqlType("varchar", text.type.size and 8000)
    joined = call.sql("string_agg", text, f"coalesce({as_text(separator)}, '')")
    if to.size is None:
        return Value(joined, to)
    error = fail(9829, "STRING_AGG aggregation result exceeded the limit of 8000 bytes.")
    return Value(let(lambda j: f"if(length({j}) > {to.size}, {error}, {j})", joined), to)


def _statistic(function: str) -> Callable[[_Call], Value]:
    return lambda call: in_range(Value(call.sql(function, convert(call.number(), FLOAT)), FLOAT))


def _ranking(call: _Call) -> Value:
    to = FLOAT if call.name in ("PERCENT_RANK", "CUME_DIST") else BIGINT
    return cast(call.sql(call.name, *(convert(value, BIGINT) for value in call.arguments)), to)


def _neighbour(call: _Call) -> Value:
    value, *others = call.arguments
    rest = [convert(other, to) for other, to in zip(others, (BIGINT, value.type), strict=False)]
    return Value(call.sql(call.name, value, *rest), value.type)


_Entry = tuple[Callable[[_Call], Value], int, int]
AGGREGATES: dict[str, _Entry] = {
    **dict.fromkeys(("COUNT", "COUNT_BIG"), (_count, 1, 1)),
    **dict.fromkeys(("MIN", "MAX"), (_extreme, 1, 1)),
    "SUM": (_sum, 1, 1),
    "AVG": (_average, 1, 1),
    "STRING_AGG": (_string_agg, 2, 2),
    "STDEV": (_statistic("stddev_samp"), 1, 1),
    "STDEVP": (_statistic("stddev_pop"), 1, 1),
    "VAR": (_statistic("var_samp"), 1, 1),
    "VARP": (_statistic("var_pop"), 1, 1),
}
WINDOWED: dict[str, _Entry] = {
    **dict.fromkeys(("ROW_NUMBER", "RANK", "DENSE_RANK"), (_ranking, 0, 0)),
    **dict.fromkeys(("PERCENT_RANK", "CUME_DIST"), (_ranking, 0, 0)),
    **dict.fromkeys(("FIRST_VALUE", "LAST_VALUE"), (_neighbour, 1, 1)),
    **dict.fromkeys(("LAG", "LEAD"), (_neighbour, 1, 3)),
    "NTILE": (_ranking, 1, 1),
}
