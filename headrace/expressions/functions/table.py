"""Reads a function's entry from its Python definition: name, annotations and docstring."""

from collections.abc import Callable
from typing import Any, NamedTuple

from headrace.values import Json

from ..scope import ExpressionError, Scope
from ..text import describe
from .kinds import Kind, kind_of

ACCESSORS = "Run values"


class Parameter(NamedTuple):
    name: str
    kind: Kind
    optional: bool
    repeats: bool

    def convert(self, value: Json, scope: Scope) -> Any:
        """What the function gets for a value whose type doesn't fit as it is."""
        if (converted := self.kind.convert(value, scope)) is None:
            expected = f"{self.kind.description} for '{self.name}'"
            raise ExpressionError(f"Expected {expected}, but found {describe(value)}.")
        return converted

    def __str__(self) -> str:
        return f"{self.name}, ..." if self.repeats else self.name + "?" * self.optional


class Function(NamedTuple):
    name: str
    """As ADF's documentation spells it."""
    group: str
    summary: str
    parameters: tuple[Parameter, ...]
    takes_scope: bool
    body: Callable[..., Json]

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    @property
    def is_accessor(self) -> bool:
        return self.group == ACCESSORS

    def accepts(self, count: int) -> bool:
        if count > len(self.parameters):
            return any(parameter.repeats for parameter in self.parameters)
        return all(parameter.optional for parameter in self.parameters[count:])

    def parameter(self, index: int) -> Parameter:
        return self.parameters[min(index, len(self.parameters) - 1)]


class Group:
    """A decorator that collects functions. `def to_lower(text: str)` defines `toLower(text)`.

    A first parameter named `scope` receives the Scope, and `*values` takes one or more.
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self.members: list[Function] = []

    def __call__[Body: Callable[..., Json]](self, body: Body) -> Body:
        self.add(_camel_case(body.__name__), body, body.__doc__ or "")
        return body

    def alias(self, name: str, body: Callable[..., Json]) -> None:
        self.add(name, body, f"Another name for `{_camel_case(body.__name__)}`.")

    def add(self, name: str, body: Callable[..., Json], summary: str) -> None:
        # `inspect.signature` would double the time that this package takes to import.
        annotations, fixed = body.__annotations__, body.__code__.co_argcount
        required = fixed - len(body.__defaults__ or ())
        parameters = tuple(
            Parameter(_camel_case(key), kind_of(hint), required <= index < fixed, index == fixed)
            for index, (key, hint) in enumerate(annotations.items())
            if key not in ("scope", "return")
        )
        takes_scope = "scope" in annotations
        self.members.append(Function(name, self.title, summary, parameters, takes_scope, body))


def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))
