"""The types of drifted text columns. A type is chosen only if every value fits it."""

import pyarrow as pa
import pyarrow.compute as pc

from headrace.rows.misfits import tidy, try_cast

from .. import types
from ..sql.arrow import to_arrow
from .casting import Column, by_sql, may_lose_digits, quickly
from .engine import Engine
from .options import SourceOptions

_DAY = r"\d{4}-\d\d?-\d\d?"
_WHOLE = r"-?(0|[1-9]\d*)"
"""A zero or a plus before it marks a code, such as 007 or a telephone number, which stays text."""
_FRACTION = rf"{_WHOLE}(\.\d+)?|-?\.\d+"
_INTEGRAL = ("short", "integer", "long")


class Inference:
    def __init__(self, engine: Engine, options: SourceOptions) -> None:
        self._engine = engine
        self._candidates = _candidates(options)
        self._left: dict[str, list[tuple[Column, str]]] = {}

    def see(self, name: str, text: pa.Array) -> None:
        left = self._left.get(name.casefold(), self._candidates)
        if left and len(values := tidy(text).drop_null().unique()):
            self._left[name.casefold()] = [each for each in left if self._fits(values, *each)]

    def typed(self, column: Column) -> Column:
        if not (left := self._left.get(column.name.casefold())):
            return column
        return Column(column.name, left[0][0].type, left[0][0].formats)

    def _fits(self, values: pa.Array, candidate: Column, spelling: str) -> bool:
        if pc.match_substring_regex(values, f"^(?:{spelling})$").false_count:
            return False
        if candidate.type.is_floating:
            floats = try_cast(values, to_arrow(candidate.type))
            if floats is None or _has_too_many_digits(values):
                return False
            if not may_lose_digits(floats):
                return True
        elif quickly(values, candidate) is not None:
            return True
        return not by_sql(self._engine, values, candidate).null_count


def _has_too_many_digits(numbers: pa.Array) -> bool:
    """More than the 17 that a double is ever written with."""
    long = numbers.filter(pc.greater(pc.binary_length(pc.ascii_ltrim(numbers, "-0.")), 17))
    return bool(pc.match_substring_regex(long, r"[1-9](\.?\d){17}").true_count)


def _candidates(options: SourceOptions) -> list[tuple[Column, str]]:
    """Narrowest first, each with the spellings that suggest it."""
    integral = _INTEGRAL[_INTEGRAL.index(options.preferred_integral_type) :]
    fractions = [(types.DOUBLE, rf"({_FRACTION})([eE][+-]?\d\d?)?")]
    if options.preferred_fractional_type == "decimal":
        fractions.insert(0, (types.decimal(38, 18), _FRACTION.replace(r"\d+", r"\d{1,18}0*")))
    elif options.preferred_fractional_type == "float":  # No more digits than it keeps.
        fractions.insert(0, (types.FLOAT, r"-?(0|0?\.\d{1,6}|[1-9][\d.]{0,6})"))
    plain = [
        (types.BOOLEAN, "(?i:true|false)"),
        *((types.PRIMITIVES[name], _WHOLE) for name in integral),
        *fractions,
        (types.DATE, _DAY),
        (types.TIMESTAMP, rf"{_DAY}([ T]\d\d?:\d\d:\d\d(\.\d{{1,3}})?)?"),
    ]
    by_format = ((types.TIMESTAMP, options.timestamp_formats), (types.DATE, options.date_formats))
    stated = [(Column("", type, tuple(formats)), ".*") for type, formats in by_format if formats]
    return stated + [(Column("", type), spelling) for type, spelling in plain]
