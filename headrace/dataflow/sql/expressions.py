"""DuckDB SQL for a typed expression."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from headrace.duckdb_text import quote

from ..expressions.tree import (
    Aggregate,
    Apply,
    CacheRead,
    Constant,
    Conversion,
    Expr,
    Lambda,
    Reference,
    Variable,
)
from ..syntax import FlowError
from .checks import Checks, Counter
from .conversions import conversion_sql
from .fragments import Value, cast, fill, identifier, listed, literal, operand, sql_type
from .functions import WRITERS
from .functions.aggregates import Rows, aggregate
from .functions.arithmetic import checked, may_overflow

__all__ = ["identifier", "literal", "quote", "sql_type", "to_sql"]

_MOST_LEVELS = 10
_LEVELS = dict.fromkeys(("mapIndex", "mapIf", "mapAssociation", "reassociate", "reduce"), 2)
_LEVELS["sort"] = 4

CacheWriter = Callable[[CacheRead, list[str]], str]


def to_sql(
    expression: Expr,
    *,
    over: str | None = None,
    order: str | None = None,
    cache: CacheWriter | None = None,
    counter: Counter | None = None,
) -> str:
    """SQL of exactly the expression's type.

    Each aggregate gets `over` after OVER. `order` is the ORDER BY list of those that
    depend on the order of rows. `cache` writes reads of cached sinks, given their keys.
    `counter` counts the values that become null.
    """
    if isinstance(expression, Constant):
        return literal(expression.value, expression.type)
    if _lambda_levels(expression) > _MOST_LEVELS:
        raise FlowError(
            "Array functions and user-defined functions are nested too deeply in each other's "
            "bodies. Split the expression over several steps."
        )
    return _Writing(over, order, cache, counter).value(expression).sql


def _lambda_levels(node: Expr) -> int:
    """How deep lambdas nest in its SQL. DuckDB's planning time doubles with each."""
    deepest = 0
    for child in node.children:
        own = _LEVELS.get(node.function, 1) if isinstance(node, Apply) else 0
        deepest = max(deepest, _lambda_levels(child) + own * isinstance(child, Lambda))
    return deepest


@dataclass(frozen=True)
class _Writing:
    over: str | None
    order: str | None
    cache: CacheWriter | None
    counter: Counter | None

    def value(self, node: Expr) -> Value:
        return Value(self._sql(node, list(map(self.value, node.children))), node.type, node)

    def _sql(self, node: Expr, children: list[Value]) -> str:
        match node:
            case Constant():
                return operand(node.value, node.type)
            case Reference():
                return ".".join(map(identifier, filter(None, (node.relation, node.name))))
            case Variable():
                return identifier(f"#{node.name}")
            case Lambda():
                variables = listed(identifier(f"#{name}") for name in node.variables)
                return f"lambda {variables}: {children[0]}"
            case CacheRead():
                assert self.cache, "The plan reads a cached sink, but gave no way to."
                return f"({self.cache(node, [key.sql for key in children])})"
            case Conversion():
                row = children.pop().sql if node.place.row else "NULL"
                return conversion_sql(node, children, Checks(node.place, row, self.counter))
            case Aggregate():
                condition = children.pop().sql if node.condition else None
                rows = Rows(self.over, self.order, condition, Checks(node.place))
                return cast(aggregate(node.function, rows, node.type, children), node.type)
        assert isinstance(node, Apply)
        if may_overflow(node.function, node.type):
            write = partial(_applied, node)
            return checked(node.function, node.type, children, write, Checks(node.place))
        return _applied(node, *children)


def _applied(node: Apply, *arguments: Value) -> str:
    writer = WRITERS.get(f"{node.function}/{len(arguments)}") or WRITERS[node.function]
    if not isinstance(writer, str):
        return writer(node.type, *arguments)
    sql = fill(writer, *arguments)
    return cast(sql, node.type) if node.type.is_number or node.type.is_datetime else sql
