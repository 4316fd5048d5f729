"""Fabric's notebook activity, TridentNotebook, through the Job Scheduler API."""

from dataclasses import field

from headrace.connectors.workspaces import Fabric
from headrace.definitions.model import Reference
from headrace.runs.calls import Call
from headrace.values import JsonObject, member

from .remote_api import Api
from .remote_jobs import (
    Done,
    JobSettings,
    NotebookParameter,
    abandon,
    as_sent,
    ended_as,
    located_id,
    run,
    url_segment,
)

__all__ = ["Settings", "abandon", "run"]


class Settings(JobSettings):
    harmless = ("sessionTag",)  # It lets notebooks share a Spark session, to start sooner.

    linked_service_name: Reference
    notebook_id: str
    workspace_id: str = ""
    parameters: dict[str, NotebookParameter] = field(default_factory=dict)

    def job(self, call: Call) -> _NotebookRun:
        return _NotebookRun(self, call)


class _NotebookRun:
    noun = "Fabric notebook run"

    def __init__(self, settings: Settings, call: Call) -> None:
        link = call.link(settings.linked_service_name)
        fabric = link.readable(Fabric)
        ids = fabric.ids(link.name, settings.workspace_id, settings.notebook_id, real=link.is_real)
        workspace, self._notebook = map(url_segment, ids)
        url = f"{fabric.endpoint.rstrip('/')}/v1/workspaces/{workspace}"
        self._api = Api(call, link.name, url, fabric.headers)
        self._runs = f"items/{self._notebook}/jobs/instances"
        self._body = {"executionData": {"parameters": as_sent(settings.parameters)}}

    def start(self) -> str | Done:
        request = self._api.request("POST", f"{self._runs}?jobType=RunNotebook", self._body)
        if started := self._api.send_once(request, dict):
            return located_id(started)
        return Done({"sandboxed": True, "result": {"exitValue": None}})

    def outcome(self, run_id: str) -> JsonObject | None:
        remote = self._api.get(f"{self._runs}/{run_id}", dict)
        if (status := str(member(remote, "status"))) not in (
            "Completed",
            "Failed",
            "Cancelled",
            "Deduped",
        ):
            return None
        if status != "Completed":
            cause = member(member(remote, "failureReason"), "message")
            raise ended_as(self, status, cause, _output(run_id, status, None))
        if "exitValue" not in remote:  # Then only the notebooks' own API gives it.
            path = f"notebooks/{self._notebook}/jobs/execute/instances/{run_id}?beta=true"
            remote = member(self._api.get(path, dict), "properties")
        return _output(run_id, "Succeeded", member(remote, "exitValue"))

    def cancel(self, run_id: str) -> None:
        self._api.send(self._api.request("POST", f"{self._runs}/{run_id}/cancel"), dict)


def _output(run_id: str, status: str, value: str | None) -> JsonObject:
    return {"status": status, "result": {"runId": run_id, "runStatus": status, "exitValue": value}}
