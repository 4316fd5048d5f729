"""What the activities of one pipeline run, or of one loop iteration, can see."""

import uuid
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from headrace.definitions.model import Activity
from headrace.errors import suggest
from headrace.expressions import ExpressionError, Scope
from headrace.runs.messages import EarlierResults, Message
from headrace.runs.records import ActivityRun, iteration_scope
from headrace.runs.system import timestamp
from headrace.values import Json, JsonObject, find_name

from .execution import Execution
from .flows import Flow
from .variables import Variables

_NO_EARLIER_RESULTS = EarlierResults()


class Result(Message, kw_only=True, frozen=True):
    record: ActivityRun
    """With the real output, and no input."""
    counts_as: str
    """Succeeded, Failed or Skipped: what dependencies see."""
    secure: bool = False
    secrets: frozenset[str] = frozenset()
    masked: bool = False
    """A rerun kept it from the run log, which lacks its secrets."""


class Item(Message, kw_only=True, frozen=True):
    value: Json
    secure: bool = False


class Position(Message, kw_only=True, frozen=True):
    scope: str = "top"
    iteration: tuple[int, ...] = ()
    item_keys: tuple[str, ...] = ()

    def inside(self, loop: Activity, index: int, key: str) -> Position:
        return Position(
            scope=iteration_scope(self.scope, loop.name, index),
            iteration=(*self.iteration, index),
            item_keys=(*self.item_keys, key),
        )


@dataclass
class Frame(Scope):
    execution: Execution
    perform: Callable[[Activity, Frame], Flow[Result]]
    """Runs one activity. Held here because containers and activities call each other."""
    variables: Variables
    results: ChainMap[str, Result]
    """By activity name in lower case."""
    position: Position
    item: Item | None = None
    container: str | None = None
    earlier: EarlierResults = _NO_EARLIER_RESULTS

    def with_item(self, value: Json, secure: bool) -> Frame:
        return replace(self, item=Item(value=value, secure=secure))

    def now(self) -> datetime:
        return self.execution.now()

    def new_guid(self) -> uuid.UUID:
        return uuid.UUID(self.execution.context.new_uuid())

    def lookup(self, accessor: str, name: str | None = None) -> Json:
        match accessor:
            case "pipeline":
                return self.execution.plan.system
            case "variables":
                return self.variables.get(self.variable_name(str(name)))
            case "activity":
                return self._activity(str(name))
            case "item" if self.item:
                return self.item.value
            case "trigger":
                return self.execution.plan.trigger
            case "triggerBody":
                return self.execution.plan.trigger.get("outputs", {}).get("body")
        return super().lookup(accessor, name)

    def variable_name(self, name: str) -> str:
        declared = self.execution.pipeline.variables
        if (known := find_name(name, declared)) is None:
            raise ExpressionError(f"There is no variable '{name}'.{suggest(name, declared)}")
        return known

    def _activity(self, name: str) -> JsonObject:
        if (result := self.results.get(name.casefold())) is None:
            raise ExpressionError(
                f"The activity '{name}' has no result here. An activity can read only those "
                "that it depends on, and none inside a ForEach that it is outside of."
            )
        record = result.record
        if record.status == "Inactive":
            return {"status": record.status}
        start, end = record.activity_run_start, record.activity_run_end or record.activity_run_start
        passed = record.status == "Succeeded"
        return {
            "status": record.status,
            "output": record.output,
            "error": record.error.to_json() if record.error else None,
            "StatusCode": 200 if passed else 400,
            "ExecutionStatus": "Pass" if passed else "Fail",
            "ExecutionStartTime": timestamp(start),
            "ExecutionEndTime": timestamp(end),
            "Duration": _time_span(end - start),
            "ActivityRunId": record.activity_run_id,
            "ActivityType": record.activity_type,
            "PipelineRunId": record.pipeline_run_id,
            "PipelineName": self.execution.pipeline.name,
        }


def _time_span(span: timedelta) -> str:
    days = f"{span.days}." if span.days else ""
    return f"{days}{datetime.min + timedelta(0, span.seconds, span.microseconds):%H:%M:%S.%f}0"
