"""The PBISemanticModelRefresh activity, through Power BI's enhanced refresh API."""

from dataclasses import field
from typing import Literal

from headrace.connectors.workspaces import PowerBi
from headrace.definitions.model import Reference
from headrace.runs.calls import Call
from headrace.values import JsonObject, member

from .remote_api import Api
from .remote_jobs import Done, JobSettings, abandon, ended_as, located_id, run, url_segment

__all__ = ["Settings", "abandon", "run"]
_ENDED = ("Completed", "Failed", "Cancelled", "TimedOut", "Disabled")


class Settings(JobSettings):
    linked_service_name: Reference
    method: Literal["POST"] = "POST"
    operation_type: Literal["SemanticModelRefresh"] = "SemanticModelRefresh"
    group_id: str = ""
    dataset_id: str = ""
    type: Literal["Full", "ClearValues", "Calculate", "DataOnly", "Automatic", "Defragment"] = (
        "Full"
    )
    commit_mode: Literal["Transactional", "PartialBatch"] = "Transactional"
    max_parallelism: int = 10
    retry_count: int = 0
    objects: list[dict[str, str]] = field(default_factory=list)
    wait_on_completion: bool = True

    def job(self, call: Call) -> _Refresh:
        return _Refresh(self, call)


class _Refresh:
    noun = "semantic model refresh"

    def __init__(self, settings: Settings, call: Call) -> None:
        link = call.link(settings.linked_service_name)
        service = link.readable(PowerBi)
        ids = service.ids(link.name, settings.group_id, settings.dataset_id, real=link.is_real)
        group, model = map(url_segment, ids)
        url = f"{service.endpoint.rstrip('/')}/v1.0/myorg/groups/{group}/datasets/{model}"
        self._api, self._settings = Api(call, link.name, url, service.headers), settings

    def start(self) -> str | Done:
        settings = self._settings
        body = {
            "type": settings.type,
            "commitMode": settings.commit_mode,
            "maxParallelism": settings.max_parallelism,
            "retryCount": settings.retry_count,
            **({"objects": settings.objects} if settings.objects else {}),
        }
        if not (started := self._api.send_once(self._api.request("POST", "refreshes", body), dict)):
            return Done({"sandboxed": True})
        run_id = located_id(started)
        return run_id if settings.wait_on_completion else Done({"requestId": run_id})

    def outcome(self, run_id: str) -> JsonObject | None:
        remote = self._api.get(f"refreshes/{run_id}", dict) | {"requestId": run_id}
        if (status := member(remote, "extendedStatus") or member(remote, "status")) not in _ENDED:
            return None
        if status != "Completed":
            said = (str(member(each, "message")) for each in member(remote, "messages") or ())
            raise ended_as(self, status, " ".join(said), remote)
        return remote

    def cancel(self, run_id: str) -> None:
        self._api.send(self._api.request("DELETE", f"refreshes/{run_id}"), dict)
