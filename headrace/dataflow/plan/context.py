"""What planning is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any, Protocol

from ..expressions.scope import Evaluator
from ..expressions.tree import Expr
from ..syntax import FlowError, FlowUnsupported, Position
from ..syntax.tree import Declaration
from ..types import Type
from .stream import Stream


class _Unknown(Enum):
    VALUE = "unknown"


UNKNOWN = _Unknown.VALUE
"""When checking: the value of an option that depends on a parameter or on data."""


class NotKnown(Exception):
    """When checking: planning asked for the value of a parameter, or for data."""


@dataclass(frozen=True, slots=True)
class Flow:
    script: str
    parameters: Mapping[str, str] = field(default_factory=dict)
    """As expression text. A flowlet's may use the parameters of the flow around it."""
    flowlets: Mapping[str, Flow] = field(default_factory=dict)
    """By the name of the step that uses each."""
    libraries: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Partitioning:
    kind: str
    count: int
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A source or sink, as the script sets it."""

    name: str
    options: Mapping[str, Any]
    columns: tuple[Declaration, ...]
    partitioning: Partitioning | None
    at: Position
    places: Mapping[str, Position]

    def error(self, text: str, option: str | None = None, unsupported: bool = False) -> FlowError:
        kind = FlowUnsupported if unsupported else FlowError
        return kind(text, self.places.get(option or "", self.at), self.name)


@dataclass(frozen=True, slots=True)
class Sink:
    endpoint: Endpoint
    rows: Stream
    unmapped: tuple[str, ...]
    """Columns of `rows` that only name or partition files, and aren't to be written."""

    @property
    def tagged(self) -> bool:
        return self.rows.marks.tag is not None

    @property
    def asserted(self) -> bool:
        return bool(self.rows.marks.failures)


SourceOpener = Callable[[Endpoint], Sequence[tuple[str, Type]]]


class Backend(Protocol):
    """Planning goes in stages where it depends on data, and asks for that here."""

    def evaluate(self, values: Sequence[Expr]) -> list[Any]: ...

    def rows(self, stream: Stream, limit: int) -> list[tuple[Any, ...]]: ...


@dataclass(slots=True)
class Plan:
    sources: list[Endpoint] = field(default_factory=list)
    sinks: list[Sink] = field(default_factory=list)
    preview: Stream | None = None
    errors: list[FlowError] = field(default_factory=list)
    """Only `check` collects them."""


@dataclass(frozen=True, slots=True)
class Context:
    """What a flow shares with its flowlets."""

    evaluate: Evaluator
    now: datetime
    open_source: SourceOpener | None = None
    backend: Backend | None = None
    plan: Plan = field(default_factory=Plan)
    row_numbers: dict[Expr, str] = field(default_factory=dict)
    """The fields that number the rows of a source, each with its source."""

    @property
    def is_checking(self) -> bool:
        return self.backend is None
