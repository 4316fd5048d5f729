"""The relational operations that every transformation comes down to.

Nodes know fields, which have unique generated names. What users call them is up to `Stream`.
Only a `Stored` node is read more than once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..expressions.tree import Aggregate, CacheRead, Expr
from ..syntax import Position

JoinKind = Literal["inner", "left", "right", "full", "semi", "anti", "mark"]


@dataclass(frozen=True, slots=True)
class SortKey:
    value: Expr
    descending: bool = False
    nulls_first: bool = True

    def reversed(self) -> SortKey:
        return SortKey(self.value, not self.descending, not self.nulls_first)


Order = tuple[SortKey, ...]


@dataclass(frozen=True, slots=True)
class Frame:
    """Offsets from the current row, in rows or in values of the sort key. None is unbounded."""

    unit: Literal["rows", "range"]
    start: int | None
    end: int | None


@dataclass(frozen=True, slots=True)
class Over:
    partition: tuple[Expr, ...] = ()
    order: Order = ()
    frame: Frame | None = None
    """Without one, from the partition's start to the last row that ties with the current one."""
    within: Order = ()
    """For functions such as `last`, the order inside the frame, where `order` leaves ties."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Node:
    pass


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Scan(Node):
    """A source's columns by position. The last one numbers its rows."""

    source: str
    fields: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Project(Node):
    """Adds fields."""

    input: Node
    values: Mapping[str, Expr]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Filter(Node):
    input: Node
    condition: Expr


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Join(Node):
    left: Node
    right: Node
    kind: JoinKind
    condition: Expr
    right_fields: frozenset[str]
    mark: str = ""
    """The kind `mark` keeps each left row once, and this field says whether it has a match."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Group(Node):
    input: Node
    keys: tuple[str, ...]
    values: Mapping[str, Aggregate]
    order: Order
    """In which `first`, `last` and `collect` see the rows."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Window(Node):
    """Adds fields."""

    input: Node
    values: Mapping[str, tuple[Aggregate, Over]]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Union(Node):
    inputs: tuple[Node, ...]
    values: Mapping[str, tuple[Expr, ...]]
    """For each field, its value in each input."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Unnest(Node):
    """A row for each item of an array, with the item and its index as new fields."""

    input: Node
    array: Expr
    item: str
    index: str
    keep_empty: bool
    """Whether a null or empty array counts as one null item."""


@dataclass(frozen=True, slots=True)
class Guard:
    """Fails the flow with the first `message` that isn't null."""

    message: Expr
    order: Order
    step: str
    at: Position


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Stored(Node):
    """Computed once, in full, before anything reads it."""

    input: Node
    fields: tuple[str, ...]
    guard: Guard | None = None


@dataclass(frozen=True, slots=True)
class Fetch(CacheRead):
    """The field `value` of the one row of `table` whose `keys` equal the arguments, or null."""

    table: Stored
    keys: tuple[str, ...]
    value: str


@dataclass(frozen=True, slots=True)
class Delimiters:
    column: str
    quote: str
    escape: str
    null: str
    header: bool


Format = Delimiters | Literal["xml"]


@dataclass(frozen=True, slots=True)
class Document(Expr):
    """Text read into a value whose leaves are text, or a value written as text.

    It is only ever the whole value of a field, and only delimited text is written this way.
    """

    direction: Literal["read", "write"]
    value: Expr
    format: Format

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.value,)
