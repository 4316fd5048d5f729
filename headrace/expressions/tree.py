"""The syntax tree. A position is an index into the string that holds the expression."""

from typing import NamedTuple


class Constant(NamedTuple):
    value: str | int | float | bool | None


class Call(NamedTuple):
    name: str
    arguments: tuple[Node, ...]
    position: int


class Step(NamedTuple):
    """`.key` or `[key]`; optional after a `?`."""

    key: Node
    optional: bool
    position: int


class Access(NamedTuple):
    target: Call
    steps: tuple[Step, ...]


class Interpolation(NamedTuple):
    parts: tuple[Node, ...]


type Node = Constant | Call | Access | Interpolation
