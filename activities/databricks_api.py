"""A run in Databricks, through its Jobs API."""

from typing import TYPE_CHECKING

import msgspec

from headrace.connectors.base import Access, Identity
from headrace.connectors.databricks import Databricks
from headrace.errors import HeadraceError
from headrace.runs.calls import Call
from headrace.runs.runner import ActivityFailure
from headrace.values import JsonObject, json_or_text

from .remote_api import Api
from .remote_jobs import Done, stated_cause

if TYPE_CHECKING:
    from .databricks_settings import RunSettings

_NOWHERE = "https://databricks.invalid"
"""For the outbox, where the linked service shows no domain."""
_ENDED = ("TERMINATED", "SKIPPED", "INTERNAL_ERROR")
_SUCCEEDED = ("SUCCESS", "SUCCESS_WITH_FAILURES")
_RUN_FAILED = "3204"


class State(msgspec.Struct):
    life_cycle_state: str = ""
    result_state: str = ""
    state_message: str = ""


class Run(msgspec.Struct):
    run_id: int
    state: State = msgspec.field(default_factory=State)
    run_page_url: str = ""
    start_time: int = 0
    end_time: int = 0
    attempt_number: int = 0
    tasks: list[Run] = []


class NotebookOutput(msgspec.Struct):
    result: str | None = None
    truncated: bool = False


class TaskOutput(msgspec.Struct):
    notebook_output: NotebookOutput = msgspec.field(default_factory=NotebookOutput)
    error: str = ""


class DatabricksRun:
    noun = "Databricks run"

    def __init__(self, settings: RunSettings, call: Call) -> None:
        self._settings = settings
        self._link = link = call.link(settings.linked_service_name)
        url = link.resolved(Databricks).url() if link.is_real else link.shown(Databricks).url()
        if link.is_real and not url:
            raise HeadraceError(f"The linked service '{link.name}' has no domain.")
        self._api = Api(call, link.name, f"{url or _NOWHERE}/api/2.2/jobs", self._sign)

    def start(self) -> int | Done:
        api, record = self._api, self._api.call.dispatch.record
        name = f"Headrace_{record.activity_name}_{record.activity_run_id}"
        path, body = self._settings.start(self._link.shown(Databricks), name)
        if api.goes_out(api.request("POST", path, body)):
            path, body = self._settings.start(self._link.resolved(Databricks), name)
        token = {"idempotency_token": record.activity_run_id}
        if started := api.send(api.request("POST", path, body | token), Run):
            return started.body.run_id
        return Done({"sandboxed": True, "runPageUrl": None, "runOutput": None})

    def outcome(self, run_id: int) -> JsonObject | None:
        remote = self._api.get(f"runs/get?run_id={run_id}", Run)
        if remote.state.life_cycle_state not in _ENDED:
            return None
        output: JsonObject = {
            "runId": remote.run_id,
            "runPageUrl": remote.run_page_url,
            "effectiveIntegrationRuntime": "Headrace",
            "executionDuration": max(remote.end_time - remote.start_time, 0) // 1000,
            "durationInQueue": {"integrationRuntimeQueue": 0},
        }
        latest_first = sorted(remote.tasks, key=lambda task: -task.attempt_number) or [remote]
        if remote.state.result_state not in _SUCCEEDED:
            raise self._failure(remote, latest_first, output)
        return self._with_value(latest_first[0], output) if self._settings.gives_value else output

    def cancel(self, run_id: int) -> None:
        self._api.send(self._api.request("POST", "runs/cancel", {"run_id": run_id}), dict)

    def _sign(self, identity: Identity) -> dict[str, str]:
        return self._link.resolved(Databricks).headers(Access(self._link.name, identity))

    def _output(self, task: Run) -> TaskOutput:
        return self._api.get(f"runs/get-output?run_id={task.run_id}", TaskOutput)

    def _with_value(self, task: Run, output: JsonObject) -> JsonObject:
        value = self._output(task).notebook_output
        if value.truncated:
            cut = "Databricks cut the notebook's exit value at 5 MB. Write it to a file instead."
            raise ActivityFailure(cut, code="OutputTooLarge", output=output)
        return (
            output if value.result is None else output | {"runOutput": json_or_text(value.result)}
        )

    def _failure(self, remote: Run, tasks: list[Run], output: JsonObject) -> ActivityFailure:
        state = remote.state
        failed = next((task for task in tasks if task.state.result_state == "FAILED"), None)
        try:
            cause = failed and self._output(failed).error
        except HeadraceError:  # The run's failure matters more than its detail.
            cause = None
        cause = stated_cause(cause or state.state_message)
        message = (
            f"The Databricks run ended as {state.result_state or state.life_cycle_state}: "
            f"{cause.rstrip('.')}. See {remote.run_page_url}"
        )
        return ActivityFailure(message, code=_RUN_FAILED, output=output | {"runError": cause})
