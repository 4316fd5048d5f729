"""Cells' values as text, which is all that ADF reads from Excel."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from headrace.rows.json_rows import digits
from headrace.rows.misfits import longest
from headrace.rows.texts import holds, iso_text, literal, to_text

_DIGITS = 15
"""The significant digits that Excel has."""


def as_text(values: Sequence[Any], kinds: set[type], null_value: str) -> pa.Array:
    """`kinds` are the types among the values."""
    kinds = kinds - {type(None)}
    texts = [
        _SPELLINGS[kind](values if len(kinds) == 1 else [_if(kind, value) for value in values])
        for kind in kinds
    ]
    text = pc.coalesce(*texts) if texts else pa.nulls(len(values), pa.string())
    is_null = pc.equal(text, literal(null_value))
    return pc.if_else(is_null, literal(None), text) if is_null.true_count else text


def is_filled(value: Any) -> bool:
    return value is not None and (type(value) is not str or bool(value.strip()))


def _if(kind: type, value: Any) -> Any:
    return value if type(value) is kind else None


def _each(spell: Callable[[Any], str]) -> Callable[[Sequence[Any]], pa.Array]:
    return lambda values: pa.array([v if v is None else spell(v) for v in values], pa.string())


def _numbers(values: Sequence[float | None]) -> pa.Array:
    text = pa.array(values, pa.float64()).cast(pa.string())
    if longest(text) > _DIGITS:
        text = _each(_as_excel_shows)(values)
    if holds(text, "e"):  # An account number shouldn't read 1.2e+15.
        return _each(lambda number: digits(Decimal(number)))(text.to_pylist())
    return text


def _as_excel_shows(number: float) -> str:
    """Excel saves =4.35*100 as 434.99999999999994, and shows 435. An exact integer stays."""
    exact = number.is_integer() and abs(number) <= 2**53
    return f"{number:.0f}" if exact else f"{number:.{_DIGITS}g}"


def _moments(values: Sequence[datetime | None]) -> pa.Array:
    """A cell has no type for a date alone, so midnight is left off."""
    text = iso_text(pa.array(values, pa.timestamp("us")))
    return pc.replace_substring(pc.replace_substring_regex(text, "T00:00:00$", ""), "T", " ")


_SPELLINGS: dict[type, Callable[[Sequence[Any]], pa.Array]] = {
    str: lambda values: pa.array(values, pa.string()),
    float: _numbers,
    int: _each(str),
    bool: lambda values: to_text(pa.array(values, pa.bool_()), pa.field("", pa.bool_())),
    datetime: _moments,
    date: lambda values: iso_text(pa.array(values, pa.date32())),
    time: lambda values: iso_text(pa.array(values, pa.time64("us"))),
    timedelta: lambda values: iso_text(pa.array(values, pa.duration("us"))),
    CellError: _each(lambda error: error.value),
}
