"""A factory in a sandbox of its own, for a test to fill, run and inspect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from headrace import alerts
from headrace.config import Mock
from headrace.connectors.attempt import Attempt
from headrace.connectors.handles import Files, Tables
from headrace.connectors.web import Request
from headrace.errors import HeadraceError, suggest
from headrace.local.host import LocalHost
from headrace.local.workspace import Workspace
from headrace.runs import launch
from headrace.runs.records import ActivityRun, Touched
from headrace.validation.settings import unknown_activities
from headrace.values import Json, JsonObject


@dataclass(frozen=True)
class FinishedRun:
    status: str
    message: str
    run_id: str = field(repr=False)
    variables: JsonObject = field(repr=False)
    return_value: JsonObject = field(repr=False)
    activity_runs: list[ActivityRun] = field(repr=False)
    touched: Touched | None = field(default=None, repr=False)

    def activities(self, name: str) -> list[ActivityRun]:
        """Every attempt of an activity, in item order."""
        named = (r for r in self.activity_runs if r.activity_name.casefold() == name.casefold())
        return sorted(named, key=lambda record: record.iteration)

    def activity(self, name: str) -> ActivityRun:
        """An activity's last attempt."""
        if not (found := self.activities(name)):
            hint = suggest(name, (record.activity_name for record in self.activity_runs))
            raise HeadraceError(f"The run has no activity '{name}'.{hint}")
        return found[-1]


class SandboxedFactory:
    def __init__(
        self, path: Path, sandbox: Path, *, seed: bool = True, skip_waits: bool = True
    ) -> None:
        workspace = Workspace(path, sandbox)
        if seed:
            workspace.prepare_sandbox()
        self.host = LocalHost(workspace, skip_waits=skip_waits)
        self.secrets = workspace.config.secrets
        """What stands in for Key Vault."""
        self.global_parameters = workspace.config.global_parameters
        self.requests: list[Request] = []
        """Every request so far, whether it was sent, mocked or kept in the outbox."""
        self.host.runtime.web.watchers.append(self.requests.append)
        self._mocks_added = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.host.cancel_all()
        self.host.__exit__(*error)

    def files(self, linked_service: str, /, **parameters: Json) -> Files:
        return Files(self.host.workspace.link(linked_service, parameters).store(), Attempt())

    def tables(self, linked_service: str, /, **parameters: Json) -> Tables:
        return Tables(self.host.workspace.link(linked_service, parameters).database(), Attempt())

    def mock_url(
        self,
        url: str,
        body: Json = None,
        *,
        status: int = 200,
        method: str | None = None,
        headers: Mapping[str, str] | None = None,
        times: int | None = None,
    ) -> None:
        answer = {} if body is None else body
        mock = Mock(
            url=url,
            method=method,
            status=status,
            headers=dict(headers or {}),
            body=answer,
            times=times,
        )
        mocks = self.host.workspace.config.mocks
        for older in mocks[: self._mocks_added]:
            if (older.url, older.method, older.times) == (url, method, None):
                older.times = 0
        mocks.insert(self._mocks_added, mock)
        self._mocks_added += 1

    def mock_activity(
        self,
        name: str,
        output: JsonObject | Callable[[JsonObject], JsonObject] | None = None,
        *,
        error: str | None = None,
    ) -> None:
        """Replace any activity, even an unsupported one. A function gets its properties."""
        if cause := next(unknown_activities(self.host.workspace.factory, [name]), None):
            raise HeadraceError(cause)
        self.host.workspace.config.mocks.insert(
            0, Mock(activity=name, output=output or {}, error=error)
        )
        self._mocks_added += 1

    def run(self, pipeline: str, /, **parameters: Json) -> FinishedRun:
        return self._finished(launch.start_run(self.host.runtime, pipeline, parameters))

    def rerun(
        self,
        run: FinishedRun,
        /,
        *,
        from_failed: bool = False,
        from_activity: str | None = None,
        allow_repeat: Sequence[str] = (),
        **parameters: Json,
    ) -> FinishedRun:
        run_id = launch.rerun(
            self.host.runtime,
            run.run_id,
            parameters,
            from_failed=from_failed,
            from_activity=from_activity,
            allow_repeat=[allow_repeat] if isinstance(allow_repeat, str) else allow_repeat,
        )
        return self._finished(run_id)

    def child(self, activity_run: ActivityRun) -> FinishedRun:
        """The run that an ExecutePipeline activity started."""
        return self._finished(activity_run.output["pipelineRunId"])

    def _finished(self, run_id: str) -> FinishedRun:
        self.host.wait_for_all()
        run = self.host.wait(run_id)
        alerts.settle(self.host.runtime)
        records = self.host.runtime.log.activity_runs(run)
        return FinishedRun(
            run.status,
            run.message,
            run_id,
            run.variables,
            run.pipeline_return_value,
            records,
            run.touched,
        )
