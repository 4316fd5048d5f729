"""A data flow's JSON: its script, and what each of its steps is connected to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from headrace.errors import DefinitionError, Problem, Where
from headrace.values import Json, JsonObject, find_name, member

from .documents import Document
from .model import Reference
from .shapes import Shape, read


class FlowReference(Shape):
    """Names a data flow or flowlet. Its datasets' and linked services' parameters go by step."""

    reference_name: str
    parameters: dict[str, Json] = field(default_factory=dict)
    dataset_parameters: dict[str, Json] = field(default_factory=dict)
    linked_service_parameters: dict[str, Json] = field(default_factory=dict)


class Step(Shape):
    harmless = ("description", "typeProperties", "schemaLinkedService")

    name: str
    dataset: Reference | None = None
    linked_service: Reference | None = None
    """That of an inline dataset."""
    rejected_data_linked_service: Reference | None = None
    flowlet: FlowReference | None = None
    script: str = ""
    """Early exports keep each statement with its step."""


class _Body(Shape):
    sources: list[Step] = field(default_factory=list)
    transformations: list[Step] = field(default_factory=list)
    sinks: list[Step] = field(default_factory=list)
    script: str = ""
    script_lines: list[str] = field(default_factory=list)
    udf_libraries: list[Reference] = field(default_factory=list)


class _Resource(Shape):
    harmless = ("*", "description", "annotations", "folder")

    type: Literal["MappingDataFlow", "Flowlet", "UDFLibrary"] = "MappingDataFlow"
    type_properties: _Body


@dataclass(frozen=True, slots=True)
class DataFlow:
    name: str
    type: str
    script: str
    steps: Mapping[str, Step]
    libraries: tuple[str, ...]
    where: Where
    """The place of the script."""


def parse_data_flow(document: Document) -> DataFlow:
    properties, where = document.properties, document.where
    if str(member(properties, "type")).lower() == "wranglingdataflow":
        message = (
            f"'{document.name}' is a WranglingDataFlow (Power Query), which isn't supported. "
            "Rewrite it as a mapping data flow."
        )
        raise DefinitionError(Problem(where / "type", message))
    resource = read(_Resource, properties, where)
    body = resource.type_properties
    steps = [*body.sources, *body.transformations, *body.sinks]
    written: JsonObject = member(properties, "typeProperties")
    key = find_name("scriptLines" if body.script_lines else "script", written)
    return DataFlow(
        name=document.name,
        type=resource.type,
        script="\n".join(body.script_lines) or body.script or "\n".join(s.script for s in steps),
        steps={step.name: step for step in steps},
        libraries=tuple(library.reference_name for library in body.udf_libraries),
        where=where / "typeProperties" / key if key else where / "typeProperties",
    )
