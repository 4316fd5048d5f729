"""A data flow as boxes and arrows, and the rows at one of its steps."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from headrace.dataflow.running import preview as flow_preview
from headrace.definitions.data_flow import DataFlow
from headrace.definitions.factory import Factory
from headrace.errors import HeadraceError
from headrace.runs.records import changed
from headrace.runs.runtime import Runtime
from headrace.secrets.redaction import Redactor
from headrace.values import Json, member

from .outlines import Box, Outline, Parameter, flaws, parameters, shown
from .probes import fresh_linker, limited
from .samples import ROWS_SHOWN, Column, Sample, cell


def outline(runtime: Runtime, name: str) -> Outline:
    factory = runtime.factory
    name, problems = factory.spelling("dataflow", name), flaws(runtime.problems("dataflow", name))
    bare = Outline(name=name, file=factory.file("dataflow", name), problems=problems)
    try:
        flow, found = factory.data_flow(name), flow_preview.outline(factory, name)
    except HeadraceError:
        return bare
    lines = Redactor().redact(flow.script).split("\n")
    ends = [step.line - 1 for step in found.steps[1:]]
    boxes = [
        Box(
            name=step.name,
            type=step.kind,
            after=_inputs(step),
            branches=list(step.branches),
            problems=[flaw for flaw in problems if f"step '{step.name}'" in flaw.message],
            properties="\n".join(lines[step.line - 1 : max(end, step.line)]),
        )
        for step, end in zip(found.steps, [*ends, len(lines)], strict=False)
    ]
    own = [
        Parameter(name=n, type=t, default=None, required=False) for n, t in found.parameters.items()
    ]
    return changed(
        bare,
        description=str(member(factory.document("dataflow", name).properties, "description") or ""),
        parameters=[*own, *_dataset_parameters(factory, flow)],
        boxes=boxes,
    )


def preview(runtime: Runtime, name: str, step: str, given: dict[str, str]) -> Sample:
    linker = fresh_linker(runtime, runtime.factory)
    with limited() as attempt:
        found = flow_preview.preview(linker, name, step, given, rows=ROWS_SHOWN, attempt=attempt)
    columns = [Column(column["name"], column["type"]) for column in found.columns]
    rows = [list(map(_cell, row, columns, strict=True)) for row in found.rows]
    if found.tags is not None:
        columns.insert(0, Column("", "marked for"))
        rows = [[tag, *row] for tag, row in zip(found.tags, rows, strict=True)]
    return Sample(columns=columns, rows=rows, more=found.more, warnings=found.warnings)


def _cell(value: Json, column: Column) -> str | None:
    """A decimal comes as a plain number, and is shown with its scale, as it would be written."""
    scale = re.fullmatch(r"decimal\(\d+,(\d+)\)", column.type)
    return f"{Decimal(str(value)):.{scale[1]}f}" if scale and value is not None else cell(value)


def _inputs(step: flow_preview.OutlineStep) -> dict[str, list[str]]:
    inputs: dict[str, list[str]] = {}
    for name, _, branch in (stream.partition("@") for stream in step.inputs):
        inputs.setdefault(name, []).extend([branch] if branch else [])
    return inputs


def _dataset_parameters(factory: Factory, flow: DataFlow) -> Iterator[Parameter]:
    for step in flow.steps.values():
        with suppress(HeadraceError):  # It is among the problems.
            if step.dataset:
                document = factory.document("dataset", step.dataset.reference_name)
                declared = shown(factory, document).dataset(document.name).parameters
                for each in parameters(declared):
                    yield changed(each, name=f"{step.name}.{each.name}", required=False)
