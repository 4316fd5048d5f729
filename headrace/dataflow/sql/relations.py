"""DuckDB's SQL for each of the plan's nodes."""

from collections.abc import Callable, Iterable, Sequence
from typing import cast

from ..expressions.tree import Aggregate, CacheRead, Expr
from ..plan import nodes
from ..plan.needs import ORDER_MATTERS
from .checks import Counter
from .documents import document_sql
from .expressions import to_sql


def listed(items: Iterable[str]) -> str:
    """A select list, which can't be empty."""
    return ", ".join(items) or "1 AS nothing"


class Writer:
    """Field names are generated, so they need no quotes and no table before them."""

    def __init__(self, table: Callable[[nodes.Stored], str], counter: Counter) -> None:
        self._table, self._counter = table, counter

    def value(self, value: Expr, over: str | None = None, order: str | None = None) -> str:
        if isinstance(value, nodes.Document):
            return document_sql(value, self.value(value.value))
        return to_sql(
            value, over=over, order=order or None, cache=self._fetch, counter=self._counter
        )

    def order(self, order: nodes.Order) -> str:
        return ", ".join(
            f"{self.value(key.value)} {'DESC' if key.descending else 'ASC'} "
            f"NULLS {'FIRST' if key.nulls_first else 'LAST'}"
            for key in order
        )

    def order_by(self, order: nodes.Order) -> str:
        return f" ORDER BY {self.order(order)}" if order else ""

    def select(self, node: nodes.Node, wanted: Sequence[str], inputs: Sequence[str]) -> str:
        """The wanted fields of a node, given the names of the relations that it reads."""
        match node:
            case nodes.Project():
                made = {n: self.value(node.values[n]) for n in wanted if n in node.values}
                return _select(wanted, made, inputs[0])
            case nodes.Filter():
                return f"{_select(wanted, {}, inputs[0])} WHERE {self.value(node.condition)}"
            case nodes.Join():
                return self._join(node, wanted, *inputs)
            case nodes.Group():
                return self._group(node, wanted, inputs[0])
            case nodes.Window():
                made = {n: self._windowed(*node.values[n]) for n in wanted if n in node.values}
                return _select(wanted, made, inputs[0])
            case nodes.Union():
                return " UNION ALL ".join(
                    _select(wanted, {n: self.value(node.values[n][place]) for n in wanted}, name)
                    for place, name in enumerate(inputs)
                )
        return self._unnest(cast(nodes.Unnest, node), wanted, inputs[0])

    def _join(self, node: nodes.Join, wanted: Sequence[str], left: str, right: str) -> str:
        condition = to_sql(node.condition, cache=self._fetch, counter=self._counter, is_join=True)
        if node.kind == "mark":
            return _select(wanted, {node.mark: f"EXISTS (FROM {right} WHERE {condition})"}, left)
        return _select(wanted, {}, f"{left} {node.kind.upper()} JOIN {right} ON {condition}")

    def _group(self, node: nodes.Group, wanted: Sequence[str], rows: str) -> str:
        made = {
            name: self.value(
                function,
                order=self.order(node.order) if function.function in ORDER_MATTERS else None,
            )
            for name in wanted
            if (function := node.values.get(name))
        }
        return f"{_select(wanted, made, rows)} GROUP BY {', '.join(node.keys) or '()'}"

    def _windowed(self, function: Aggregate, over: nodes.Over) -> str:
        partition = ", ".join(map(self.value, over.partition))
        text = (partition and f"PARTITION BY {partition}") + self.order_by(over.order)
        if frame := over.frame:
            in_time = frame.unit == "range" and over.order[0].value.type.is_datetime
            start = _bound(frame.start, "PRECEDING", in_time)
            end = _bound(frame.end, "FOLLOWING", in_time)
            text += f" {frame.unit.upper()} BETWEEN {start} AND {end}"
        return self.value(function, f"({text})", self.order(over.within))

    def _unnest(self, node: nodes.Unnest, wanted: Sequence[str], rows: str) -> str:
        array = self.value(node.array)
        if node.keep_empty:
            array = f"CASE WHEN len({array}) > 0 THEN {array} ELSE [NULL] END"
        made = {node.item: f"unnest({array})", node.index: f"generate_subscripts({array}, 1)"}
        return _select(list(dict.fromkeys([*wanted, node.item])), made, rows)

    def _fetch(self, read: CacheRead, keys: list[str]) -> str:
        fetch = cast(nodes.Fetch, read)
        table = self._table(fetch.table)
        if not keys:  # Unlike a subquery, a variable keeps the rows' order and works in a lambda.
            return f"getvariable('{table}')"
        tests = " AND ".join(
            f"{field} = {key}" for field, key in zip(fetch.keys, keys, strict=True)
        )
        return f"(SELECT {fetch.value} FROM {table} WHERE {tests})"


def _select(wanted: Sequence[str], made: dict[str, str], rows: str) -> str:
    return f"SELECT {listed(f'{made[n]} AS {n}' if n in made else n for n in wanted)} FROM {rows}"


def _bound(offset: int | None, unbounded: str, in_time: bool) -> str:
    if offset is None:
        return f"UNBOUNDED {unbounded}"
    size = f"to_milliseconds({abs(offset)})" if in_time else abs(offset)
    return f"{size} {'PRECEDING' if offset < 0 else 'FOLLOWING'}" if offset else "CURRENT ROW"
