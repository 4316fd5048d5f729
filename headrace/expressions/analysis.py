"""What can be known about a definition's expressions without evaluating them."""

from collections.abc import Iterator
from dataclasses import dataclass

from headrace.errors import Problem, Where
from headrace.values import Json

from .faults import Fault
from .functions import resolve
from .parser import parse
from .templates import is_template, is_template_key, is_wrapper
from .tree import Access, Call, Constant, Interpolation, Node, Step


@dataclass(frozen=True, slots=True)
class Mention:
    """One use of `pipeline()`, `variables(name)` or another accessor."""

    where: Where
    accessor: str
    """Spelled as `Scope.lookup` receives it."""
    name: str | None
    """The argument, when it is literal text."""
    path: tuple[str, ...]
    """The property names that follow, up to the first index, computed or optional step."""

    def may_name(self, name: str) -> bool:
        """One whose name is itself an expression may name anything."""
        return self.name is None or self.name.casefold() == name.casefold()


def mentions(unevaluated: Json) -> Iterator[Mention]:
    return (found for found in analyse(unevaluated, Where("")) if isinstance(found, Mention))


def analyse(value: Json, where: Where) -> Iterator[Problem | Mention]:
    """The problems and mentions in all of `value`, in the order written."""
    for source, place in _templates(value, where):
        try:
            tree = parse(source)
        except Fault as fault:
            yield Problem(place, fault.explain(source))
            continue
        for call, steps in _calls(tree):
            try:
                function = resolve(call)
            except Fault as fault:
                yield Problem(place, fault.explain(source))
                continue
            if function.is_accessor:
                name = _literal_text(call.arguments[0]) if call.arguments else None
                yield Mention(place, function.name, name, tuple(_path(steps)))


def _templates(value: Json, where: Where) -> Iterator[tuple[str, Where]]:
    pending = [(value, where)]
    while pending:
        value, where = pending.pop()
        if isinstance(value, str):
            if is_template(value):
                yield value, where
        elif is_wrapper(value):
            pending.append((value["value"], where))
        elif isinstance(value, dict):
            for key, item in reversed(value.items()):
                pending.append((item, where / key))
                if is_template_key(key):
                    pending.append((key, where / key))
        elif isinstance(value, list):
            pending.extend((value[index], where / index) for index in reversed(range(len(value))))


def _calls(node: Node, steps: tuple[Step, ...] = ()) -> Iterator[tuple[Call, tuple[Step, ...]]]:
    """Each call in a tree, with the steps that follow it."""
    children: tuple[Node, ...] = ()
    match node:
        case Call():
            yield node, steps
            children = node.arguments
        case Access():
            yield from _calls(node.target, node.steps)
            children = tuple(step.key for step in node.steps)
        case Interpolation():
            children = node.parts
    for child in children:
        yield from _calls(child)


def _path(steps: tuple[Step, ...]) -> Iterator[str]:
    for step in steps:
        if step.optional or (name := _literal_text(step.key)) is None:
            return
        yield name


def _literal_text(node: Node) -> str | None:
    return node.value if isinstance(node, Constant) and isinstance(node.value, str) else None
