"""A data flow with all that it refers to: flowlets, function libraries and its caller's values."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from headrace.definitions.data_flow import DataFlow, FlowReference, Step
from headrace.definitions.factory import Factory
from headrace.definitions.model import Reference
from headrace.errors import HeadraceError
from headrace.values import Json, member

from ..plan import Flow

_MOST_FLOWLETS = 500


@dataclass(frozen=True, slots=True)
class Wiring:
    name: str
    flow: Flow
    steps: Mapping[str, Step]
    """By the names that a plan uses: `step`, or `step/inner` inside a flowlet."""


def wire(factory: Factory, reference: FlowReference) -> Wiring:
    steps: dict[str, Step] = {}
    used = 0

    def flow_of(reference: FlowReference, prefix: str, callers: tuple[str, ...]) -> Flow:
        nonlocal used
        defined = factory.data_flow(reference.reference_name)
        _require_type(defined, "Flowlet" if callers else "MappingDataFlow")
        if defined.name in callers:
            raise HeadraceError(f"The flowlet '{defined.name}' uses itself.")
        if (used := used + 1) > _MOST_FLOWLETS or len(callers) > 20:
            raise HeadraceError(f"A data flow may use {_MOST_FLOWLETS} flowlets, 20 deep.")
        libraries = [factory.data_flow(name) for name in defined.libraries]
        for library in libraries:
            _require_type(library, "UDFLibrary")
        flowlets = {}
        for name, step in defined.steps.items():
            steps[prefix + name] = _given(step, reference)
            if step.flowlet:
                inner = _with_callers(step.flowlet, name, reference)
                flowlets[name] = flow_of(inner, f"{prefix}{name}/", (*callers, defined.name))
        parameters = {name: _expression(value) for name, value in reference.parameters.items()}
        return Flow(defined.script, parameters, flowlets, [each.script for each in libraries])

    return Wiring(reference.reference_name, flow_of(reference, "", ()), steps)


def literal(value: Json) -> str:
    """A JSON value as a data flow expression."""
    if value is None or isinstance(value, bool):
        return "null()" if value is None else f"{str(value).lower()}()"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return f"[{', '.join(f'{literal(k)} -> {literal(v)}' for k, v in value.items())}]"
    if isinstance(value, int | float) and math.isfinite(value):
        return repr(value)
    return "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"


def _expression(value: Json) -> str:
    """Text is an expression already, which is why a pipeline puts quotes around its strings."""
    if member(value, "type") in ("Expression", "SecureString"):
        value = member(value, "value")
    return value if isinstance(value, str) else literal(value)


def _require_type(defined: DataFlow, wanted: str) -> None:
    if defined.type != wanted:
        raise HeadraceError(f"'{defined.name}' is a {defined.type}, but a {wanted} is needed here.")


def _given(step: Step, caller: FlowReference) -> Step:
    services = member(caller.linked_service_parameters, step.name)
    return replace(
        step,
        dataset=_with(step.dataset, member(caller.dataset_parameters, step.name)),
        linked_service=_with(step.linked_service, member(services, "linkedService")),
        rejected_data_linked_service=_with(
            step.rejected_data_linked_service, member(services, "rejectedDataLinkedService")
        ),
    )


def _with(reference: Reference | None, given: Json) -> Reference | None:
    if reference is None or not isinstance(given, dict):
        return reference
    return replace(reference, parameters=reference.parameters | given)


def _with_callers(flowlet: FlowReference, step: str, caller: FlowReference) -> FlowReference:
    """An activity gives a flowlet's datasets their parameters under the step that uses it."""

    def merged(own: dict[str, Json], callers: dict[str, Json]) -> dict[str, Json]:
        given = member(callers, step)
        return own | given if isinstance(given, dict) else own

    return replace(
        flowlet,
        dataset_parameters=merged(flowlet.dataset_parameters, caller.dataset_parameters),
        linked_service_parameters=merged(
            flowlet.linked_service_parameters, caller.linked_service_parameters
        ),
    )
