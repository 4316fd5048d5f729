"""Evaluates expressions that read no rows, by the same SQL that rows go through."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any

from ..expressions.scope import Unworkable
from ..expressions.tree import Expr, is_constant
from .checks import bad_value
from .expressions import to_sql
from .fragments import listed

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_AT_ONCE = 250
_draws = count()
_lock = threading.Lock()


def evaluate(expressions: Sequence[Expr]) -> list[Any]:
    # Equal statements share one answer, but for those that draw a new value each time.
    statements = [
        to_sql(each) if is_constant(each) else f"{to_sql(each)} /* {next(_draws)} */"
        for each in expressions
    ]
    distinct = list(dict.fromkeys(statements))
    answers: list[Any] = []
    for start in range(0, len(distinct), _AT_ONCE):
        answers += _select(listed(distinct[start : start + _AT_ONCE]))
    by_statement = dict(zip(distinct, answers, strict=True))
    return [by_statement[sql] for sql in statements]


@lru_cache(maxsize=16)  # A column pattern has the same format tried out for each column.
def _select(columns: str) -> tuple[Any, ...]:
    import duckdb

    try:
        with _lock:
            return _connection().execute(f"SELECT {columns}").fetchall()[0]
    except duckdb.Error as error:
        if known := bad_value(str(error)):
            raise known from None
        reason = str(error).partition("\n")[0].split(" Error: ", 1)[-1].rstrip(".!")
        raise Unworkable(reason[:300]) from None


@cache
def _connection() -> DuckDBPyConnection:
    import duckdb

    connection = duckdb.connect(config={"threads": 1, "memory_limit": "512MB"})
    return connection.execute(
        "SET temp_directory = ''; SET autoinstall_known_extensions = false; "
        "SET enable_external_access = false"
    )
