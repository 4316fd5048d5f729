"""Parameters of scripts and procedures, from ADF's JSON to values that a driver binds."""

import base64
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Literal

from headrace.connectors.databases import SqlParameter
from headrace.definitions.shapes import Shape
from headrace.errors import HeadraceError
from headrace.expressions import ExpressionError, to_text
from headrace.values import Json, member

ParameterType = Literal[
    "String", "Boolean", "Byte", "Int16", "Int", "Int32", "Int64", "Single", "Double", "Decimal",
    "Date", "Datetime", "DateTimeOffset", "Timespan", "Guid", "Byte[]",
]  # fmt: skip


class Argument(Shape):
    value: Json = None
    type: ParameterType = "String"


def procedure_parameters(arguments: Mapping[str, Argument]) -> list[SqlParameter]:
    return [parameter(name, argument) for name, argument in arguments.items()]


def parameter(
    name: str, argument: Argument, direction: Literal["Input", "Output", "InputOutput"] = "Input"
) -> SqlParameter:
    name = name.strip().removeprefix("@")
    kind = "Int32" if argument.type == "Int" else argument.type
    given = argument.value
    if member(given, "type") == "SecureString":
        given = member(given, "value")
    if given is None or direction == "Output" or (given == "" and kind not in ("String", "Byte[]")):
        return SqlParameter(name, None, kind, direction)
    text = to_text(given)
    try:
        value = text if kind == "String" else _READERS[kind](text.strip())
    except ValueError, ArithmeticError, ExpressionError:
        raise HeadraceError(
            f"The parameter '{name}' has the type {kind}, which {text[:80]!r} isn't."
        ) from None
    return SqlParameter(name, value, kind, direction)


def _boolean(text: str) -> bool:
    return ["false", "true", "0", "1"].index(text.lower()) % 2 == 1


def _decimal(text: str) -> Decimal:
    if not (number := Decimal(text)).is_finite() or abs(number.adjusted()) > 38:
        raise ValueError(text)
    return Decimal(f"{number:f}")


def _integer(text: str) -> int:
    if (number := _decimal(text)) != int(number):
        raise ValueError(text)
    return int(number)


def _moment(text: str, *, keep_offset: bool = True) -> str:
    """With all seven fractional digits, if it has any."""
    from headrace.expressions.dates.formatting import format_timestamp
    from headrace.expressions.dates.parsing import parse_timestamp

    moment = parse_timestamp(text)
    if moment.offset and not keep_offset:
        moment = moment.to_utc()
    return format_timestamp(moment).replace(".0000000", "")


_READERS: dict[str, Callable[[str], object]] = {
    "Boolean": _boolean,
    **dict.fromkeys(("Byte", "Int16", "Int32", "Int64"), _integer),
    **dict.fromkeys(("Single", "Double"), float),
    "Decimal": _decimal,
    "Date": lambda text: _moment(text)[:10],
    "Datetime": lambda text: _moment(text, keep_offset=False),
    "DateTimeOffset": _moment,
    "Timespan": str,
    "Guid": lambda text: str(uuid.UUID(text)),
    "Byte[]": lambda text: base64.b64decode(text, validate=True),
}
