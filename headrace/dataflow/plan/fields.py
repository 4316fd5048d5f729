"""Making, finding and replacing the parts of typed expressions."""

from collections.abc import Callable, Iterable
from itertools import count

from .. import types
from ..expressions import call
from ..expressions.tree import Constant, Expr, Reference, walk, with_parts

NOTHING = Constant(types.NULL, None)
TRUE, FALSE = Constant(types.BOOLEAN, True), Constant(types.BOOLEAN, False)
_numbers = count(1)


def fresh(type: types.Type) -> Reference:
    return Reference(type, f"f{next(_numbers)}")


def text(value: str | None) -> Constant:
    return Constant(types.STRING, value)


def integer(value: int) -> Constant:
    return Constant(types.INTEGER, value)


def is_set(value: Expr) -> Expr:
    return call("not", call("isNull", value))


def holds(condition: Expr) -> Expr:
    """The condition, with null counted as false."""
    return call("iifNull", condition, FALSE)


def any_of(conditions: Iterable[Expr]) -> Expr:
    found = list(conditions) or [FALSE]
    return call("or", *found) if len(found) > 1 else found[0]


def fields_in(values: Iterable[Expr]) -> list[str]:
    found = (part.name for value in values for part in walk(value) if isinstance(part, Reference))
    return list(dict.fromkeys(found))


def rewrite(value: Expr, substitute: Callable[[Expr], Expr | None]) -> Expr:
    """From the top down. What `substitute` returns is not looked into."""
    return substitute(value) or with_parts(value, lambda part: rewrite(part, substitute))
