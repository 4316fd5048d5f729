"""Turns documents into the typed values of `model`."""

from dataclasses import field
from typing import ClassVar, Literal

from headrace.errors import DefinitionError, Problem, Where
from headrace.values import Json, JsonObject, find_name, member

from .documents import Document
from .model import REFERENCE_KEYS, Activity, Condition, Dataset, LinkedService, Pipeline, Trigger
from .parameters import declarations
from .shapes import Shape, read, refuse_near_misses

MAX_NESTING = 20
BODY_KEYS = ("activities", "ifTrueActivities", "ifFalseActivities", "defaultActivities")


class _Resource(Shape):
    harmless: ClassVar[tuple[str, ...]] = ("*", "description", "annotations")
    type: str
    type_properties: dict[str, Json] = field(default_factory=dict)


class _LinkedService(_Resource):
    harmless = (*_Resource.harmless, "parameters", "connectVia", "version")


class _Dependency(Shape):
    activity: str
    dependency_conditions: list[Condition] = field(default_factory=list)


class _Activity(_Resource):
    harmless = (
        *("*", "description", "userProperties", *REFERENCE_KEYS),
        *("sqlPool", "linkedService", "connectionSettings", "externalReferences"),
    )
    name: str
    depends_on: list[_Dependency] = field(default_factory=list)
    policy: dict[str, Json] = field(default_factory=dict)
    state: Literal["Active", "Inactive"] = "Active"
    on_inactive_mark_as: Literal["Succeeded", "Failed", "Skipped"] = "Succeeded"


class _Pipeline(Shape):
    harmless = (
        *("*", "activities", "parameters", "variables", "libraryVariables", "policy"),
        *("description", "annotations", "folder", "runDimensions"),
    )
    concurrency: int | None = None


class _Dataset(_Resource):
    harmless = (*_Resource.harmless, "parameters", "schema", "structure", "folder")
    linked_service_name: dict[str, Json]


class _Trigger(_Resource):
    runtime_state: str = "Stopped"
    pipelines: list[dict[str, Json]] = field(default_factory=list)
    pipeline: dict[str, Json] | None = None


def pipeline(document: Document) -> Pipeline:
    body, where = document.properties, document.where
    return Pipeline(
        name=document.name,
        activities=_activities(member(body, "activities"), where / "activities", depth=0),
        parameters=declarations(member(body, "parameters"), where / "parameters", "defaultValue"),
        variables=declarations(member(body, "variables"), where / "variables", "defaultValue"),
        concurrency=read(_Pipeline, body, where).concurrency or None,
        where=where,
    )


def dataset(document: Document) -> Dataset:
    body, where = document.properties, document.where
    resource = read(_Dataset, body, where)
    refuse_near_misses(resource.type_properties, ("location",), where / "typeProperties")
    return Dataset(
        name=document.name,
        type=resource.type,
        properties=resource.type_properties,
        linked_service=resource.linked_service_name,
        schema=member(body, "schema") or member(body, "structure"),
        parameters=declarations(member(body, "parameters"), where / "parameters", "defaultValue"),
        where=where / "typeProperties",
    )


def linked_service(document: Document) -> LinkedService:
    body, where = document.properties, document.where
    resource = read(_LinkedService, body, where)
    return LinkedService(
        name=document.name,
        type=resource.type,
        properties=resource.type_properties,
        parameters=declarations(member(body, "parameters"), where / "parameters", "defaultValue"),
        where=where / "typeProperties",
        lacks=document.lacks,
        named_by=document.named_by,
        connect_via=str(member(member(body, "connectVia"), "referenceName") or ""),
    )


def trigger(document: Document) -> Trigger:
    resource = read(_Trigger, document.properties, document.where)
    return Trigger(
        name=document.name,
        type=resource.type,
        properties=resource.type_properties,
        pipelines=(resource.pipeline,) if resource.pipeline else tuple(resource.pipelines),
        started=resource.runtime_state.lower() == "started",
        where=document.where,
    )


def _activities(listed: Json, where: Where, depth: int) -> tuple[Activity, ...]:
    if not isinstance(listed, list | None):
        raise DefinitionError(Problem(where, "Expected an array of activities."))
    if depth > MAX_NESTING:
        raise DefinitionError(Problem(where, f"Activities nest more than {MAX_NESTING} deep."))
    activities: list[Activity] = []
    problems: list[Problem] = []
    for index, body in enumerate(listed or ()):
        try:
            activities.append(_activity(body, where / index, depth))
        except DefinitionError as error:
            problems.extend(error.problems)
    if problems:
        raise DefinitionError(*problems)
    return tuple(activities)


def _activity(body: Json, where: Where, depth: int) -> Activity:
    activity = read(_Activity, body, where)
    properties = dict(activity.type_properties)
    bodies = _take_bodies(properties, where / "typeProperties", depth + 1)
    properties |= {key: value for key in REFERENCE_KEYS if (value := member(body, key))}
    depends_on: dict[str, frozenset[Condition]] = {}
    for dependency in activity.depends_on:
        earlier = depends_on.get(dependency.activity, frozenset())
        conditions = dependency.dependency_conditions or ["Succeeded"]
        depends_on[dependency.activity] = earlier.union(conditions)
    return Activity(
        name=activity.name,
        type=activity.type,
        properties=properties,
        policy=activity.policy,
        depends_on=depends_on,
        bodies=bodies,
        inactive_as=activity.on_inactive_mark_as if activity.state == "Inactive" else None,
        where=where,
    )


def _take_bodies(
    properties: JsonObject, where: Where, depth: int
) -> dict[str, tuple[Activity, ...]]:
    """Move nested activities out, so that what stays can be evaluated whole."""
    refuse_near_misses(properties, BODY_KEYS, where)
    bodies = {
        label: _activities(properties.pop(key), where / key, depth)
        for label in BODY_KEYS
        if (key := find_name(label, properties))
    }
    if (key := find_name("cases", properties)) and isinstance(cases := properties[key], list):
        properties[key] = [{"value": member(case, "value")} for case in cases]
        for index, case in enumerate(cases):
            refuse_near_misses(case, ("value", "activities"), where / key / index)
            inside = where / key / index / "activities"
            bodies[f"cases[{index}]"] = _activities(member(case, "activities"), inside, depth)
    return bodies
