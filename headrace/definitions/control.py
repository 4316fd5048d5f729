"""The properties of the activities that the orchestrator carries out itself, and of policies."""

from dataclasses import field
from datetime import timedelta
from typing import Literal

from headrace.values import Json

from .model import Reference
from .shapes import Shape

MAX_ITEMS = 100_000
RETURN_VALUE = "pipelineReturnValue"
CALLS = ("ExecutePipeline", "InvokePipeline")
LOOPS = ("ForEach", "Until")
WRITES_VARIABLE = ("SetVariable", "AppendVariable")


class Policy(Shape):
    timeout: timedelta = timedelta(hours=12)
    retry: int = 0
    retry_interval_in_seconds: int = 30
    secure_input: bool = False
    secure_output: bool = False


class SetVariable(Shape):
    variable_name: str
    value: Json = None
    set_system_variable: bool = False


class AppendVariable(Shape):
    variable_name: str
    value: Json = None


class Filter(Shape):
    items: list[Json]
    condition: Json


class IfCondition(Shape):
    expression: bool


class Case(Shape):
    value: str


class Switch(Shape):
    on: str | None = None
    expression: str | None = None
    """ADF's documentation spells `on` this way."""
    cases: list[Case] = field(default_factory=list)


class ForEach(Shape):
    items: list[Json]
    is_sequential: bool = False
    batch_count: int = 20


class Until(Shape):
    expression: Json
    timeout: timedelta = timedelta(days=7)


class Wait(Shape):
    wait_time_in_seconds: float


class Fail(Shape):
    message: Json = None
    error_code: Json = None


class ExecutePipeline(Shape):
    pipeline: Reference
    parameters: dict[str, Json] = field(default_factory=dict)
    wait_on_completion: bool = False


class InvokePipeline(Shape):
    """Fabric's form of ExecutePipeline. The loader turns its `pipelineId` into `pipeline`."""

    harmless = ("workspaceId", "pipelineId", "pipelineName")
    operation_type: Literal["InvokeFabricPipeline"] = "InvokeFabricPipeline"
    pipeline: Reference
    parameters: dict[str, Json] = field(default_factory=dict)
    wait_on_completion: bool = False


CONTROL_ACTIVITIES: dict[str, type[Shape]] = {
    shape.__name__: shape
    for shape in (
        SetVariable,
        AppendVariable,
        Filter,
        IfCondition,
        Switch,
        ForEach,
        Until,
        Wait,
        Fail,
        ExecutePipeline,
        InvokePipeline,
    )
}
