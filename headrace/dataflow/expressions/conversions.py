"""Turning a value of one type into another, on request or to suit a function."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from .. import types
from ..syntax import FlowError
from ..types import NULL, STRING, Type, common_type
from .tree import Constant, Conversion, Expr, OnMisfit, walk, with_parts

NOTHING = Constant(NULL, None)


def text(value: str | None) -> Constant:
    return Constant(STRING, value)


def convert(
    value: Expr,
    type: Type,
    format: str | None = None,
    locale: str | None = None,
    *,
    exact: bool = False,
) -> Expr:
    """The value in that type. It is `exact` where a type is declared, rather than asked for."""
    if value.type == type or type == NULL:
        return value
    if isinstance(value, Constant):
        if value.value is None:
            return Constant(type, None)
        if _keeps_value(value, type):
            return Constant(type, float(value.value) if type.is_floating else value.value)
    if not is_convertible(value.type, type):
        raise FlowError(f"A value of type {value.type} can't become {type}.")
    return Conversion(type, "convert", (value, text(format or None), text(locale or None)), exact)


def unreadable(document: Expr, type: Type) -> Expr:
    """Stands for a document that isn't well formed, as a conversion that nothing fits."""
    return Conversion(type, "unreadable", (document, text(None), text(None)), exact=True)


def nullable(value: Expr, on_misfit: OnMisfit = "null", retried: Container[Expr] = ()) -> Expr:
    """A value that the flow tests for null, in which no conversion may therefore fail.

    Nothing is counted for the inputs in `retried`, which another conversion gets to read.
    """
    value = with_parts(value, lambda part: nullable(part, on_misfit, retried))
    if not isinstance(value, Conversion) or value.on_misfit == "null":
        return value
    return replace(value, on_misfit="null" if value.arguments[0] in retried else on_misfit)


def with_fallbacks(values: Sequence[Expr]) -> list[Expr]:
    """The arguments of `coalesce`, each of which but the last is tested for null."""
    *firsts, last = values
    results, later = [last], set[Expr]()
    for value in reversed(firsts):
        conversions = (part for part in walk(results[-1]) if isinstance(part, Conversion))
        later.update(part for each in conversions for part in walk(each.arguments[0]))
        results.append(nullable(value, "count", later))
    return results[::-1]


def _keeps_value(constant: Constant, type: Type) -> bool:
    if not constant.type.is_integral:
        return False
    if type.is_integral:
        return bool(abs(constant.value) < 2 ** (types.BITS[type.name] - 1))
    return type == types.DOUBLE


def is_convertible(source: Type, target: Type) -> bool:
    if source in (NULL, STRING) or target in (NULL, STRING):
        return True
    if source.name == target.name == "struct":
        fields = {name.casefold(): type for name, type in source.fields}
        return all(is_convertible(fields.get(n.casefold(), NULL), t) for n, t in target.fields)
    if source.name == target.name:
        return all(map(is_convertible, source.parts, target.parts, strict=False))
    if target == types.BINARY:
        return not source.is_complex or (source.name == "array" and source.item.is_integral)
    return not (source.is_complex or target.is_complex or source == types.BINARY)


def unify(values: Sequence[Expr]) -> tuple[Type, list[Expr]]:
    """The type that holds all of the values, and each of them in it."""
    found = STRING if any(value.type == STRING for value in values) else NULL
    for value in values:
        if (wider := common_type(found, value.type)) is None:
            raise FlowError(f"Values of type {found} and {value.type} don't mix. Convert one.")
        found = wider
    return found, [convert(value, found) for value in values]


def comparable(values: Sequence[Expr]) -> list[Expr]:
    """As in Spark, text that meets another type is read as that type."""
    others = [value for value in values if value.type not in (STRING, NULL)]
    if others and not others[0].type.is_complex:
        values = [_read_like(others[0].type, value) for value in values]
    return unify(values)[1]


def _read_like(other: Type, value: Expr) -> Expr:
    if value.type != STRING:
        return value
    if other.is_number:  # Wide enough that neither a fraction nor a long's last digit is lost.
        return convert(value, other if other.is_floating else types.decimal(38, 18))
    return convert(value, other)


def fit(value: Expr, kind: str) -> Expr | None:
    """The value as a parameter of this kind takes it, or None if it can't."""
    given = value.type
    if kind in _FAMILIES:
        belongs, default = _FAMILIES[kind]
        if belongs(given):
            return value
        is_readable = given == NULL or (given == STRING and not default.is_complex)
        return convert(value, default) if is_readable else None
    if kind.endswith("[]"):
        is_array = given.name in ("array", "null")
        return convert(value, named_type(kind)) if is_array else None
    wanted = types.PRIMITIVES.get(kind)
    if wanted is None:
        return value
    is_akin = (
        given in (wanted, NULL, STRING)
        or (given.is_number and wanted.is_number)
        or (given.is_datetime and wanted.is_datetime)
        or (wanted == STRING and not given.is_complex)
        or (wanted == types.BINARY and is_convertible(given, wanted))
    )
    return convert(value, wanted) if is_akin else None


def named_type(name: str) -> Type:
    item = types.PRIMITIVES[name.removesuffix("[]")]
    return types.array(item) if name.endswith("[]") else item


_FAMILIES: dict[str, tuple[Callable[[Type], bool], Type]] = {
    "number": (lambda type: type.is_number, types.DOUBLE),
    "datetime": (lambda type: type.is_datetime, types.TIMESTAMP),
    "array": (lambda type: type.name == "array", types.array(NULL)),
    "map": (lambda type: type.name == "map", types.map_of(STRING, NULL)),
}
