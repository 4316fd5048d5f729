"""Checks a call's arguments against its signature, and works out the type of its result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from headrace.errors import suggest

from .. import types
from ..syntax import FlowError, FlowUnsupported
from ..syntax.declarations import decimal_problem
from ..types import BOOLEAN, DATE, INTEGER, NULL, STRING, TIMESTAMP, Type
from . import arithmetic, collections
from .conversions import (
    NOTHING,
    comparable,
    convert,
    fit,
    named_type,
    nullable,
    unify,
    with_fallbacks,
)
from .signatures import BEST_KNOWN_EARLY, FUNCTIONS, KNOWN_EARLY, Signature
from .tree import Aggregate, Apply, Constant, Expr

_SAME_AS = {
    "mean": "avg",
    "stddev": "stddevSample",
    "variance": "varianceSample",
    "iifNull": "coalesce",
    "case": "iif",
    "rlike": "regexMatch",
}
_EARLY = KNOWN_EARLY | BEST_KNOWN_EARLY


class NotConstant(FlowUnsupported):
    """A value that is needed before any row is read depends on one."""


def signature_of(name: str, others: Sequence[str] = ()) -> Signature:
    if name.lower() in ("blake2b", "blake2bbinary"):
        raise FlowUnsupported(f"The function '{name}' isn't supported. Use sha2.")
    if name.lower() not in FUNCTIONS:
        known = [*(signature.name for signature in FUNCTIONS.values()), *others]
        raise FlowUnsupported(f"There is no data flow function '{name}'.{suggest(name, known)}")
    return FUNCTIONS[name.lower()]


def call(name: str, *arguments: Expr) -> Expr:
    """Any function that needs no scope. `same` is the `===` operator."""
    if name == "same":
        return _compare(name, arguments)
    signature = signature_of(name)
    values = fitted(signature, arguments)
    name = _SAME_AS.get(signature.name, signature.name)
    if signature.group in ("Aggregate", "Window"):
        return _aggregate(signature, values)
    if any(_is_missing(value, signature.kind(i)) for i, value in enumerate(values)):
        return NOTHING if signature.result == "*" else Constant(_result(signature, values), None)
    if name in _RULES:
        return _RULES[name](name, values)
    return Apply(_result(signature, values), name, tuple(values))


def written_call(name: str, *arguments: Expr) -> Expr:
    """A call that a script makes, which may be how it tests whether values convert."""
    if name in ("isNull", "notNull"):
        return call(name, *map(nullable, arguments))
    if name in ("coalesce", "iifNull") and arguments:
        return call(name, *with_fallbacks(arguments))
    return call(name, *arguments)


def check_count(signature: Signature, count: int) -> None:
    if count < signature.fewest or (
        count > len(signature.parameters) and not signature.is_variadic
    ):
        given = "1 argument" if count == 1 else f"{count} arguments"
        raise FlowError(f"'{signature.name}' can't take {given}. It is {signature}.")


def fitted(signature: Signature, arguments: Sequence[Expr]) -> list[Expr]:
    check_count(signature, len(arguments))
    values = [fit_argument(signature, index, value) for index, value in enumerate(arguments)]
    for index, value in enumerate(values):
        if signature.kind(index) in KNOWN_EARLY and not isinstance(value, Constant):
            raise NotConstant(
                f"Argument {index + 1} of '{signature.name}' can't come from a row. "
                "Use a literal or a parameter."
            )
    alike = [index for index in range(len(values)) if signature.kind(index) == "T"]
    for index, value in zip(alike, unify([values[index] for index in alike])[1], strict=True):
        values[index] = value
    return values


def fit_argument(signature: Signature, index: int, value: Expr) -> Expr:
    kind = _EARLY.get(signature.kind(index), signature.kind(index))
    if (found := fit(value, kind)) is None:
        place = f"Argument {index + 1} of '{signature.name}'"
        raise FlowError(f"{place} should be of type {kind}, but is {value.type}. Convert it.")
    return found


def as_condition(value: Expr) -> Expr:
    if (found := fit(value, "boolean")) is None:
        raise FlowError(f"A condition should be true or false, but this is {value.type}.")
    return found


def _is_missing(value: Expr, kind: str) -> bool:
    return kind in _EARLY and isinstance(value, Constant) and value.value is None


def _result(signature: Signature, values: Sequence[Expr]) -> Type:
    name = signature.result.removesuffix("[]")
    if name not in ("first", "item", "T"):
        return named_type(signature.result)
    first = values[0].type if values else NULL
    found = first.item if name == "item" else first
    return types.array(found) if signature.result.endswith("[]") else found


def _aggregate(signature: Signature, values: Sequence[Expr]) -> Expr:
    if signature.name.endswith("If"):
        plain = call(signature.name.removesuffix("If"), *values[1:])
        assert isinstance(plain, Aggregate)
        return replace(plain, condition=values[0])
    name = _SAME_AS.get(signature.name, signature.name)
    if signature.result == "*":
        return Aggregate(arithmetic.total_type(name, values[0].type), name, tuple(values))
    return Aggregate(_result(signature, values), name, tuple(values))


def _compare(name: str, values: Sequence[Expr]) -> Expr:
    return Apply(INTEGER if name == "compare" else BOOLEAN, name, tuple(comparable(values)))


def _choose(name: str, values: Sequence[Expr]) -> Expr:
    conditions = [as_condition(value) for value in values[:-1:2]]
    otherwise = values[-1] if len(values) % 2 else NOTHING
    type, results = unify([*values[1::2], otherwise])
    pairs = [value for pair in zip(conditions, results, strict=False) for value in pair]
    last = results[-1]
    continues = isinstance(last, Apply) and last.function == name
    return Apply(type, name, (*pairs, *(last.children if continues else [last])))


def _known(values: Sequence[Expr]) -> list[Any]:
    return [value.value for value in values if isinstance(value, Constant)]


def _to_type(name: str, values: Sequence[Expr]) -> Expr:
    return convert(values[0], named_type(name[2:].lower()), *_known(values[1:]))


def _to_byte(name: str, values: Sequence[Expr]) -> Expr:
    """ADF's documentation spells bytes up to 0xFF, which are negative."""
    value = values[0]
    if isinstance(value, Constant) and value.type == INTEGER and value.value in range(128, 256):
        return Constant(types.BYTE, value.value - 256)
    return _to_type(name, values)


