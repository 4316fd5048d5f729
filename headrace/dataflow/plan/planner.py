"""Plans a script statement by statement, and the flowlets that it uses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from headrace.errors import suggest

from ..expressions import convert
from ..expressions.scope import Evaluator
from ..syntax import FlowError, FlowUnsupported, located, parse_library, parse_script
from ..syntax.tree import Call, Function, Statement
from .context import Backend, Context, Flow, NotKnown, Plan, SourceOpener
from .environment import Environment
from .fields import NOTHING
from .graph import Graph, outputs_of, readers
from .mapping import duplicate_rules, mapped
from .marks import Marks
from .nodes import Scan
from .null_tests import NullTests
from .parameters import Parameters
from .patterns import is_pattern
from .step import Step
from .steps import TRANSFORMATIONS, Transformation
from .stream import Stream

_UNKNOWN_ROWS = Stream(Scan("", ()), (), marks=Marks(matched=NOTHING), is_open=True)
"""When checking: what follows a step that couldn't be planned."""
_MOST_ORDER_KEYS = 32
"""Joins and unions add up their inputs' keys, which would double with each split and reunion."""


def plan(
    flow: Flow,
    open_source: SourceOpener,
    backend: Backend,
    step: str | None = None,
    now: datetime | None = None,
) -> Plan:
    """Every sink, or for a preview the one stream `step`. Only the sources needed are opened."""
    context = Context(backend.evaluate, now or datetime.now(UTC), open_source, backend)
    planner = _Planner(flow, context)
    if step is None:
        planner.run(planner.graph.of_kind("sink", "compose"))
    else:
        planner.is_preview = True
        context.plan.preview = planner.run([planner.graph.maker(step)], [step])[step]
    places = {name: place for place, name in enumerate(planner.graph.statements)}
    context.plan.sinks.sort(key=lambda sink: places.get(sink.endpoint.name.partition("/")[0], 0))
    return context.plan


def check(flow: Flow, evaluate: Evaluator) -> Plan:
    """Plans from projections alone, for any parameters, and collects what is certainly wrong."""
    context = Context(evaluate, datetime.now(UTC))
    try:
        planner = _Planner(flow, context)
        planner.run(planner.graph.of_kind("sink", "compose") or planner.graph.of_kind("output"))
    except FlowError as error:
        context.plan.errors.append(error)
    return context.plan


