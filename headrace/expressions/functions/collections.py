"""Functions on arrays, objects, and text as a run of characters."""

from collections.abc import Hashable
from typing import Annotated, Any

from headrace.values import Json

from ..characters import from_units, to_units
from ..scope import ExpressionError
from ..text import describe, join_text
from .kinds import Kind, Sequence
from .table import Group

function = Group("Collections")

Container = Annotated[Any, Kind("an array or an object", (list, dict))]
Collection = Annotated[Any, Kind("text, an array or an object", (str, list, dict))]
CollectionOrNull = Annotated[
    Any, Kind("text, an array, an object or null", (str, list, dict, type(None)))
]


@function
def contains(collection: Collection, value: Json) -> bool:
    """Whether text holds other text, an array an item, or an object a property. Case matters."""
    if not isinstance(collection, list) and not isinstance(value, str):
        raise ExpressionError(f"Expected text to look for, but found {describe(value)}.")
    return value in collection


@function
def empty(collection: CollectionOrNull) -> bool:
    """Whether the value is null, or text, an array or an object with nothing in it."""
    return not collection


@function
def length(collection: Sequence) -> int:
    """The number of items in an array, or of characters in text."""
    return len(to_units(collection) if isinstance(collection, str) else collection)


@function
def first(collection: Sequence) -> Json:
    """The first item or character; null if there is none."""
    return collection[0] if collection else None


@function
def last(collection: Sequence) -> Json:
    """The last item or character; null if there is none."""
    return collection[-1] if collection else None


@function
def take(collection: Sequence, count: int) -> Json:
    """The first `count` items or characters."""
    return _part(collection, slice(_not_negative(count)))


@function
def skip(collection: Sequence, count: int) -> Json:
    """All but the first `count` items or characters."""
    return _part(collection, slice(_not_negative(count), None))


def _not_negative(count: int) -> int:
    if count < 0:
        raise ExpressionError(f"Expected a count of 0 or more, but found {count}.")
    return count


def _part(collection: Sequence, part: slice) -> Json:
    if isinstance(collection, str):
        return from_units(to_units(collection)[part])
    return collection[part]


@function
def join(items: list[Json], separator: str) -> str:
    """An array's items as text, with `separator` between them."""
    return join_text(items, separator)


@function
def union(collection: Container, *others: Container) -> Json:
    """Each distinct item of the arrays, or each property of the objects, where the last wins."""
    if _are_objects(collection, others):
        return {key: value for each in (collection, *others) for key, value in each.items()}
    return list(_distinct([item for each in (collection, *others) for item in each]).values())


@function
def intersection(collection: Container, *others: Container) -> Json:
    """The distinct items that all the arrays hold, or the properties equal in all the objects."""
    if _are_objects(collection, others):
        return {
            key: value
            for key, value in collection.items()
            if all(key in other and other[key] == value for other in others)
        }
    common = _distinct(collection)
    for other in map(_distinct, others):
        common = {identity: item for identity, item in common.items() if identity in other}
    return list(common.values())


def _are_objects(collection: Json, others: tuple[Json, ...]) -> bool:
    for other in others:
        if type(other) is not type(collection):
            found = f"{describe(collection)} and {describe(other)}"
            raise ExpressionError(f"Expected only arrays or only objects, but found {found}.")
    return isinstance(collection, dict)


def _distinct(items: list[Json]) -> dict[Hashable, Json]:
    distinct: dict[Hashable, Json] = {}
    for item in items:
        distinct.setdefault(_identity(item), item)
    return distinct


def _identity(value: Json) -> Hashable:
    if isinstance(value, dict):
        return frozenset(zip(value, map(_identity, value.values()), strict=True))
    if isinstance(value, list):
        return tuple(map(_identity, value))
    return (bool, value) if isinstance(value, bool) else value
