"""Reviews a data flow: its script is planned without data, and its sources and sinks checked."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from headrace.datasets import kind_of
from headrace.definitions.data_flow import FlowReference, Step
from headrace.definitions.documents import Document
from headrace.definitions.factory import NotDefined
from headrace.definitions.model import Dataset, Reference
from headrace.definitions.references import literal
from headrace.errors import DefinitionError, HeadraceError, Problem, Where
from headrace.expressions import is_dynamic
from headrace.values import Json, member

from .findings import Findings

if TYPE_CHECKING:
    from headrace.dataflow.plan import Endpoint
    from headrace.dataflow.running.ends import Role

    from .resources import Resources


class _ReportedElsewhere(Exception):
    pass


def review_data_flow(resources: Resources, document: Document, found: Findings) -> None:
    """Flowlets and function libraries are checked as part of the flows that use them."""
    from headrace.dataflow.plan import check
    from headrace.dataflow.running.wiring import wire
    from headrace.dataflow.sql.constants import evaluate

    # Its datasets get their parameters from the activity that runs it.
    resources.follow(document.properties, document.where, found, checks_given=False)
    with found.noting(document.where), suppress(NotDefined):
        flow = resources.factory.data_flow(document.name)
        if flow.type != "MappingDataFlow":
            return
        wiring = wire(resources.factory, FlowReference(reference_name=flow.name))
        planned = check(wiring.flow, evaluate)
        found.problems += (Problem(flow.where, str(error)) for error in planned.errors)
        ends: list[tuple[Endpoint, Role]] = [(source, "source") for source in planned.sources]
        ends += [(sink.endpoint, "sink") for sink in planned.sinks]
        for endpoint, role in ends:
            with found.noting(flow.where), suppress(_ReportedElsewhere):
                step = wiring.steps.get(endpoint.name)
                _review_end(resources, endpoint, role, step, flow.where, found)


def check_call(resources: Resources, reference: Json, where: Where) -> Iterator[Problem]:
    """That an activity names a flow which can run, and gives its datasets their parameters."""
    from headrace.dataflow.running.wiring import wire

    given = {
        key: member(reference, key) for key in ("datasetParameters", "linkedServiceParameters")
    }
    try:
        flow = resources.factory.data_flow(literal(member(reference, "referenceName")) or "")
        if flow.type != "MappingDataFlow":
            yield Problem(where, f"'{flow.name}' is a {flow.type}, which only a data flow can use.")
        if not all(
            isinstance(value, dict | None) and not is_dynamic(value) for value in given.values()
        ):
            return
        caller = FlowReference(
            reference_name=flow.name,
            dataset_parameters=given["datasetParameters"] or {},
            linked_service_parameters=given["linkedServiceParameters"] or {},
        )
        steps = wire(resources.factory, caller).steps.values()
    except HeadraceError:  # The flow's own review reports it.
        return
    found = Findings()
    for step in steps:
        for used, kind in ((step.dataset, "Dataset"), (step.linked_service, "LinkedService")):
            if used:
                written = {"referenceName": used.reference_name, "parameters": used.parameters}
                resources.follow(written | {"type": f"{kind}Reference"}, where, found)
    yield from (problem for problem in found.problems if problem not in found.defects)


def _review_end(
    resources: Resources,
    endpoint: Endpoint,
    role: Role,
    step: Step | None,
    where: Where,
    found: Findings,
) -> None:
    from headrace.dataflow.running.ends import end_of

    def dataset_of(reference: Reference) -> Dataset:
        try:
            kind_of((dataset := resources.factory.dataset(reference.reference_name)).type)
        except HeadraceError:
            raise _ReportedElsewhere from None
        return dataset

    end, document = end_of(endpoint, role, step, dataset_of), None
    if step and step.dataset:
        document = resources.factory.document("dataset", end.dataset.name)
    elif end.kind in ("files", "delta", "tables"):
        needed = "database" if end.kind == "tables" else "store"
        resources.check_kind(end.dataset.linked_service, needed, where, found)
    for fault in end.faults():
        if not isinstance(fault, DefinitionError):
            found.add(where, str(fault))
        elif not (document and document.is_unfilled(fault.problems[0].where)):
            found.problems += fault.problems