class _Planner:
    def __init__(
        self,
        flow: Flow,
        context: Context,
        outer: Step | None = None,
        arriving: Sequence[Stream] = (),
    ) -> None:
        script = parse_script(flow.script)
        self._flow, self._context, self._outer = flow, context, outer
        self._arriving = dict(enumerate(arriving))
        self._readers: Counter[str] = Counter()
        self.graph = Graph(script.statements)
        self.is_preview = False
        functions = [
            *(f for text in flow.libraries for f in _library(text)),
            *script.functions,
        ]
        self._environment = Environment(
            context,
            Parameters(
                script.parameters,
                None if context.is_checking else flow.parameters,
                outer.environment.parameters if outer else None,
            ),
            {function.name: function for function in functions},
            NullTests(self.graph, outer.tested_later if outer else frozenset()),
            f"{outer.environment.prefix}{outer.name}/" if outer else "",
        )
        self._transformations = TRANSFORMATIONS | {
            "compose": Transformation(self._compose, 0, None),
            "input": Transformation(self._input, 0, 0),
            "output": Transformation(_output),
        }

    def run(self, last: Sequence[Statement], read: Sequence[str] = ()) -> dict[str, Stream]:
        """The streams that lead to `last`. The caller will read those named in `read`."""
        statements = self.graph.leading_to(last)
        self._readers = readers(statements)
        self._readers.update(read)
        streams: dict[str, Stream] = {}
        for statement in statements:
            inputs = [streams[name] for name in statement.inputs]
            made = self._checked(statement, inputs)
            for name, rows in zip(outputs_of(statement), made, strict=True):
                rows = rows.known_as(name)
                if len(rows.order) > _MOST_ORDER_KEYS:
                    rows, _ = rows.numbered()
                streams[name] = rows.stored() if self._readers[name] > 1 else rows
        return streams

    def _checked(self, statement: Statement, inputs: list[Stream]) -> list[Stream]:
        name = self._environment.prefix + statement.name
        try:
            with located(statement.at, name):
                return self._planned(statement, inputs)
        except FlowError as error:
            if not self._context.is_checking:
                raise
            self._context.plan.errors.append(error)
        except NotKnown:
            pass
        if statement.transform == "sink":
            self._environment.caches[statement.name] = None
        return [_UNKNOWN_ROWS] * len(outputs_of(statement))

    def _planned(self, statement: Statement, inputs: list[Stream]) -> list[Stream]:
        transformation = self._transformation(statement)
        names = outputs_of(statement)
        step = Step(statement, inputs, self._environment, sum(n in self._readers for n in names))
        made = transformation.plan(step)
        step.finish()
        if isinstance(made, Stream):
            made = [made]
            if statement.branches:
                raise FlowError(f"A {statement.transform} has no branches.")
        if step.is_blind:
            return [_UNKNOWN_ROWS] * len(made)
        if self._context.is_checking and _has_pattern(statement):  # It may match what drifts in.
            return [replace(rows, is_open=True) for rows in made]
        return made

    def _transformation(self, statement: Statement) -> Transformation:
        kind = statement.transform
        if kind == "call":
            raise FlowUnsupported("The external call transformation isn't supported.")
        if kind not in self._transformations:
            hint = suggest(kind, TRANSFORMATIONS)
            raise FlowUnsupported(f"The transformation '{kind}' isn't supported.{hint}")
        _, least, most = found = self._transformations[kind]
        count = len(statement.inputs)
        if count < least or (most is not None and count > most):
            wanted = f"at least {least}" if count < least else f"at most {most}"
            raise FlowError(f"This {kind} has {count} incoming streams, and takes {wanted}.")
        return found

    def _compose(self, step: Step) -> list[Stream]:
        composition = step.option("composition", str, step.name)
        if step.name not in self._flow.flowlets:
            raise FlowError(
                f"The data flow's JSON names no flowlet for this step ('{composition}')."
            )
        mappings = [clause.arguments for clause in step.clauses("mapColumn")]
        skips = duplicate_rules(step)
        arriving = [
            mapped(step, rows, mappings[place] if place < len(mappings) else (), skips)
            for place, rows in enumerate(step.inputs)
        ]
        inner = _Planner(self._flow.flowlets[step.name], self._context, step, arriving)
        inner.is_preview = self.is_preview
        if len(arriving) != (count := len(inner.graph.of_kind("input"))):
            raise FlowError(f"The flowlet has {count} inputs, and is given {len(arriving)}.")
        outputs = [statement.name for statement in inner.graph.of_kind("output")]
        names = step.statement.branches or outputs[:1]
        for name in names:
            if name not in outputs:
                raise FlowError(f"The flowlet has no output '{name}'.{suggest(name, outputs)}")
        read = [
            n
            for n, outer in zip(names, outputs_of(step.statement), strict=False)
            if outer in self._readers
        ]
        last = [inner.graph.statements[name] for name in read]
        if not self.is_preview:
            last += inner.graph.of_kind("sink", "compose")
        streams = inner.run(last, read)
        return [streams.get(name, _UNKNOWN_ROWS) for name in names] or [_UNKNOWN_ROWS]

    def _input(self, step: Step) -> Stream:
        declared = step.declarations("output")
        place = step.option("order", int, self.graph.of_kind("input").index(step.statement))
        allows_drift = step.flag("allowSchemaDrift", default=not declared)
        step.flag("validateSchema")
        if not self._outer and not self._context.is_checking:
            raise FlowError("A flowlet runs only as a step of a data flow.")
        if self._outer and place not in self._arriving:
            raise FlowError(f"No incoming stream is left for the input with order {place}.")
        rows = self._arriving.pop(place, _UNKNOWN_ROWS)
        columns, made = step.scope(rows).columns, []
        for column in declared:
            with located(column.at):
                value = columns.resolve(column.name).value
                value = convert(value, column.type, *column.formats[:2], exact=True)
                made.append((column.name, step.placed(value, column.name)))
        names = {column.name.casefold() for column in declared}
        others = [c for c in rows.columns if allows_drift and c.name.casefold() not in names]
        rows = step.adding(rows.showing(()), made)
        return rows.showing([*rows.columns, *others])


def _library(text: str) -> Sequence[Function]:
    try:
        return parse_library(text)
    except FlowError as error:
        raise FlowError(f"In a function library: {error}") from None


def _output(step: Step) -> Stream:
    step.declarations("input")
    step.flag("allowSchemaDrift")
    return mapped(step, step.rows, step.clause("mapColumn"), duplicate_rules(step))


def _has_pattern(statement: Statement) -> bool:
    clauses = (node.arguments for node in statement.arguments if isinstance(node, Call))
    return any(is_pattern(node) for nodes in (statement.arguments, *clauses) for node in nodes)