def _to_decimal(name: str, values: Sequence[Expr]) -> Expr:
    given = _known(values[1:])
    precision, scale = given[:2] if given[1:] else (given[0], 0) if given else (10, 2)
    if problem := decimal_problem(precision, scale):
        raise FlowError(problem)
    return convert(values[0], types.decimal(precision, scale), *given[2:])


def _to_date(name: str, values: Sequence[Expr]) -> Expr:
    """Real flows give a zone where the documentation has a locale. It can't change the day."""
    given = _known(values[1:])
    if given[1:] and (given[1][:2].isupper() or "/" in given[1]):
        del given[1]
    return convert(values[0], DATE, *given)


def _to_timestamp(name: str, values: Sequence[Expr]) -> Expr:
    read = convert(values[0], TIMESTAMP, *_known(values[1::2]))
    if len(values) < 3 or values[0].type != STRING or not isinstance(read, Apply):
        return read
    return replace(read, arguments=(*read.arguments, values[2]))


def _is_type(name: str, values: Sequence[Expr]) -> Expr:
    if name == "isDecimal":
        read = convert(values[0], types.decimal(38, 2), *_known(values[1:]))
    else:
        read = _to_type("toByte", values) if name == "isByte" else call(f"to{name[2:]}", *values)
    return call("notNull", nullable(read))


def _join_with(name: str, values: Sequence[Expr]) -> Expr:
    texts = (convert(v, types.array(STRING) if v.type.name == "array" else STRING) for v in values)
    return Apply(STRING, name, tuple(texts))


def _mapped(name: str, values: Sequence[Expr]) -> Expr:
    """The functions whose last argument is a lambda that makes the result."""
    made = values[-1].type
    if name == "reassociate":
        return Apply(types.map_of(values[0].type.key, made), name, tuple(values))
    return Apply(made if name == "reduce" else types.array(made), name, tuple(values))


_TESTED = "Boolean Byte Short Integer Long Float Double"
_GROUPED: dict[str, Callable[[str, Sequence[Expr]], Expr]] = {
    "add minus": arithmetic.add_or_subtract,
    "multiply divide mod pMod": arithmetic.calculate,
    "bitwiseAnd bitwiseOr bitwiseXor": arithmetic.bitwise,
    "ceil floor": arithmetic.to_whole,
    "round": arithmetic.rounded,
    "and or concat": arithmetic.joined,
    "between compare equals greater greaterOrEqual lesser lesserOrEqual notEquals": _compare,
    "iif": _choose,
    "true false": lambda name, _: Constant(BOOLEAN, name == "true"),
    "null": lambda *_: NOTHING,
    "partitionId": lambda *_: Constant(INTEGER, 0),
    " ".join(f"to{type}" for type in f"{_TESTED} Binary String".split()): _to_type,
    " ".join(f"is{type}" for type in f"{_TESTED} Decimal Date Timestamp".split()): _is_type,
    "toByte": _to_byte,
    "toDecimal": _to_decimal,
    "toDate": _to_date,
    "toTimestamp": _to_timestamp,
    "concatWS": _join_with,
    "array": lambda _, values: collections.array(values),
    "associate": lambda _, values: collections.associate(values),
    "at": lambda _, values: collections.at(*values),
    "flatten": lambda _, values: collections.flatten(values),
    "in": lambda _, values: collections.is_in(*values),
    "keyValues": lambda _, values: collections.key_values(*values),
    "size": lambda _, values: collections.size(*values),
    "except intersect union": collections.combined,
    "map mapIf mapIndex mapLoop mapAssociation reassociate reduce": _mapped,
}
_RULES = {name: rule for names, rule in _GROUPED.items() for name in names.split()}
