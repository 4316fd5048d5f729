"""Select and derive."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from ... import types
from ...expressions import member, structure
from ...expressions.scope import Scope
from ...expressions.tree import Expr
from ...syntax import FlowError
from ...syntax import tree as syntax
from ..fields import NOTHING
from ..graph import parts_of
from ..mapping import columns_made, duplicate_rules, mapped
from ..patterns import name_of, path_of
from ..step import Step
from ..stream import Stream


def select(step: Step) -> Stream:
    return mapped(step, step.rows, step.clause("mapColumn"), duplicate_rules(step))


def derive(step: Step) -> Stream:
    return _Derivation(step).planned()


class _Derivation:
    """Locals, `unfold` and `nextSequence` add to the rows before the columns are computed."""

    def __init__(self, step: Step) -> None:
        self._step, self._rows = step, step.rows
        self._plain = step.scope()
        self._scope = replace(self._plain, planned=self._planned)

    def planned(self) -> Stream:
        for local in locals_of(self._step):
            bound = self._step.bind(local.value, self._scope, column=f":{name_of(local.target)}")
            self._rows, (field,) = self._rows.computing([bound])
            self._scope = with_local(self._scope, local, field)
        made: dict[str, tuple[str, Expr]] = {}
        for node in self._step.expressions():
            for name, value in self._made(node, made):
                made[name.casefold()] = name, value
        return self._step.adding(self._rows, list(made.values()))

    def _made(self, node: syntax.Node, made: dict[str, tuple[str, Expr]]) -> list[tuple[str, Expr]]:
        if not (isinstance(node, syntax.Assignment) and isinstance(node.target, syntax.Member)):
            return [(one.name, one.value) for one in columns_made(self._step, [node], self._scope)]
        _, (root, *inner) = path_of(node.target, self._scope)
        existing = [(column.name, column.value) for column in self._scope.columns.named(root)]
        name, whole = made.get(root.casefold()) or (*existing, (root, NOTHING))[0]
        value = self._step.bind(node.value, self._scope, column=".".join([name, *inner]))
        return [(name, with_field(whole, inner, value))]

    def _planned(self, function: str, arguments: Sequence[Expr]) -> Expr | None:
        if function == "nextSequence":
            self._rows, field = self._rows.numbered()
            return field
        if function != "unfold":
            return self._plain.planned(function, arguments)
        if len(arguments) != 1 or arguments[0].type.name not in ("array", "null"):
            raise FlowError("unfold takes one array.")
        if arguments[0].type == types.NULL:
            return NOTHING
        array = self._step.environment.fetching(arguments[0])
        self._rows, field = self._rows.unnested(array, keep_empty=True)
        return field


def locals_of(step: Step) -> list[syntax.Assignment]:
    """The step's `name := value`, each after those that it uses."""
    found = {name_of(n.target): n for n in step.take(syntax.Assignment, lambda node: node.local)}
    uses = {
        name: [
            part.name
            for part in parts_of(local.value)
            if isinstance(part, syntax.Variable) and part.sigil == ":" and part.name in found
        ]
        for name, local in found.items()
    }
    try:
        return [found[name] for name in TopologicalSorter(uses).static_order()]
    except CycleError as error:
        name = error.args[1][0]
        raise FlowError(f"The local '{name}' depends on itself.", found[name].at) from None


def with_local(scope: Scope, local: syntax.Assignment, value: Expr) -> Scope:
    return replace(scope, locals={**scope.locals, name_of(local.target): value})


def with_field(whole: Expr, path: Sequence[str], value: Expr) -> Expr:
    """The structure with the field at `path` replaced or added."""
    if not path:
        return value
    if whole.type.name not in ("struct", "null"):
        raise FlowError(f"'{path[0]}' can't be set inside {whole.type}, which is no structure.")
    fields = {name.casefold(): (name, member(whole, name)) for name in whole.type.names}
    name, old = fields.get(path[0].casefold(), (path[0], NOTHING))
    fields[name.casefold()] = name, with_field(old, path[1:], value)
    return structure(list(fields.values()))
