"""The rules for arguments. A function chooses among them with its annotations."""

from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, NamedTuple

from headrace.values import Json

from ..content import encode, is_content, unpack
from ..limits import INTEGERS
from ..scope import Scope
from ..text import to_text


class Kind(NamedTuple):
    description: str
    types: tuple[type, ...] = ()
    """Values of exactly these types pass as they are; `object` admits all."""
    convert: Callable[[Json, Scope], Any] = lambda value, scope: None
    """Gets every other value, and returns None to refuse it."""
    deferred: bool = False
    """The function gets a way to evaluate the argument instead of its value."""


def _whole(value: Json, scope: Scope) -> int | None:
    fits = type(value) is float and value.is_integer() and int(value) in INTEGERS
    return int(value) if fits else None


def _bytes(value: Json, scope: Scope) -> bytes:
    return unpack(value) if is_content(value) else encode(to_text(value))


_PLAIN: dict[Any, Kind] = {
    Json: Kind("any value", (object,)),
    str: Kind("text", (str,)),
    bool: Kind("true or false", (bool,)),
    int: Kind("a whole number", (int,), _whole),
    bytes: Kind("any value", convert=_bytes),
    list[Json]: Kind("an array", (list,)),
}

NumberOrText = Annotated[Any, Kind("a number or text", (int, float, str))]
Number = Annotated[int | float, Kind("a number", (int, float))]
Sequence = Annotated[str | list[Json], Kind("text or an array", (str, list))]
Deferred = Annotated[Callable[[Scope], Json], _PLAIN[Json]._replace(deferred=True)]
Condition = Annotated[Callable[[Scope], bool], _PLAIN[bool]._replace(deferred=True)]


def kind_of(annotation: Any) -> Kind:
    if isinstance(annotation, UnionType):
        annotation = annotation.__args__[0]
    return annotation.__metadata__[0] if hasattr(annotation, "__metadata__") else _PLAIN[annotation]
