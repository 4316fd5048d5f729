"""Arithmetic. What has no answer is null, and a result that is too large fails the flow."""

from collections.abc import Callable, Sequence
from math import factorial

from headrace.duckdb_text import quote

from ... import types
from ...types import Type
from ..checks import Checks
from ..fragments import Value, Writer, cast, fill, let, listed, sql_type
from .logic import between_each
from .rounding import from_units, to_units, write_round

_SIGNS = {"add": " + ", "minus": " - ", "multiply": " * ", "divide": " / "}
_HAS_ANSWER = {"divide": "<> 0", "factorial": ">= 0"}
_OVERFLOWS = {
    "integral": ("add", "minus", "multiply", "abs", "negate", "ceil", "floor", "factorial"),
    "floating": (*_SIGNS, "power", "cosh", "sinh", "degrees"),
    "decimal": (*_SIGNS, "round"),
}


def may_overflow(function: str, result: Type) -> bool:
    if result.name == "decimal":  # A narrower result is given room for any value.
        return result.precision == types.MAX_PRECISION and function in _OVERFLOWS["decimal"]
    kind = "integral" if result.is_integral else "floating"
    return result.is_number and function in _OVERFLOWS[kind]


def checked(
    function: str, result: Type, values: Sequence[Value], write: Callable[..., str], checks: Checks
) -> str:
    """What `write` gives, or an error where that overflowed to null or to infinity."""

    def body(*names: str) -> str:
        given = [Value(n, v.type, v.source) for n, v in zip(names, values, strict=True)]
        sign = quote(_SIGNS.get(function, ", "))
        shown = f"concat_ws({sign}, {listed(names)})"
        shown = shown if function in _SIGNS else f"concat('{function}(', {shown}, ')')"
        error = checks.failure(shown, quote(too_large(result)))
        tests = [f"isfinite({v})" if v.type.is_floating else f"{v} IS NOT NULL" for v in given]
        if function in _HAS_ANSWER:
            tests.append(f"{given[-1]} {_HAS_ANSWER[function]}")
        has_answer = between_each(" AND ")(result, *(Value(test, types.BOOLEAN) for test in tests))
        found = write(*given)
        if result.is_floating:
            return f"CASE WHEN isinf({found}) AND {has_answer} THEN {error} ELSE {found} END"
        return f"coalesce(TRY({found}), CASE WHEN {has_answer} THEN {error} END)"

    return let(body, *values)


def too_large(result: Type) -> str:
    if result.name == "double":
        return " is too large for a double."
    wider = "toDouble()"
    if result.is_integral:
        wider = "toDecimal(value, 38, 0)" if result == types.LONG else "toLong()"
    return f" is too large for the type {result}. Convert what goes into it with {wider}."


def _operation(operator: str) -> Callable[..., str]:
    def write(result: Type, *values: Value) -> str:
        if result.name == "decimal":
            return (_product if operator == "*" else _sum)(operator, result, *values)
        terms = (cast(values[0], result), *map(str, values[1:]))
        return f"({f' {operator} '.join(terms)})"

    return write


def _sum(operator: str, result: Type, left: Value, right: Value) -> str:
    if result.precision < types.MAX_PRECISION:
        return cast(f"{cast(left, result)} {operator} {cast(right, result)}", result)
    name, scale = sql_type(result), max(left.type.scale, right.type.scale)
    exact, rough = (
        f"TRY(CAST(CAST(@0 AS {held}) {operator} CAST(@1 AS {held}) AS {name}))"
        for held in (f"DECIMAL(38,{scale})", name)
    )
    return fill(exact if exact == rough else f"coalesce({exact}, {rough})", left, right)


