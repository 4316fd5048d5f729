"""A factory's definitions as typed values.

`properties` is a resource's `typeProperties`. It stays JSON here because any part may be an
expression; whoever implements the type reads it into a `Shape` once it has been evaluated.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from headrace.errors import Where
from headrace.values import SECURE_TYPES, Json, JsonObject

from .shapes import Shape

Condition = Literal["Succeeded", "Failed", "Skipped", "Completed"]
REFERENCE_KEYS = ("inputs", "outputs", "linkedServiceName")


class Reference(Shape):
    """Names a dataset, linked service or pipeline, and gives its parameters."""

    reference_name: str
    parameters: dict[str, Json] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Declaration:
    """A parameter or variable. `type` is in lower case."""

    type: str
    default: Json = None
    required: bool = False
    """It has no default, not even null."""

    @property
    def is_secure(self) -> bool:
        return self.type in SECURE_TYPES


@dataclass(frozen=True, slots=True)
class Activity:
    name: str
    type: str
    properties: JsonObject
    """`typeProperties` without nested activities, plus the activity's own `inputs`, `outputs`
    and `linkedServiceName`."""
    policy: JsonObject
    depends_on: Mapping[str, frozenset[Condition]]
    bodies: Mapping[str, tuple[Activity, ...]]
    """Nested activities by the property that holds them, such as `ifTrueActivities`."""
    inactive_as: str | None
    where: Where

    @property
    def properties_where(self) -> Where:
        return self.where / "typeProperties"

    def holder_of(self, key: str) -> Where:
        """The place of the object that one of `properties` was written in."""
        return self.where if key in REFERENCE_KEYS else self.properties_where

    def walk(self) -> Iterator[Activity]:
        yield self
        for body in self.bodies.values():
            for activity in body:
                yield from activity.walk()


@dataclass(frozen=True, slots=True)
class Pipeline:
    name: str
    activities: tuple[Activity, ...]
    parameters: Mapping[str, Declaration]
    variables: Mapping[str, Declaration]
    concurrency: int | None
    where: Where

    def walk(self) -> Iterator[Activity]:
        for activity in self.activities:
            yield from activity.walk()


@dataclass(frozen=True, slots=True)
class LinkedService:
    name: str
    type: str
    properties: JsonObject = field(repr=False)
    parameters: Mapping[str, Declaration] = field(default_factory=dict)
    where: Where = Where("linked service")
    lacks: str | None = None
    named_by: str | None = None
    """Both as in `Document`."""
    connect_via: str = ""
    """The name of its integration runtime."""


@dataclass(frozen=True, slots=True)
class Dataset:
    name: str
    type: str
    properties: JsonObject
    linked_service: JsonObject = field(default_factory=dict)
    """A `Reference`, not yet read."""
    schema: Json = None
    """The dataset's `schema`, or the older `structure`."""
    parameters: Mapping[str, Declaration] = field(default_factory=dict)
    where: Where = Where("dataset")
    """The place of `properties`, as it is for a linked service."""
    written: JsonObject = field(default_factory=dict)
    """Once its `properties` are evaluated, what they were before."""


@dataclass(frozen=True, slots=True)
class Trigger:
    name: str
    type: str
    properties: JsonObject
    pipelines: tuple[JsonObject, ...]
    started: bool
    where: Where
