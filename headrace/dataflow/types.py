"""The types of data flow values, and how they widen to meet each other."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

MAX_PRECISION = 38


@dataclass(frozen=True, slots=True)
class Type:
    name: str
    """A primitive's name in scripts, or decimal, array, map, struct or null."""
    precision: int = 0
    scale: int = 0
    parts: tuple[Type, ...] = ()
    """An array's item, a map's key and value, or a structure's fields."""
    names: tuple[str, ...] = ()
    """Of a structure's fields."""
    depth: int = field(default=1, init=False, repr=False, compare=False)
    size: int = field(default=1, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.parts:
            object.__setattr__(self, "depth", 1 + max(part.depth for part in self.parts))
            object.__setattr__(self, "size", 1 + sum(part.size for part in self.parts))

    @property
    def item(self) -> Type:
        """What an array holds, or a map's value."""
        return self.parts[-1] if self.parts else NULL

    @property
    def key(self) -> Type:
        return self.parts[0] if self.parts else NULL

    @property
    def fields(self) -> tuple[tuple[str, Type], ...]:
        return tuple(zip(self.names, self.parts, strict=False))

    @property
    def is_integral(self) -> bool:
        return self.name in BITS

    @property
    def is_floating(self) -> bool:
        return self.name in ("float", "double")

    @property
    def is_number(self) -> bool:
        return self.is_integral or self.is_floating or self.name == "decimal"

    @property
    def is_datetime(self) -> bool:
        return self.name in ("date", "timestamp")

    @property
    def is_complex(self) -> bool:
        return self.name in ("array", "map", "struct")

    def __str__(self) -> str:
        """As a script spells it."""
        match self.name:
            case "decimal":
                return f"decimal({self.precision},{self.scale})"
            case "array":
                return f"{self.item}[]"
            case "map":
                return f"[{self.key},{self.item}]"
            case "struct":
                return f"({', '.join(f'{name} as {type}' for name, type in self.fields)})"
        return self.name


NULL = Type("null")
"""Of `null()` and of a column that isn't there. It fits wherever any type does."""
BOOLEAN, STRING, BINARY = Type("boolean"), Type("string"), Type("binary")
BYTE, SHORT, INTEGER, LONG = Type("byte"), Type("short"), Type("integer"), Type("long")
FLOAT, DOUBLE = Type("float"), Type("double")
DATE, TIMESTAMP = Type("date"), Type("timestamp")

BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
_DIGITS = {"byte": 3, "short": 5, "integer": 10, "long": 20}
_WIDENING = (BYTE, SHORT, INTEGER, LONG, FLOAT, DOUBLE)
PRIMITIVES = {type.name: type for type in (BOOLEAN, STRING, BINARY, *_WIDENING, DATE, TIMESTAMP)}


def decimal(precision: int, scale: int) -> Type:
    return Type("decimal", precision, scale)


def array(item: Type) -> Type:
    return Type("array", parts=(item,))


def map_of(key: Type, value: Type) -> Type:
    return Type("map", parts=(key, value))


def struct(fields: Iterable[tuple[str, Type]]) -> Type:
    pairs = list(fields)
    return Type("struct", parts=tuple(t for _, t in pairs), names=tuple(n for n, _ in pairs))


def as_text(type: Type) -> Type:
    """The same shape, with text for each simple value."""
    return replace(type, parts=tuple(map(as_text, type.parts))) if type.parts else STRING


def as_decimal(type: Type) -> Type:
    """The narrowest decimal that Spark gives an integral type."""
    return decimal(_DIGITS[type.name], 0) if type.is_integral else type


def bounded_decimal(precision: int, scale: int) -> Type:
    """Past 38 digits, Spark keeps the whole part and at least six places."""
    if precision <= MAX_PRECISION:
        return decimal(precision, scale)
    return decimal(MAX_PRECISION, max(MAX_PRECISION - (precision - scale), min(scale, 6)))


def common_type(left: Type, right: Type) -> Type | None:
    """The type that holds both, as for `iif` or a union. Text absorbs other primitives."""
    if left == right or right == NULL:
        return left
    if left == NULL:
        return right
    if left.is_number and right.is_number:
        return _common_number(left, right)
    if left.is_datetime and right.is_datetime:
        return TIMESTAMP
    if left.is_complex or right.is_complex:
        return _common_complex(left, right)
    return STRING if STRING in (left, right) else None


def _common_number(left: Type, right: Type) -> Type:
    if "decimal" not in (left.name, right.name):
        return max(left, right, key=_WIDENING.index)
    if left.is_floating or right.is_floating:
        return DOUBLE
    left, right = as_decimal(left), as_decimal(right)
    scale = max(left.scale, right.scale)
    whole = max(left.precision - left.scale, right.precision - right.scale)
    return decimal(min(whole + scale, MAX_PRECISION), scale)  # It may overflow, but never rounds.


def _common_complex(left: Type, right: Type) -> Type | None:
    names = [[name.casefold() for name in side.names] for side in (left, right)]
    if left.name != right.name or names[0] != names[1]:
        return None
    parts = tuple(filter(None, map(common_type, left.parts, right.parts, strict=False)))
    return Type(left.name, parts=parts, names=left.names) if len(parts) == len(left.parts) else None