def _product(_: str, result: Type, left: Value, right: Value) -> str:
    if result.precision < types.MAX_PRECISION:
        wide = cast(left, types.decimal(result.precision, left.type.scale))
        return cast(f"{wide} * {right}", result)
    # The full product may pass 38 digits where the rounded one doesn't, so it is also tried in
    # parts: whole and fractional.
    scales = [left.type.scale, right.type.scale]
    if sum(scales) > 37:
        scales = [min(scale, max(18, 37 - min(scales))) for scale in scales]
    a, b = (f"CAST(@{index} AS DECIMAL(38,{scale}))" for index, scale in enumerate(scales))
    terms = (f"trunc({a}) * {b}", f"({a} % 1) * trunc({b})", f"({a} % 1) * ({b} % 1)")
    attempts = [f"{a} * {b}"] + [
        " + ".join(f"CAST({term} AS DECIMAL(38,{scale}))" for term in terms)
        for scale in (max(result.scale, *scales), result.scale)
    ]
    tried = listed(f"TRY({cast(attempt, result)})" for attempt in attempts)
    return fill(f"coalesce({tried})", left, right)


def divide(result: Type, left: Value, right: Value) -> str:
    if result.name != "decimal":
        return f"({left} / {_nonzero(right)})"
    # DuckDB divides decimals as doubles, so divide their digits. Doubles are the last resort.
    shift = result.scale - left.type.scale + right.type.scale
    power = f"CAST('1e{min(abs(shift), 38)}' AS HUGEINT)"
    top, bottom = ("@0", f"abs(@1) * {power}") if shift < 0 else (f"@0 * {power}", "abs(@1)")
    units = f"sign(@0) * sign(@1) * ((abs({top}) + {bottom} // 2) // ({bottom}))"
    exact = f"TRY({from_units(units, result)})" if abs(shift) <= 38 else "NULL"
    rough = f"@0 / @1 * 1e{right.type.scale - left.type.scale}"
    quotient = f"coalesce({exact}, TRY_CAST({rough} AS {sql_type(result)}))"
    return fill(f"CASE WHEN @1 <> 0 THEN {quotient} END", to_units(left), to_units(right))


def _nonzero(value: Value) -> str:
    return value.sql if value.known else fill("CASE WHEN @0 <> 0 THEN @0 END", value)


def _remainder(result: Type, left: Value, right: Value) -> str:
    return cast(f"{left} % {_nonzero(right)}", result)


def _positive_remainder(result: Type, left: Value, right: Value) -> str:
    moved = "CASE WHEN @0 % @1 < 0 AND @1 > 0 THEN @0 % @1 + @1 ELSE @0 % @1 END"
    return cast(fill(moved, left, _nonzero(right)), result)


def _to_whole(function: str) -> Callable[..., str]:
    return lambda result, value: cast(f"{function}({value})", result)


_ALIKE = "acos asin atan cbrt cos cosh degrees radians sin sinh sqrt tan tanh"
_FACTORIALS = listed(factorial(number) for number in range(21))

WRITERS: dict[str, Writer] = {
    **{name: f"{name}(@0)" for name in _ALIKE.split()},
    "add": _operation("+"),
    "minus": _operation("-"),
    "multiply": _operation("*"),
    "divide": divide,
    "mod": _remainder,
    "pMod": _positive_remainder,
    "abs": "abs(@0)",
    "negate": "-(@0)",
    "ceil": _to_whole("ceil"),
    "floor": _to_whole("floor"),
    "round": write_round,
    "atan2": "atan2(@0, @1)",
    "power": "pow(@0, @1)",
    "log/1": "CASE WHEN @0 > 0 THEN ln(@0) END",
    "log/2": "CASE WHEN @0 > 0 AND @1 > 0 THEN ln(@0) / ln(@1) END",
    "log10": "CASE WHEN @0 > 0 THEN log10(@0) END",
    "factorial": f"CASE WHEN @0 BETWEEN 0 AND 20 THEN [{_FACTORIALS}][@0 + 1] END",
    "isNan": "coalesce(isnan(@0), FALSE)",
    "random": "random()",
    "bitwiseAnd": "@0 & @1",
    "bitwiseOr": "@0 | @1",
    "bitwiseXor": "xor(@0, @1)",
}
