"""One statement being planned: its inputs, its arguments, and their meaning."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ..expressions import bind, bind_condition, constant
from ..expressions.scope import Column, Scope
from ..expressions.tree import Constant, Expr, Place, Reference
from ..syntax import FlowError, FlowUnsupported, located
from ..syntax import tree as syntax
from .context import UNKNOWN, NotKnown
from .environment import Environment, Visible
from .fields import NOTHING
from .marks import Marks
from .nodes import Order, SortKey
from .patterns import structure_fields
from .placing import Placing
from .stream import Stream

_KINDS = {bool: "true or false", int: "a whole number", str: "text", list: "an array"}
_TUNING = ("broadcast", "partitionBy")
"""These tell Spark how to spread the work, and change no result."""


class Step:
    """Arguments are taken as they are understood, and `finish` refuses any that are left."""

    def __init__(
        self,
        statement: syntax.Statement,
        inputs: Sequence[Stream],
        environment: Environment,
        branches_read: int,
    ) -> None:
        self.branches_read = branches_read
        self.statement, self.inputs, self.environment = statement, inputs, environment
        self.name = statement.name
        self.context = environment.context
        self.is_blind = False
        """When checking: a pattern couldn't be followed, so that no column is certain."""
        self._left = list(statement.arguments)

    @property
    def rows(self) -> Stream:
        return self.inputs[0]

    def take[N: syntax.Node](
        self, kind: type[N], wanted: Callable[[N], bool] = lambda _: True
    ) -> list[N]:
        found = [node for node in self._left if isinstance(node, kind) and wanted(node)]
        taken = set(map(id, found))
        self._left = [node for node in self._left if id(node) not in taken]
        return found

    def clauses(self, *names: str) -> list[syntax.Call]:
        return self.take(syntax.Call, lambda call: call.name in names)

    def clause(self, name: str) -> tuple[syntax.Node, ...]:
        """The arguments of `name(…)`."""
        return tuple(argument for found in self.clauses(name) for argument in found.arguments)

    def declarations(self, name: str) -> tuple[syntax.Declaration, ...]:
        """The columns of `name(a as string, …)`."""
        return tuple(expect(n, syntax.Declaration, "`name as type`") for n in self.clause(name))

    def expressions(self) -> list[syntax.Node]:
        """All that is left but options."""
        return self.take(
            syntax.Node, lambda node: not (isinstance(node, syntax.Option) or _is_tuning(node))
        )

    def option[T](self, key: str, kind: type[T], default: T, among: Collection[T] = ()) -> T:
        found = self.take(syntax.Option, lambda option: option.key == key)
        value = self.constant(found[-1].value) if found else None
        if value is None or value is UNKNOWN:
            return default
        if not isinstance(value, kind):
            raise FlowError(f"'{key}' takes {_KINDS[kind]}.", found[-1].at)
        if among and value not in among:
            known = ", ".join(map(str, among))
            text = f"{key}: {value!r} isn't supported in {self.statement.transform}. Use {known}."
            raise FlowUnsupported(text, found[-1].at)
        return value

    def flag(self, key: str, *, default: bool = False) -> bool:
        return self.option(key, bool, default)

    def finish(self) -> None:
        for node in self._left:
            if _is_tuning(node):
                continue
            transform = self.statement.transform
            if name := _name_of(node):
                raise FlowUnsupported(f"'{name}' isn't supported in {transform}.", node.at)
            raise FlowError(f"A {transform} takes no such argument.", node.at)

    def scope(self, *streams: Stream, takes_first: bool = False, **settings: Any) -> Scope:
        """Over the given streams, or else the first input."""
        streams = streams or tuple(self.inputs[:1])
        columns = [column for stream in streams for column in stream.columns]
        is_open = any(stream.is_open for stream in streams)
        scope = self.environment.scope(Visible(columns, is_open=is_open, takes_first=takes_first))
        planned = partial(_marked, [stream.marks for stream in streams], scope)
        expand = _not_known if self.context.is_checking else structure_fields
        scope = replace(scope, planned=planned, expand=expand)
        return replace(self.environment.parameters.within(scope), **settings)

    def bind(
        self, node: syntax.Node, scope: Scope, *, condition: bool = False, column: str = ""
    ) -> Expr:
        """`column` is the one that the value is for."""
        try:
            with located(node.at):
                bound = (bind_condition if condition else bind)(node, scope)
                return self.environment.fetching(self.placed(bound, column))
        except NotKnown:
            return NOTHING

    def placed(self, value: Expr, column: str) -> Expr:
        """The value, whose errors and counts now name this step, a column and a source's row."""
        return self._placing.placed(value, column)

    @property
    def tested_later(self) -> frozenset[str]:
        return self.environment.null_tests.after[self.name]

    @cached_property
    def _placing(self) -> Placing:
        place, sources = Place(self.environment.prefix + self.name), self.context.row_numbers
        numbers = [key.value for rows in self.inputs for key in rows.order if key.value in sources]
        if len(self.inputs) == len(numbers) == 1 and isinstance(numbers[0], Reference):
            place = replace(place, source=sources[numbers[0]], row=numbers[0])
        return Placing(
            place,
            {column.value: column.name for rows in self.inputs for column in rows.columns},
            self.environment.null_tests.inputs,
            self.tested_later,
            groups_rows=self.statement.transform in ("aggregate", "pivot"),
        )

    def condition(self, scope: Scope) -> Expr:
        """The step's one condition."""
        found = self.expressions()
        if len(found) != 1:
            raise FlowError(f"A {self.statement.transform} takes one condition.")
        return self.bind(found[0], scope, condition=True)

    def constant(self, node: syntax.Node) -> Any:
        if isinstance(node, syntax.Literal):
            return node.value
        if isinstance(node, syntax.Map):  # The values of an option's map may differ in type.
            pairs = [(self.constant(key), self.constant(value)) for key, value in node.entries]
            return UNKNOWN if any(UNKNOWN in pair for pair in pairs) else dict(pairs)
        try:
            with located(node.at):
                return constant(node, self.scope())
        except NotKnown:
            return UNKNOWN

    def sort_keys(self, scope: Scope) -> Order:
        """From `asc(value, nullsFirst)` and `desc(…)`."""
        keys = []
        for key in self.clauses("asc", "desc"):
            if len(key.arguments) not in (1, 2):
                raise FlowError(f"Write {key.name}(value, nullsFirst).", key.at)
            value, *nulls = key.arguments
            nulls_first = self.constant(nulls[0]) if nulls else key.name == "asc"
            keys.append(SortKey(self.bind(value, scope), key.name == "desc", nulls_first is True))
        return tuple(keys)

    def column(self, name: str, value: Expr, *, drifted: bool = False) -> Column:
        return Column(name, value, self.name, self.name, drifted=drifted)

    def adding(self, rows: Stream, made: Sequence[tuple[str, Expr]]) -> Stream:
        """Each new column takes the place of one with its name, or else comes last."""
        rows, fields = rows.computing(value for _, value in made)
        new = {n.casefold(): self.column(n, f) for (n, _), f in zip(made, fields, strict=True)}
        names, columns = set(new), []
        for column in rows.columns:
            folded = column.name.casefold()
            if folded in new:
                columns.append(new.pop(folded))
            else:  # A second column of that name, from a join, now needs its stream's name.
                columns.append(replace(column, drifted=True) if folded in names else column)
        return rows.showing([*columns, *new.values()])


def expect[N: syntax.Node](node: syntax.Node, kind: type[N], form: str) -> N:
    if not isinstance(node, kind):
        raise FlowError(f"Expected {form} here.", node.at)
    return node


def _name_of(node: syntax.Node) -> str | None:
    if isinstance(node, syntax.Option):
        return node.key
    return node.name if isinstance(node, syntax.Call) else None


def _is_tuning(node: syntax.Node) -> bool:
    return _name_of(node) in _TUNING


def _not_known(each: syntax.Call, scope: Scope) -> list[tuple[str, Expr]]:
    """A pattern in a structure may match what drifts in."""
    raise NotKnown


def _marked(
    marks: Sequence[Marks], scope: Scope, function: str, arguments: Sequence[Expr]
) -> Expr | None:
    if not marks:
        return None
    if function == "assertErrorMessages":
        return marks[0].messages(scope)
    if function == "hasError":
        return marks[0].failed(*arguments[:1])
    place = arguments[0].value if arguments and isinstance(arguments[0], Constant) else 1
    return marks[1 if place == 2 and len(marks) > 1 else 0].test(function)
