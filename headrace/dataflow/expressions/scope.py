"""What an expression can see. The planner supplies it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from headrace.errors import suggest

from ..syntax import FlowError
from ..syntax import tree as syntax
from ..types import Type
from .tree import Expr

Evaluator = Callable[[Sequence[Expr]], list[Any]]
"""The values of expressions that read no rows. The back end provides it."""


class Unworkable(FlowError):
    """The back end failed on an expression."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"This can't be worked out: {reason}.")
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    value: Expr
    stream: str = ""
    """What `stream` is in a pattern."""
    origin: str = ""
    """The step that made it."""
    qualifiers: frozenset[str] = frozenset()
    """Other streams than those two that may stand before its `@`."""
    drifted: bool = False

    @property
    def type(self) -> Type:
        return self.value.type

    def is_in(self, stream: str) -> bool:
        known = (self.stream, self.origin, *self.qualifiers)
        return stream.casefold() in (name.casefold() for name in known)


class Columns:
    """Columns in order, and by name in any letter case, or else without the spaces around it."""

    def __init__(self, columns: Iterable[Column] = ()) -> None:
        self.all = tuple(columns)
        self._by_name: dict[str, list[Column]] = {}
        self._padded: dict[str, list[Column]] = {}
        for column in self.all:
            self._by_name.setdefault(name := column.name.casefold(), []).append(column)
            if name != name.strip():
                self._padded.setdefault(name.strip(), []).append(column)

    def __iter__(self) -> Iterator[Column]:
        return iter(self.all)

    def named(self, name: str, stream: str | None = None) -> list[Column]:
        key, bare = name.casefold(), name.strip().casefold()
        found = self._by_name.get(key) or self._by_name.get(bare) or self._padded.get(bare, [])
        return [column for column in found if not stream or column.is_in(stream)]

    def resolve(self, name: str, stream: str | None = None) -> Column:
        """The one column that `name` or `stream@name` means."""
        found = self.named(name, stream)
        if not found:
            place = f" in '{stream}'" if stream else ""
            known = (column.name for column in self if not stream or column.is_in(stream))
            raise FlowError(f"There is no column '{name}'{place}.{suggest(name, known)}")
        preferences: tuple[Callable[[Column], bool], ...] = (
            lambda column: not column.drifted,
            lambda column: column.name == name,
            lambda column: column.stream == stream,
            lambda column: column.origin == stream,
        )
        for preferred in preferences:
            found = list(filter(preferred, found)) or found
        if len(found) > 1:
            choices = " or ".join(f"{column.stream}@{column.name}" for column in found[:4])
            raise FlowError(f"More than one column is named '{name}'. Write {choices}.")
        return found[0]


@dataclass(frozen=True, slots=True)
class Pattern:
    """The column that an `each` is looking at."""

    column: Column
    position: int
    side: Literal["match", "name", "value"]
    """`$$` is the column's value on the value side, and else its name."""
    groups: tuple[str, ...] = ()
    """`$1` and on, from `patternMatch`."""


@dataclass(frozen=True, slots=True)
class Cache:
    """A cached sink."""

    row: Type
    keys: tuple[Type, ...]


def _no_hook(name: str, *_: object) -> None:
    return None


@dataclass(frozen=True, slots=True)
class Scope:
    evaluator: Evaluator
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    columns: Columns = field(default_factory=Columns)
    parameters: Mapping[str, Expr] = field(default_factory=dict)
    locals: Mapping[str, Expr] = field(default_factory=dict)
    functions: Mapping[str, syntax.Function] = field(default_factory=dict)
    pattern: Pattern | None = None
    rows: Literal["one", "group", "window"] = "one"
    """Whether aggregate functions, or those and window functions, are allowed."""
    cache: Callable[[str], Cache | None] = _no_hook
    planned: Callable[[str, Sequence[Expr]], Expr | None] = _no_hook
    """Binds the functions that only the plan can answer, such as `isMatch` and `hasError`."""
    expand: Callable[[syntax.Call, Scope], Iterable[tuple[str, Expr]]] | None = None
    """The fields that an `each` inside `@(…)` stands for."""
    variables: tuple[Mapping[str, Expr], ...] = ()
    """The arguments of the lambdas around the expression, outermost first."""
