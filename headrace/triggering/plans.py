"""A factory's triggers as typed values. One that is broken harms no other."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import msgspec

from headrace.definitions.factory import Factory
from headrace.definitions.model import Trigger
from headrace.definitions.shapes import Shape, read
from headrace.errors import DefinitionError, Problem, Where, suggest
from headrace.values import Json, JsonObject, find_name, member

from .filters import read_blob_filter, read_custom_filter
from .reading import errors_at, require
from .recurrence import read_recurrence
from .tumbling import Tumbling, read_tumbling

TUMBLING = "TumblingWindowTrigger"
RULES: dict[str, Callable[[Trigger, Where], object]] = {
    "ScheduleTrigger": lambda trigger, where: read_recurrence(trigger.properties, where),
    TUMBLING: lambda trigger, where: read_tumbling(trigger.name, trigger.properties, where),
    "BlobEventsTrigger": lambda trigger, where: read_blob_filter(trigger.properties, where),
    "CustomEventsTrigger": lambda trigger, where: read_custom_filter(trigger.properties, where),
}


class _PipelineReference(Shape):
    harmless = ("name",)
    reference_name: str


class _Call(Shape):
    pipeline_reference: _PipelineReference
    parameters: dict[str, Json] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Call:
    pipeline: str
    parameters: JsonObject = field(repr=False)
    where: Where


@dataclass(frozen=True, slots=True)
class Plan[R]:
    """A trigger that has been read: the rule that says when it fires, and what it then calls."""

    name: str
    type: str
    rule: R
    calls: tuple[Call, ...]
    started: bool
    """As its definition has it."""
    digest: str
    """Changes when the rule does."""
    state: int = 0
    """The number of the stored state that fits its pipelines' targets. See `targets`."""
    other_states: dict[int, bool] = field(default_factory=dict)
    """For each, whether what was done there reached every service that is real now."""

    @property
    def key(self) -> str:
        return self.name.casefold()

    @property
    def state_key(self) -> str:
        return f"{self.key}/{self.state}" if self.state else self.key

    def states_that_count(self) -> list[Plan[R]]:
        """The trigger in each other state whose work mustn't be done again."""
        return [replace(self, state=n) for n, counts in self.other_states.items() if counts]


@dataclass(frozen=True, slots=True)
class Catalog:
    """Both are by the trigger's name in lower case."""

    plans: dict[str, Plan[Any]]
    broken: dict[str, tuple[Problem, ...]]

    def having[R](self, rule: type[R]) -> list[Plan[R]]:
        return [plan for plan in self.plans.values() if isinstance(plan.rule, rule)]


@lru_cache(maxsize=4)
def catalog(factory: Factory) -> Catalog:
    found = Catalog({}, {})
    for name in factory.names("trigger"):
        try:
            found.plans[name.casefold()] = _plan(factory, name)
        except DefinitionError as error:
            found.broken[name.casefold()] = error.problems
    return found


def _plan(factory: Factory, name: str) -> Plan[Any]:
    trigger = factory.trigger(name)
    if (kind := find_name(trigger.type, RULES)) is None:
        hint = suggest(trigger.type, RULES, cutoff=0.85)
        message = f"Triggers of type '{trigger.type}' aren't supported.{hint}"
        raise DefinitionError(Problem(trigger.where / "type", message))
    rule = RULES[kind](trigger, trigger.where / "typeProperties")
    is_single = member(factory.document("trigger", name).properties, "pipeline")
    calls = tuple(
        _call(call, trigger.where / "pipeline" if is_single else trigger.where / "pipelines" / n)
        for n, call in enumerate(trigger.pipelines)
    )
    if isinstance(rule, Tumbling):
        require(len(calls) < 2, trigger.where, "A tumbling window trigger starts one pipeline.")
        for dependency in rule.dependencies:
            with errors_at(dependency.where):
                upstream = factory.trigger(dependency.trigger)
            message = f"'{upstream.name}' isn't a tumbling window trigger."
            require(find_name(upstream.type, [TUMBLING]), dependency.where, message)
    digest = hashlib.sha256(msgspec.json.encode(trigger.properties, order="sorted")).hexdigest()
    return Plan(trigger.name, kind, rule, calls, trigger.started, digest[:12])


def _call(given: JsonObject, where: Where) -> Call:
    call = read(_Call, given, where)
    return Call(call.pipeline_reference.reference_name, call.parameters, where)
