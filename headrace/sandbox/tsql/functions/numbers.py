"""Mathematical functions."""

from headrace.sandbox.database.conversions import convert, in_range
from headrace.sandbox.database.errors import Refused
from headrace.sandbox.database.fragments import Value, cast, let, literal
from headrace.sandbox.database.types import BIGINT, FLOAT, INT, MONEY, SqlType

from .calls import Call, function


def _number(call: Call) -> Value:
    value = call.value(0)
    kind = value.type
    if kind.is_decimal or kind == BIGINT:
        return value
    return convert(value, {"integer": INT, "null": INT, "exact": MONEY}.get(kind.family, FLOAT))


@function("ABS SIGN", 1)
def _same_type(call: Call) -> Value:
    value = _number(call)
    return in_range(cast(f"{call.name}({value})", value.type))


@function("CEILING FLOOR", 1)
def _whole(call: Call) -> Value:
    value = _number(call)
    if value.type.family == "integer":
        return value
    to = SqlType(value.type.name, value.type.size) if value.type.is_decimal else value.type
    return in_range(cast(f"{call.name}({value})", to))


@function("ROUND", 2, 3)
def _round(call: Call) -> Value:
    value, digits = _number(call), call.constant_integer(1)
    if digits is None:
        return cast("NULL", value.type)
    rounding = "trunc" if call.has(2) and call.constant_integer(2) else "round"
    if value.type.family != "float":
        exact = f"CAST({value} AS DECIMAL(38,{value.type.scale}))"
        return in_range(cast(f"{rounding}({exact}, {digits})", value.type))
    if not 0 <= digits <= 15:
        return cast(f"{rounding}({value}, {digits})", FLOAT)

    def build(v: str) -> str:  # From the float's own digits: scaling it first would round twice.
        exact = f"CAST(printf('%.20f', {v}) AS DECIMAL(38,20))"
        rounded = f"CAST(CAST({rounding}({exact}, {digits}) AS VARCHAR) AS DOUBLE)"
        return f"if(abs({v}) < 1e16, {rounded}, {v})"

    return Value(let(build, value), FLOAT)


@function("POWER", 2)
def _power(call: Call) -> Value:
    base = _number(call)
    to = SqlType(base.type.name, 38, base.type.scale) if base.type.is_decimal else base.type
    result = f"pow({convert(base, FLOAT)}, {call.value(1, FLOAT)})"
    return convert(in_range(Value(result, FLOAT)), to)


@function("SQUARE", 1)
def _square(call: Call) -> Value:
    return in_range(Value(f"pow({call.value(0, FLOAT)}, 2)", FLOAT))


@function("LOG", 1, 2)
def _logarithm(call: Call) -> Value:
    base = f" / ln({call.value(1, FLOAT)})" if call.has(1) else ""
    return Value(f"(ln({call.value(0, FLOAT)}){base})", FLOAT)


@function("PI", 0)
@function("SQRT EXP LOG10 SIN COS TAN ASIN ACOS ATAN", 1)
@function("ATN2", 2)
def _of_floats(call: Call) -> Value:
    arguments = ", ".join(convert(value, FLOAT).sql for value in call.values())
    return in_range(Value(f"{call.name.replace('ATN2', 'atan2')}({arguments})", FLOAT))


@function("RAND", 0, 1)
def _random(call: Call) -> Value:
    if call.nodes:
        raise Refused("RAND with a seed")
    return literal(call.scope.evaluate("random()"), FLOAT)  # One value for all rows.


@function("ISNUMERIC", 1)
def _is_numeric(call: Call) -> Value:
    value = call.value(0)
    if value.type.family != "text":
        is_number = value.type.family in ("bit", "integer", "exact", "float")
        return cast(f"{value} IS NOT NULL AND {is_number}", INT)
    money = r"[+-]?[$£€¥\\]? *[+-]? *[\d,]*\.?[\d,]*"
    pattern = rf"' *({money}|[+-]?(\d+\.?\d*|\.\d+)[eEdD][+-]?\d{{1,2}}|[\t-\r]) *'"
    matches = let(lambda v: f"trim({v}) <> '' AND regexp_full_match({v}, {pattern})", value)
    return cast(f"coalesce({matches}, false)", INT)
