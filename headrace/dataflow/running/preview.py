"""A data flow's steps, and the rows at any of them. Nothing is written."""

from collections.abc import Mapping
from dataclasses import dataclass

from headrace.connectors.attempt import Attempt
from headrace.connectors.links import Linker
from headrace.connectors.web import Web
from headrace.definitions.data_flow import FlowReference
from headrace.definitions.factory import Factory
from headrace.errors import HeadraceError, suggest
from headrace.values import Json, JsonObject, find_name

from ..syntax import parse_script
from ..types import STRING
from .site import Site
from .warnings import warnings
from .wiring import literal, wire

MOST_ROWS = 10_000


@dataclass(frozen=True, slots=True)
class OutlineStep:
    name: str
    kind: str
    """The script's word for it, such as source, derive or sink."""
    inputs: tuple[str, ...]
    """Its edges. Each is a step's name, or `step@branch`."""
    branches: tuple[str, ...]
    line: int


@dataclass(frozen=True, slots=True)
class Outline:
    name: str
    parameters: dict[str, str]
    """Their types."""
    steps: list[OutlineStep]


@dataclass(frozen=True, slots=True)
class Preview:
    step: str
    columns: list[JsonObject]
    """Each has a `name` and a `type`."""
    rows: list[list[Json]]
    """Lists, as two columns may share a name after a join."""
    tags: list[str] | None
    """What an alterRow has marked each row for."""
    more: bool
    sources: dict[str, JsonObject]
    """As in a run's metrics, for what was read."""
    warnings: list[str]
    """As in a run's output, for what was read."""


def outline(factory: Factory, flow: str) -> Outline:
    defined = factory.data_flow(flow)
    script = parse_script(defined.script)
    steps = [
        OutlineStep(step.name, step.transform, step.inputs, step.branches, step.at.line)
        for step in script.statements
    ]
    return Outline(defined.name, {each.name: str(each.type) for each in script.parameters}, steps)


def preview(
    linker: Linker,
    flow: str,
    step: str,
    parameters: Mapping[str, str],
    *,
    rows: int = 20,
    source_rows: int | None = None,
    attempt: Attempt | None = None,
) -> Preview:
    """A parameter of type string is taken as it is, and any other as an expression.

    One named `Step.name` goes to that step's dataset or linked service.
    """
    from headrace.rows.json_rows import to_values

    from .computation import Computation

    if not 0 <= rows <= MOST_ROWS:
        raise HeadraceError(f"A preview has at most {MOST_ROWS:,} rows. Write more to a sink.")
    attempt, web = attempt or Attempt(), Web(linker.links)
    wiring = wire(linker.factory, _reference(linker.factory, flow, parameters))
    site = Site(wiring, linker, attempt, lambda request: web.open(request, attempt, ()))
    with Computation(site, sampled=True, most_rows=source_rows) as computation:
        stream = computation.plan(step).preview
        assert stream is not None
        # More rows than are shown, so that for a small source the counts are a run's.
        found: list[list[Json]] = []
        for batch in computation.engine.rows(computation.first_rows(stream, MOST_ROWS + 1)):
            wanted = batch.slice(0, rows + 1 - len(found))
            found += map(list, zip(*map(to_values, wanted.columns), strict=True))
        said = list(warnings(computation.figures()))
    shown = found[:rows]
    tags = [row.pop() for row in shown]
    return Preview(
        step=step,
        columns=[{"name": column.name, "type": str(column.type)} for column in stream.columns],
        tags=None if stream.marks.tag is None else tags,
        rows=shown,
        more=len(found) > rows,
        sources={name: source.figures() for name, source in computation.sources.items()},
        warnings=said,
    )


def _reference(factory: Factory, flow: str, given: Mapping[str, str]) -> FlowReference:
    declared, steps = outline(factory, flow).parameters, factory.data_flow(flow).steps
    values, by_step = {}, dict[str, Json]()
    for name, value in given.items():
        step, _, inner = name.partition(".")
        if inner and (known := find_name(step, steps)):
            by_step.setdefault(known, {})[inner] = value
        elif known := find_name(name, declared):
            values[known] = literal(value) if declared[known] == str(STRING) else value
        else:
            hint = suggest(name, declared) or " Give a dataset's as Step.name."
            raise HeadraceError(f"The data flow has no parameter '{name}'.{hint}")
    return FlowReference(
        reference_name=flow,
        parameters=values,
        dataset_parameters=by_step,
        linked_service_parameters={step: {"linkedService": v} for step, v in by_step.items()},
    )
