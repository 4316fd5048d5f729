"""Triggers on a clock that stands still, with an engine that only notes the runs to start."""

import json
import shutil
from datetime import UTC, datetime, timedelta

from headrace.local.workspace import Workspace
from headrace.runs.claims import Claims
from headrace.runs.log import RunLog
from headrace.runs.records import UNFINISHED, changed
from headrace.runs.runtime import Runtime
from headrace.runs.storage.sqlite import SqliteStorage
from headrace.triggering import history
from headrace.triggering.ticking import fire_due
from headrace.triggering.windows import advance_after
from tests.support.factories import pipeline, reference, service, wait, write_factory

GROUP = "/subscriptions/0/resourceGroups/g/providers"
LAKE = service("AzureBlobFS", url="https://lake.dfs.core.windows.net")
MAIN = pipeline(wait("Wait"), parameters={"x": ("string", ""), "count": ("int", 0)})


def at(text):
    """A time of day alone is on 1 March 2027."""
    return datetime.fromisoformat(text if "-" in text else f"2027-03-01 {text}").replace(tzinfo=UTC)


def call(name="Main", **parameters):
    return {"pipelineReference": reference(name, "Pipeline"), "parameters": parameters}


def trigger(kind, *calls, **properties):
    return service(kind, **properties) | {"runtimeState": "Started", "pipelines": list(calls)}


def schedule(frequency="Minute", interval=5, *calls, **more):
    recurrence = {"frequency": frequency, "interval": interval, "startTime": "2027-01-01T00:00:00Z"}
    calls = calls or [call(x="@formatDateTime(trigger().scheduledTime, 'HH:mm')")]
    return trigger("ScheduleTrigger", *calls, recurrence=recurrence | more)


def tumbling(x="@formatDateTime(trigger().outputs.windowStartTime, 'HH:mm')", **more):
    settings = {"frequency": "Hour", "interval": 1, "startTime": "2027-03-01T00:00:00Z"}
    defined = service("TumblingWindowTrigger", **settings | {"maxConcurrency": 50} | more)
    return defined | {"runtimeState": "Started", "pipeline": call(x=x)}


def on_blobs(*changes, begins="/raw/blobs/in/", account="lake", **more):
    return trigger(
        "BlobEventsTrigger",
        call(x="@{triggerBody().folderPath}|@{triggerBody().fileName}"),
        scope=f"{GROUP}/Microsoft.Storage/storageAccounts/{account}",
        events=[f"Microsoft.Storage.Blob{change}" for change in changes or ["Created"]],
        blobPathBeginsWith=begins,
        **more,
    )


def on_orders(*calls, **more):
    calls = calls or [call(x="@triggerBody().event.data.order")]
    scope = f"{GROUP}/Microsoft.EventGrid/topics/shop"
    return trigger("CustomEventsTrigger", *calls, scope=scope, events=["Shop.Ordered"], **more)


def blob_event(path, change="Created", account="lake", **data):
    container, _, name = path.partition("/")
    return {
        "id": "1",
        "topic": f"{GROUP}/Microsoft.Storage/storageAccounts/{account}",
        "subject": f"/blobServices/default/containers/{container}/blobs/{name}",
        "eventType": f"Microsoft.Storage.Blob{change}",
        "eventTime": "2027-03-01T00:00:00.1234567Z",
        "data": {"api": "PutBlob", "eTag": "0x1", "contentLength": 5} | data,
    }


def order(number, **more):
    event = {"id": f"e{number}", "eventType": "Shop.Ordered", "subject": f"orders/{number}"}
    return event | {"eventTime": "2027-03-01T00:00:00Z", "data": {"order": number}} | more


def write_triggers(folder, triggers, pipelines=MAIN, services=None, files=None):
    shutil.rmtree(folder / "trigger", ignore_errors=True)
    written = {
        f"trigger/{name}.json": json.dumps({"name": name, "properties": properties})
        for name, properties in triggers.items()
    }
    services = services or {"Lake": LAKE}
    return write_factory(folder, pipelines, services=services, files=written | (files or {}))


class NotingEngine:
    def __init__(self):
        self.moment = at("00:00")
        self.started = []

    def now(self):
        return self.moment

    def start(self, orchestrator, instance_id, payload):
        self.started.append(instance_id)

    def is_running(self, instance_id):
        return instance_id in self.started

    def signal(self, instance_id, event):
        pass


class Rig:
    def __init__(self, folder, storage=None):
        self.folder = folder
        self.storage = storage or SqliteStorage()
        self.engine = NotingEngine()

    def deploy(
        self,
        triggers=None,
        *,
        live=False,
        allow=(),
        pipelines=MAIN,
        services=None,
        files=None,
        **named,
    ):
        """A new host on the same storage. Without triggers, it has the same definitions."""
        if triggers or named:
            write_triggers(self.folder / "factory", triggers or named, pipelines, services, files)
        self.workspace = Workspace(
            self.folder / "factory", self.folder / "sandbox", live=live, allow=allow
        )
        factory, links, log = self.workspace.factory, self.workspace.links, RunLog(self.storage)
        self.runtime = Runtime(factory, links, log, Claims(self.storage), self.engine)
        self.runtime.arms_triggers = not (live or allow)
        return self.runtime

    def tick(self, moment=None, **later):
        self.engine.moment = at(moment) if moment else self.engine.moment + timedelta(**later)
        fire_due(self.runtime, self.engine.moment)

    def runs(self, name=None):
        runs = map(self.runtime.log.run, self.engine.started)
        return [run for run in runs if name in (None, run.invoked_by.name)]

    def started(self, name=None):
        return [run.parameters["x"] for run in self.runs(name)]

    def running(self, name=None):
        return [run.parameters["x"] for run in self.runs(name) if run.status in UNFINISHED]

    def end(self, *which, status="Succeeded", of=None):
        """End the runs in progress that were given one of these values, or all of them."""
        for run in self.runs(of):
            if run.status in UNFINISHED and (not which or run.parameters["x"] in which):
                message = "It broke." if status == "Failed" else ""
                ended = changed(run, status=status, message=message, run_end=self.engine.moment)
                self.runtime.log.save(ended)
                advance_after(self.runtime, ended)

    def history(self, name=None):
        return [r for r in history.trigger_runs(self.runtime) if name in (None, r.trigger_name)]

    def window(self, start, name=None):
        """Its latest trigger run."""
        found = (r for r in self.history(name) if r.properties["windowStartTime"][11:16] == start)
        return max(found, key=lambda run: run.trigger_run_id)
