"""Reads ADF's JSON into typed values, and finds what is wrong with it before a run.

A `Shape` declares the properties that Headrace implements: `first_row_only: bool = True` reads
`firstRowOnly`. One declaration serves `check` (expressions not yet evaluated), `read` (evaluated)
and the reference docs. A property that is set, but neither declared nor listed as `harmless`, is
refused by name, so none is ever ignored silently.
"""

import json
import re
from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from datetime import timedelta
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import (
    Any,
    ClassVar,
    Literal,
    Union,
    cast,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec

from headrace.errors import DefinitionError, Problem, Where, nearest, suggest
from headrace.expressions import is_dynamic, to_text
from headrace.values import Json, find_name, member


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Shape:
    """Fields may be str, int, float, bool, timedelta, Literal, Json, a Shape, and lists,
    dicts or optionals of those."""

    harmless: ClassVar[tuple[str, ...]] = ()
    """Properties that only tune or describe ADF's own machinery. "*" admits any that isn't
    a near miss for a known one."""

    _factories: ClassVar[dict[str, Callable[[], object]]] = {}

    def __init_subclass__(cls) -> None:
        # Generating each shape's methods and docstring would add 25 ms to every start.
        # No repr either: a shape may hold a secret.
        cls.__doc__ = cls.__doc__ or cls.__name__
        declared = fields(dataclass(init=False, kw_only=True, repr=False, eq=False)(cast(Any, cls)))
        cls._factories = {
            f.name: f.default_factory for f in declared if f.default_factory is not MISSING
        }

    def __init__(self, **given: object) -> None:
        made = {name: make() for name, make in self._factories.items() if name not in given}
        vars(self).update(made, **given)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(name)


def read[S: Shape](shape: type[S], value: Json, where: Where) -> S:
    """The typed value of JSON whose expressions have been evaluated."""
    reader = _Reader(evaluated=True)
    result = reader.shape(shape, {} if value is None else value, where)
    if reader.problems:
        raise DefinitionError(*reader.problems)
    return cast(S, result)


def check(shape: type[Shape], value: Json, where: Where) -> list[Problem]:
    """What `read` would refuse whatever the expressions in `value` turn out to be."""
    is_sound = _is_sound(cast(Any, shape), msgspec.json.encode(value))
    return [] if is_sound else _problems(shape, value, where)


@lru_cache(maxsize=4096)
def _is_sound(shape: type[Shape], encoded: bytes) -> bool:
    """A factory repeats the same policies and settings many times over."""
    return not _problems(shape, json.loads(encoded), Where(""))


def _problems(shape: type[Shape], value: Json, where: Where) -> list[Problem]:
    reader = _Reader(evaluated=False)
    reader.any(shape, {} if value is None else value, where)
    return reader.problems


@dataclass(frozen=True, slots=True)
class Property:
    attribute: str
    name: str
    type: Any
    required: bool


@cache
def properties(shape: type[Shape]) -> dict[str, Property]:
    """A shape's properties by their lower-case JSON names."""
    hints = get_type_hints(shape)
    declared = (
        Property(
            attribute=f.name,
            name=re.sub(r"_(.?)", lambda letter: letter[1].upper(), f.name),
            type=hints[f.name],
            required=f.default is MISSING and f.default_factory is MISSING,
        )
        for f in fields(cast(Any, shape))
    )
    return {declaration.name.lower(): declaration for declaration in declared}


def near_misses(value: Json, known: tuple[str, ...], where: Where) -> list[Problem]:
    """The keys of an object that look like slips for ADF's, which would else be passed over."""
    keys = value if isinstance(value, dict) else ()
    return [
        Problem(where / key, f"There is no property '{key}'. Did you mean '{meant}'?")
        for key in keys
        if (meant := _meant(key, known))
    ]


def refuse_near_misses(value: Json, known: tuple[str, ...], where: Where) -> None:
    if problems := near_misses(value, known, where):
        raise DefinitionError(*problems)


@lru_cache(maxsize=1024)
def _meant(key: str, known: tuple[str, ...], cutoff: float = 0.75) -> str | None:
    return None if find_name(key, known) else nearest(key, known, cutoff)


@cache
def _names(shape: Any) -> tuple[str, ...]:
    return ("type", *(known.name for known in properties(shape).values()), *shape.harmless)


def is_secret_reference(value: Json) -> bool:
    return bool(member(value, "type") == "AzureKeyVaultSecret")


class _Reader:
    def __init__(self, *, evaluated: bool) -> None:
        self.evaluated = evaluated
        self.problems: list[Problem] = []

    def any(self, kind: Any, value: Json, where: Where) -> Any:
        if kind is Any:
            return value
        if not self.evaluated:
            if is_dynamic(value) or is_secret_reference(value):
                return None
            if member(value, "type") == "Expression":
                value = member(value, "value")
        try:
            return self.typed(kind, value, where)
        except ValueError as expected:
            found = _described(value, str(expected))
            self.problems.append(Problem(where, f"Expected {expected}, but found {found}."))
            return None

    def typed(self, kind: Any, value: Json, where: Where) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            (present,) = (option for option in arguments if option is not NoneType)
            return None if value is None else self.any(present, value, where)
        if origin is Literal:
            return _choice(value, arguments)
        if origin is list:
            items = enumerate(_instance(value, list, "an array"))
            return [self.any(arguments[0], item, where / index) for index, item in items]
        if origin is dict:
            pairs = _instance(value, dict, "an object").items()
            return {key: self.any(arguments[1], item, where / key) for key, item in pairs}
        if kind in _SCALARS:
            return _SCALARS[kind](value)
        return self.shape(kind, _instance(value, dict, "an object"), where)

    def shape(self, shape: Any, value: Json, where: Where) -> Shape | None:
        if not isinstance(value, dict):
            return cast(None, self.any(shape, value, where))
        declared, found, before = properties(shape), {}, len(self.problems)
        for key, item in value.items():
            if (known := declared.get(key.lower())) is None:
                self.undeclared(shape, key, item, where)
            elif not _is_unset(item, known):
                found[known.attribute] = self.any(known.type, item, where / key)
        for known in declared.values():
            if known.required and known.attribute not in found:
                self.problems.append(Problem(where, f"The property '{known.name}' is missing."))
        return shape(**found) if self.evaluated and len(self.problems) == before else None

    def undeclared(self, shape: Any, key: str, value: Json, where: Where) -> None:
        names = _names(shape)
        if "*" in shape.harmless:
            self.problems += near_misses({key: value}, names, where)
            return
        # What ADF has and Headrace lacks may be left switched off. A slip for a known name may not.
        switched_off = value is False or value in (None, "", [], {})
        if find_name(key, names) or (switched_off and not _meant(key, names, 0.85)):
            return
        meant = _meant(key, names)
        hint = suggest(key, [meant] if meant else (p.name for p in properties(shape).values()))
        self.problems.append(Problem(where / key, f"The property '{key}' isn't supported.{hint}"))


def _described(value: Json, expected: str) -> str:
    """An object or an array isn't quoted, nor is text in place of one: it may hold a secret."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    if isinstance(value, str) and expected in ("an object", "an array"):
        return "text"
    return "null" if value is None else repr(to_text(value)[:80])


def _is_unset(value: Json, declared: Property) -> bool:
    """ADF Studio saves a cleared box as null or "", but "" is a real value for text."""
    if declared.type is Any:
        return False
    return value is None or (value == "" and declared.type not in (str, str | None))


def _instance(value: Json, kind: type, expected: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(expected)
    return value


def _choice(value: Json, options: tuple[str, ...]) -> str:
    if (chosen := find_name(to_text(value), options)) is None:
        raise ValueError(f"one of the supported values ({', '.join(options)})")
    return chosen


def _text(value: Json) -> str:
    return to_text(member(value, "value") if member(value, "type") == "SecureString" else value)


def _boolean(value: Json) -> bool:
    text = to_text(value).strip().lower()
    if text not in ("true", "false"):
        raise ValueError("true or false")
    return text == "true"


def _integer(value: Json) -> int:
    if not re.fullmatch(r"[+-]?\d{1,19}", text := to_text(value).strip()):
        raise ValueError("a whole number")
    return int(text)


def _number(value: Json) -> float:
    if not re.fullmatch(
        r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", text := to_text(value).strip()
    ):
        raise ValueError("a number")
    return float(text)


def _timespan(value: Json) -> timedelta:
    spelling = r"(?:(\d{1,5})[.:])?(\d{1,6}):(\d{1,2}):(\d{1,2}(?:\.\d+)?)"
    if not (parts := re.fullmatch(spelling, to_text(value).strip())):
        raise ValueError("a time span such as 0.12:00:00")
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


_SCALARS: dict[Any, Callable[[Json], Any]] = {
    str: _text,
    bool: _boolean,
    int: _integer,
    float: _number,
    timedelta: _timespan,
}
