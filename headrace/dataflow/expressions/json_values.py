"""Data flow values as JSON, and JSON as data flow values."""

import math
from decimal import Decimal
from struct import pack
from typing import Any

import msgspec

from headrace.values import Json

from .. import types
from ..types import Type
from .collections import array, structure
from .conversions import NOTHING, text
from .tree import Constant, Expr

_ENCODER = msgspec.json.Encoder(decimal_format="number")


def from_json(value: Json) -> Expr:
    match value:
        case str():
            return text(value)
        case bool():
            return Constant(types.BOOLEAN, value)
        case int() if abs(value) < 2**63:
            return Constant(types.INTEGER if abs(value) < 2**31 else types.LONG, value)
        case int() | float():
            return Constant(types.DOUBLE, float(Decimal(value)))
        case list():
            return array([from_json(item) for item in value])
        case dict():
            return structure([(name, from_json(field)) for name, field in value.items()])
    return NOTHING


def to_json(value: Any, type: Type) -> str:
    """Decimals keep every digit. Times are ISO 8601, and binary is Base64."""
    return msgspec.json.format(_ENCODER.encode(_plain(value, type)).decode(), indent=2)


def _plain(value: Any, type: Type) -> Any:
    if value is None:
        return None
    match type.name:
        case "array":
            return [_plain(item, type.item) for item in value]
        case "map":
            return {str(_plain(k, type.key)): _plain(v, type.item) for k, v in value.items()}
        case "struct":
            return dict(
                zip(type.names, map(_plain, value.values(), type.parts, strict=False), strict=True)
            )
        case "timestamp" if not isinstance(value, str):  # Years past 9999 arrive as text.
            spelled = value.isoformat()
            return spelled.removesuffix("000") if value.microsecond else spelled
        case "float" | "double" if not math.isfinite(value):
            return "NaN" if math.isnan(value) else f"{'-' * (value < 0)}Infinity"
        case "float":
            shorter = (float(f"{value:.{digits}g}") for digits in range(6, 10))
            return next((x for x in shorter if pack("f", x) == pack("f", value)), value)
    return value
