"""Which columns a script tests, so that a conversion may give them null rather than fail.

ADF documents `toInteger` and its kin as giving null, which a later step then looks for. This goes
by names in the script, so that a preview, which plans no later step, agrees with a run.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from ..syntax import tree as syntax
from .graph import Graph, parts_of

ANY_COLUMN = "$"
ERROR_ROWS = "#errors"
_TYPES = "(boolean|byte|short|integer|long|float|double|decimal|date|timestamp)"
_ERROR_FUNCTIONS = ("iserror", "haserror", "asserterrormessages")
_ERROR_OPTIONS = ("outputAssertFailedRows", "ignoreAssertFailedRows")


class NullTests:
    """The columns that a script tests for null or for whether they convert.

    Names are in lower case, and a field's is its path: `order.price`.
    """

    def __init__(self, graph: Graph, beyond: frozenset[str] = frozenset()) -> None:
        """`beyond` are those tested after a flowlet."""
        self.inputs: set[str] = set()
        """The columns of which the script asks anywhere whether they convert."""
        self.after = dict.fromkeys(graph.statements, beyond)
        """By step, the columns that a later step tests for null."""
        before = {
            name: [graph.makers[each].name for each in statement.inputs if each in graph.makers]
            for name, statement in graph.statements.items()
        }
        with suppress(CycleError):  # The planner reports it.
            for name in reversed(list(TopologicalSorter(before).static_order())):
                parts = list(parts_of(graph.statements[name]))
                self.inputs.update(_inputs_tested(parts))
                own = {*_results_tested(parts)}
                # Of its own results, a step sees only its locals.
                self.after[name] |= {each for each in own if each.startswith(":")}
                tested = own | self.after[name] | {*_renamed(parts, self.after[name])}
                for earlier in before[name]:
                    self.after[earlier] |= tested


def _arguments_tested(parts: Iterable[syntax.Node]) -> Iterator[syntax.Node]:
    for part in parts:
        if isinstance(part, syntax.Call):
            if part.name.lower() in ("isnull", "notnull", "expecttrue"):
                yield from part.arguments[:1]
            elif part.name.lower() in ("coalesce", "iifnull"):
                yield from part.arguments[:-1]


def _results_tested(parts: list[syntax.Node]) -> Iterator[str]:
    for argument in _arguments_tested(parts):
        yield from _names(argument)
    for part in parts:
        match part:
            case syntax.Call(name) if name.lower() in _ERROR_FUNCTIONS:
                yield ERROR_ROWS
            case syntax.Option(key, syntax.Literal(True)) if key in _ERROR_OPTIONS:
                yield ERROR_ROWS


def _inputs_tested(parts: list[syntax.Node]) -> Iterator[str]:
    inside = (part for argument in _arguments_tested(parts) for part in parts_of(argument))
    for prefix, calls in (("is", parts), ("to", inside)):
        for call in calls:
            if isinstance(call, syntax.Call) and re.fullmatch(prefix + _TYPES, call.name.lower()):
                yield from (name for first in call.arguments[:1] for name in _names(first))


def _renamed(parts: Iterable[syntax.Node], tested: frozenset[str]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, syntax.Assignment) and _path(part.target) in tested:
            yield from filter(None, [_path(part.value)])


def _names(node: syntax.Node) -> set[str]:
    parts = list(parts_of(node))
    parents = {id(part.parent) for part in parts if isinstance(part, syntax.Member)}
    return {path for part in parts if id(part) not in parents and (path := _path(part))}


def _path(node: syntax.Node) -> str | None:
    match node:
        case syntax.Name(name) | syntax.Call("byName", (syntax.Literal(str(name)), *_)):
            return name.casefold()
        case syntax.Member(parent, name):
            return f"{_path(parent)}.{name.casefold()}"
        case syntax.Index(parent):
            return _path(parent)
        case syntax.Variable("$", "$"):
            return ANY_COLUMN
        case syntax.Variable(":", name):
            return f":{name.casefold()}"
    return None
