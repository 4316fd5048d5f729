"""The SynapseNotebook activity, through the workspace's API for running notebooks."""

from dataclasses import field
from typing import Literal

from headrace.connectors.base import Access
from headrace.connectors.workspaces import SynapseArtifacts
from headrace.definitions.model import Reference
from headrace.definitions.shapes import Shape
from headrace.expressions import to_text
from headrace.runs.calls import Call
from headrace.values import Json, JsonObject, member

from .remote_api import Api
from .remote_jobs import Done, JobSettings, NotebookParameter, abandon, as_sent, ended_as, run

__all__ = ["Settings", "abandon", "run"]
_VERSION = "?api-version=2022-03-01-preview"
_NOWHERE = "https://synapse.invalid"
"""For the outbox, as a workspace's own files don't show its endpoint."""
_ENDED = ("succeeded", "failed", "cancelled", "canceled", "timedout")
_NODES = {
    "Small": (4, "28g"),
    "Medium": (8, "56g"),
    "Large": (16, "112g"),
    "XLarge": (32, "224g"),
    "XXLarge": (64, "400g"),
}
Size = Literal["Small", "Medium", "Large", "XLarge", "XXLarge"]


class Artifact(Shape):
    reference_name: str


class Authentication(Shape):
    type: Literal["MSI"] = "MSI"


class Settings(JobSettings):
    harmless = ("snapshot",)  # It keeps a picture of the run, for Synapse Studio.

    linked_service_name: Reference
    notebook: Artifact
    spark_pool: Artifact | None = None
    parameters: dict[str, NotebookParameter] = field(default_factory=dict)
    authentication: Authentication | None = None
    driver_size: Size | None = None
    executor_size: Size | None = None
    num_executors: int | None = None
    conf: dict[str, Json] = field(default_factory=dict)
    configuration_type: Literal["Default", "Customized"] = "Default"
    spark_config: dict[str, Json] = field(default_factory=dict)

    def job(self, call: Call) -> _NotebookRun:
        return _NotebookRun(self, call)

    def body(self) -> JsonObject:
        given = self.conf | self.spark_config
        conf = {key: to_text(value) for key, value in given.items() if value is not None}
        session: JsonObject = {"numExecutors": self.num_executors, "conf": conf}
        for node, size in (("driver", self.driver_size), ("executor", self.executor_size)):
            if size:
                session[f"{node}Cores"], session[f"{node}Memory"] = _NODES[size]
        body = {
            "notebook": self.notebook.reference_name,
            "sparkPool": self.spark_pool and self.spark_pool.reference_name,
            "parameters": as_sent(self.parameters),
            "sessionOptions": {key: value for key, value in session.items() if value},
        }
        return {key: value for key, value in body.items() if value}


class _NotebookRun:
    noun = "Synapse notebook run"

    def __init__(self, settings: Settings, call: Call) -> None:
        link = call.link(settings.linked_service_name)
        workspace = link.readable(SynapseArtifacts)
        if link.is_real and not workspace.endpoint:
            raise Access.lacking(link.name, "endpoint")
        url = f"{(workspace.endpoint or _NOWHERE).rstrip('/')}/notebooks/runs"
        self._api, self._settings = Api(call, link.name, url, workspace.headers), settings

    def start(self) -> str | Done:
        run_id = self._api.call.dispatch.record.activity_run_id
        request = self._api.request("PUT", f"{run_id}{_VERSION}", self._settings.body())
        if self._api.send_once(request, dict):
            return run_id
        return Done({"sandboxed": True, **_output({"exitValue": None})})

    def outcome(self, run_id: str) -> JsonObject | None:
        result = member(self._api.get(f"{run_id}{_VERSION}", dict), "result")
        if (status := str(member(result, "runStatus"))).lower() not in _ENDED:
            return None
        if status.lower() != "succeeded":
            raise ended_as(self, status, member(member(result, "error"), "evalue"), _output(result))
        return _output(result)

    def cancel(self, run_id: str) -> None:
        self._api.send(self._api.request("POST", f"{run_id}/cancel{_VERSION}"), dict)


def _output(result: Json) -> JsonObject:
    """Pipelines read `output.status.Output.result.exitValue`."""
    return {"status": {"Output": {"result": result}}}
