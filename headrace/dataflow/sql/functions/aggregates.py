"""Functions of many rows, in a group or over a window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from headrace.duckdb_text import quote

from ... import types
from ...types import Type
from ..checks import Checks
from ..fragments import Value, fill, let, listed, sql_type
from .arithmetic import checked, divide, too_large
from .collections import distinct


@dataclass(frozen=True)
class Rows:
    """The rows that a function reads."""

    over: str | None
    order: str | None
    condition: str | None
    checks: Checks

    def call(self, function: str, arguments: object, *, ordered: bool = False) -> str:
        order = f" ORDER BY {self.order}" if ordered and self.order else ""
        where = f" FILTER (WHERE {self.condition})" if self.condition else ""
        return f"{function}({arguments}{order}){where}" + (
            f" OVER {self.over}" if self.over else ""
        )


def aggregate(name: str, rows: Rows, result: Type, values: Sequence[Value]) -> str:
    if name in _RENAMED:
        return rows.call(_RENAMED[name], listed(values))
    return _WRITERS[name](rows, result, *values)


def _whole_row(values: Sequence[Value]) -> str:
    """Null if any of the values is."""
    if len(values) == 1:
        return values[0].sql

    def packed(*names: str) -> str:
        present = " AND ".join(f"{name} IS NOT NULL" for name in names)
        return f"CASE WHEN {present} THEN row({listed(names)}) END"

    return let(packed, *values)


def _count(rows: Rows, _: Type, *values: Value) -> str:
    return rows.call("count", _whole_row(values) if values else "*")


def _count_all(rows: Rows, *_: object) -> str:
    return rows.call("count", "*")


def _count_distinct(rows: Rows, _: Type, *values: Value) -> str:
    return rows.call("count", f"DISTINCT {_whole_row(values)}")


def _count_roughly(rows: Rows, result: Type, value: Value, *_: Value) -> str:
    """Exact, because DuckDB's estimate can't be held to an error."""
    return _count_distinct(rows, result, value)


def _count_all_distinct(rows: Rows, _: Type, *values: Value) -> str:
    return rows.call("count", f"DISTINCT row({listed(values)})")


def _sum(rows: Rows, result: Type, value: object) -> str:
    return _in_range(rows, result, rows.call("sum", value))


def _in_range(rows: Rows, result: Type, total: str) -> str:
    error = rows.checks.failure(quote(f"the sum{too_large(result)}"))

    def fitted(name: str) -> str:
        held = f"TRY_CAST({name} AS {sql_type(result)})"
        is_lost = f"isinf({name})" if result.is_floating else f"{held} IS NULL AND {name} <> 0"
        return f"CASE WHEN {is_lost} THEN {error} ELSE {held} END"

    return let(fitted, total)


def _average(rows: Rows, result: Type, value: Value) -> str:
    if result.name != "decimal":
        return _in_range(rows, result, rows.call("avg", value))
    held = types.decimal(min(value.type.precision + 10, types.MAX_PRECISION), value.type.scale)
    total = Value(_sum(rows, held, value), held)
    count = Value(rows.call("count", value), types.decimal(19, 0))
    return checked("divide", result, [total, count], partial(divide, result), rows.checks)


def _edge(function: str) -> Callable[..., str]:
    def write(rows: Rows, _: Type, value: Value, skip_nulls: Value | None = None) -> str:
        if not (skip_nulls and skip_nulls.known):
            return rows.call(function, value, ordered=True)
        if rows.over:
            order = f" ORDER BY {rows.order}" if rows.order else ""
            return rows.call(function, f"{value}{order} IGNORE NULLS")
        present = f"{value} IS NOT NULL AND {rows.condition or 'TRUE'}"
        return replace(rows, condition=present).call(function, value, ordered=True)

    return write


def _collect(rows: Rows, _: Type, value: Value) -> str:
    return f"coalesce({rows.call('list', value, ordered=True)}, [])"


def _skewness(rows: Rows, _: Type, value: Value) -> str:
    """DuckDB's is of a sample, and Spark's of the population."""
    return fill(
        "CASE WHEN @2 > 0 THEN coalesce(@0 * (@1 - 2) / sqrt(@1 * (@1 - 1e0)), 0) END",
        *(rows.call(function, value) for function in ("skewness", "count", "var_pop")),
    )


def _bucket(rows: Rows, _: Type, count: object = 1) -> str:
    return rows.call("ntile", count)


def _top(rows: Rows, _: Type, value: Value, weight: Value, count: Value) -> str:
    return f"coalesce({rows.call('arg_max', listed((value, weight, count)))}, [])"


_RENAMED = {
    **{name: name for name in ("min", "max", "rank", "lag", "lead")},
    "cumeDist": "cume_dist",
    "denseRank": "dense_rank",
    "rowNumber": "row_number",
    "stddevSample": "stddev_samp",
    "stddevPopulation": "stddev_pop",
    "varianceSample": "var_samp",
    "variancePopulation": "var_pop",
    "covarianceSample": "covar_samp",
    "covariancePopulation": "covar_pop",
    "kurtosis": "kurtosis_pop",
}
_WRITERS: dict[str, Callable[..., str]] = {
    "count": _count,
    "countAll": _count_all,
    "countDistinct": _count_distinct,
    "countAllDistinct": _count_all_distinct,
    "approxDistinctCount": _count_roughly,
    "isDistinct": lambda *given: f"{_count(*given)} = {_count_distinct(*given)}",
    "sum": _sum,
    "sumDistinct": lambda rows, result, value: _sum(rows, result, f"DISTINCT {value}"),
    "avg": _average,
    "first": _edge("first"),
    "last": _edge("last"),
    "collect": _collect,
    "collectUnique": lambda *given: distinct(_collect(*given)),
    "skewness": _skewness,
    "topN": _top,
    "nTile": _bucket,
}
