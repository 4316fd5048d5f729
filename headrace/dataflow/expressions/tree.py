"""Typed expressions. Every name is resolved, and every conversion is written out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..syntax import FlowError
from ..types import Type

MAX_DEPTH = 150
MAX_SIZE = 200_000
MAX_TYPE_DEPTH, MAX_TYPE_SIZE = 100, 50_000


@dataclass(frozen=True, slots=True)
class Expr:
    type: Type
    depth: int = field(default=1, init=False, repr=False, compare=False)
    size: int = field(default=1, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.type.depth > MAX_TYPE_DEPTH or self.type.size > MAX_TYPE_SIZE:
            raise FlowError(
                f"This value passes the limit of {MAX_TYPE_DEPTH} levels or {MAX_TYPE_SIZE:,} "
                "fields in all. Keep only the fields that are needed."
            )
        if children := self.children:
            object.__setattr__(self, "depth", 1 + max(child.depth for child in children))
            object.__setattr__(self, "size", 1 + sum(child.size for child in children))
            if self.depth > MAX_DEPTH or self.size > MAX_SIZE:
                raise FlowError(
                    f"This expression passes the limit of {MAX_DEPTH} nested operations or "
                    f"{MAX_SIZE:,} in all. Split it over several steps."
                )

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()


@dataclass(frozen=True, slots=True)
class Constant(Expr):
    value: Any
    """A Python value: arrays are lists, maps and structures are dicts, times are naive UTC."""

    def __hash__(self) -> int:
        return hash((self.type, repr(self.value)))


@dataclass(frozen=True, slots=True)
class Reference(Expr):
    """A column of the rows being read, by a name that the plan made up, such as `c17`."""

    name: str
    relation: str | None = None


@dataclass(frozen=True, slots=True)
class Variable(Expr):
    """A lambda's argument."""

    name: str


@dataclass(frozen=True, slots=True)
class Lambda(Expr):
    """Its type is that of its body."""

    variables: tuple[str, ...]
    body: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)


@dataclass(frozen=True, slots=True)
class Place:
    """Where a value is worked out, for the error or the count that it may lead to."""

    step: str = ""
    column: str = ""
    source: str = ""
    row: Reference | None = None
    """The number of the row in `source` that this row comes from."""


@dataclass(frozen=True, slots=True)
class Apply(Expr):
    """A function or operator, by its documented name."""

    function: str
    arguments: tuple[Expr, ...]
    place: Place = field(default=Place(), kw_only=True, repr=False, compare=False)

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments


OnMisfit = Literal["fail", "count", "null"]


@dataclass(frozen=True, slots=True)
class Conversion(Apply):
    """A value in another type. The arguments are the value, a format, a locale and maybe a zone."""

    exact: bool = False
    """Whether a value that would be cut doesn't fit. A decimal rounds to its scale."""
    on_misfit: OnMisfit = "fail"
    """A value that doesn't fit fails the flow, or becomes null and is counted, or is only null."""
    tested_fields: frozenset[str] = frozenset()
    """The paths inside the result, such as `.price`, at which it is counted rather than failing."""

    @property
    def children(self) -> tuple[Expr, ...]:
        return (*self.arguments, self.place.row) if self.place.row else self.arguments


@dataclass(frozen=True, slots=True)
class Aggregate(Apply):
    """A function of many rows: an aggregate, or in a window any window function."""

    condition: Expr | None = None

    @property
    def children(self) -> tuple[Expr, ...]:
        return (*self.arguments, self.condition) if self.condition else self.arguments


@dataclass(frozen=True, slots=True)
class CacheRead(Apply):
    """`sink#lookup(keys)`, `mlookup`, `output` or `outputs`."""

    sink: str


def walk(root: Expr) -> Iterator[Expr]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending.extend(reversed(node.children))


def with_parts(value: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The expression with `change` applied to each of its own arguments."""
    if isinstance(value, Lambda):
        return replace(value, body=change(value.body))
    if isinstance(value, Aggregate) and value.condition:
        value = replace(value, condition=change(value.condition))
    if isinstance(value, Apply):
        return replace(value, arguments=tuple(map(change, value.arguments)))
    return value


def is_constant(root: Expr) -> bool:
    """Whether it has one value, which no row is needed for."""
    bound: set[str] = set()
    for node in walk(root):
        if isinstance(node, Lambda):
            bound.update(node.variables)
        elif (
            isinstance(node, Reference | Aggregate)
            or (isinstance(node, Variable) and node.name not in bound)
            or (isinstance(node, Apply) and node.function in ("random", "uuid"))
        ):
            return False
    return True
