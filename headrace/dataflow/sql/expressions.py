"""DuckDB SQL for a typed expression."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
    walk,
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
_SETTLED_BY = {"and": "FALSE", "or": "TRUE"}

CacheWriter = Callable[[CacheRead, list[str]], str]


def to_sql(
    expression: Expr,
    *,
    over: str | None = None,
    order: str | None = None,
    cache: CacheWriter | None = None,
    counter: Counter | None = None,
    is_join: bool = False,
) -> str:
    """SQL of exactly the expression's type.

    Each aggregate gets `over` after OVER. `order` is the ORDER BY list of those that
    depend on the order of rows. `cache` writes reads of cached sinks, given their keys.
    `counter` counts the values that become null. `is_join` keeps equalities plain, as keys.
    """
    if isinstance(expression, Constant):
        return literal(expression.value, expression.type)
    if _lambda_levels(expression) > _MOST_LEVELS:
        raise FlowError(
            "Array functions and user-defined functions are nested too deeply in each other's "
            "bodies. Split the expression over several steps."
        )
    return _Writing(over, order, cache, counter, is_join).value(expression).sql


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
    is_join: bool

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
        if node.function in _SETTLED_BY:
            children = list(self._in_turn(node, children))
        return _applied(node, *children)

    def _in_turn(self, node: Apply, operands: list[Value]) -> Iterator[Value]:
        """The operands of `&&` or `||`, which convert no row that an earlier one has settled.

        DuckDB works out all of them, so `kind == 'n' && toInteger(v) > 5` could fail on any row.
        """
        earlier: list[Value] = []
        for child, value in zip(node.arguments, operands, strict=True):
            calls = [each for each in walk(child) if isinstance(each, Apply)]
            if not any(isinstance(each, Conversion) for each in calls):
                if not any(each.function in ("random", "uuid") for each in calls):
                    earlier.append(value)
            elif earlier and not (self.is_join and calls[0].function == "equals"):
                is_open = f"{_applied(node, *earlier)} IS NOT {_SETTLED_BY[node.function]}"
                value = replace(value, sql=f"(CASE WHEN {is_open} THEN {value} END)")
            yield value


def _applied(node: Apply, *arguments: Value) -> str:
    writer = WRITERS.get(f"{node.function}/{len(arguments)}") or WRITERS[node.function]
    if not isinstance(writer, str):
        return writer(node.type, *arguments)
    sql = fill(writer, *arguments)
    return cast(sql, node.type) if node.type.is_number or node.type.is_datetime else sql
