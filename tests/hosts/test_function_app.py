import json
import sys
from datetime import UTC, datetime

import pytest

from headrace.app import load
from headrace.runs.storage.blob import BlobStorage
from tests.support.factories import (
    activity,
    execute,
    for_each,
    pipeline,
    reference,
    wait,
    web,
    write_factory,
)
from tests.support.tiers import ROOT, need
from tests.support.waiting import eventually
from tests.triggers.rig import on_orders, order, tumbling, write_triggers

CREATED, DELETED = "Microsoft.Storage.BlobCreated", "Microsoft.Storage.BlobDeleted"


@pytest.fixture(scope="module")
def worker():
    from importlib.util import find_spec

    need("Functions", find_spec("azure_functions_runtime"), "install the `azure` and `dev` extras")
    from .functions_host import running_host

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHON_THREADPOOL_THREAD_COUNT", "32")
        patch.setenv("HEADRACE_BLOB_CONTAINER", "raw")
        with running_host(ROOT) as host:
            yield host


@pytest.fixture
def deploy(worker, azurite, monkeypatch):
    """Points the indexed app at a factory, as a restart with other settings would."""

    def deployed(folder, identity=None):
        monkeypatch.setenv("HEADRACE_FACTORY", str(folder))
        monkeypatch.setenv("AzureWebJobsStorage", azurite.connection_string)
        host = sys.modules["function_app"].host
        monkeypatch.setattr(host, "_runtime", None)
        monkeypatch.setattr(host, "identity", identity)
        worker.invoked.clear()
        return worker

    return deployed


def without_pre_copy(properties):
    return {key: value for key, value in properties.items() if key != "preCopyScript"}


def start(app, name, parameters=None):
    status, answer = app.http("HttpApi", "POST", f"/api/pipelines/{name}/createRun", parameters)
    assert status == 200, answer
    return answer["runId"]


def finished(app, run_id):
    app.engine.wait(lambda running: run_id not in running)
    return app.http("HttpApi", "GET", f"/api/pipelineruns/{run_id}")[1]


def test_the_worker_indexes_a_function_for_each_orchestrator_and_activity(worker):
    assert set(load("orchestrator").ORCHESTRATORS) <= set(
        worker.triggered_by("orchestrationTrigger")
    )
    assert {"Copy", "Lookup", "GetMetadata", "WebActivity"} <= set(
        worker.triggered_by("activityTrigger")
    )
    assert set(load("activities").ACTIVITIES) <= set(worker.triggered_by("activityTrigger"))
    levels = {
        name: binding["authLevel"]
        for name in worker.triggered_by("httpTrigger")
        for binding in worker.bindings(name)
        if binding["type"] == "httpTrigger"
    }
    assert levels == {
        "HttpApi": "FUNCTION",
        "CreateManifest": "FUNCTION",
        "Callbacks": "ANONYMOUS",
        "Console": "ANONYMOUS",
    }


def test_the_console_s_page_needs_no_key_and_its_function_serves_nothing_else(deploy, tmp_path):
    app = deploy(write_factory(tmp_path, pipeline(wait("W"))))
    assert [app.http("Console", "GET", path)[0] for path in ("/console", "/api/pipelines")] == [
        200,
        404,
    ]


def test_the_sample_settings_name_a_factory():
    values = json.loads((ROOT / "local.settings.sample.json").read_bytes())["Values"]
    assert (ROOT / values["HEADRACE_FACTORY"] / "pipeline").is_dir()


def test_the_manifest_job_runs_through_the_functions_entry_points(
    deploy, live_example, azurite, postgres_database, server
):
    live, code = live_example("manifest"), azurite.new_container_name()
    container = azurite.client.create_container(f"{code}-in")
    container.upload_blob("events.csv", b"id,name\n1,a\n2,b\n")
    app = deploy(live.folder, live.identity)
    run_id = start(app, "LoadAndManifest", {"code": code})
    run = finished(app, run_id)
    assert (run["status"], run["variables"]["loaded"]) == ("Succeeded", ["events.csv|2"]), run
    assert postgres_database.rows("SELECT * FROM dbo.events ORDER BY id") == [
        ("1", "a"),
        ("2", "b"),
    ]
    assert server.received[0].json["pipelineRunId"] == run_id
    assert {"RunPipeline", "GetMetadata", "Copy", "AzureFunctionActivity", "WebActivity"} <= set(
        app.invoked
    )

    records = app.http("HttpApi", "POST", f"/api/pipelineruns/{run_id}/queryActivityruns")[1][
        "value"
    ]
    assert len(records) == 9
    stored = azurite.client.get_container_client("headrace-runs")
    everything = b"".join(stored.download_blob(name).readall() for name in stored.list_blob_names())
    assert run_id.encode() in everything
    assert azurite.key.encode() not in everything
    assert not list(azurite.client.get_container_client("headrace-claims").list_blobs(run_id))
    assert f"forget-{run_id}" in app.engine.running()

    body = {"name": f"{code}-in", "values": ["events.csv|2"]}
    status, answer = app.http("CreateManifest", "POST", "/api/CreateManifest", body)
    assert (status, answer["files"]) == (200, 1)


def test_activities_delivered_three_times_at_once_take_effect_once(
    deploy, live_example, azurite, postgres_database, server, monkeypatch
):
    live, code = live_example("manifest"), azurite.new_container_name()
    container = azurite.client.create_container(f"{code}-in")
    container.upload_blob("clicks.csv", b"id\n1\n2\n")
    file = live.folder / "pipeline" / "LoadAndManifest.json"
    appending = json.loads(file.read_bytes(), object_hook=without_pre_copy)
    file.write_text(json.dumps(appending), encoding="utf-8")
    app = deploy(live.folder, live.identity)
    monkeypatch.setattr(app, "deliveries", 3)
    assert finished(app, start(app, "LoadAndManifest", {"code": code}))["status"] == "Succeeded"
    assert app.invoked.count("Copy") == 3
    assert postgres_database.rows("SELECT id FROM dbo.clicks ORDER BY id") == [("1",), ("2",)]
    assert len(list(container.list_blobs(name_starts_with="manifest_"))) == 1
    assert len(server.received) == 1


def test_loops_children_callbacks_and_cancelling(deploy, tmp_path, server, monkeypatch):
    monkeypatch.setenv("WEBSITE_HOSTNAME", "localhost")
    hook = activity("Hook", "WebHook", "Call", url=server.url, method="POST", body={})
    main = pipeline(
        for_each("Loop", "@range(0, 51)", wait("W"), batchCount=2),
        execute("Call", "Child", "Loop"),
        hook,
        wait("Long", 3600, "Hook"),
    )
    app = deploy(
        write_factory(tmp_path, {"Main": main, "Child": pipeline(web("Ping", server.url))})
    )
    run_id = start(app, "Main")
    eventually(lambda: len(server.received) == 2)
    callback = server.received[1].json["callBackUri"].removeprefix("http://localhost")
    assert app.http("Callbacks", "GET", f"/api/pipelineruns/{run_id}")[0] == 404
    assert app.http("Callbacks", "POST", callback, {"done": 1}) == (200, {})

    def records():
        found = app.http("HttpApi", "POST", f"/api/pipelineruns/{run_id}/queryActivityruns")[1]
        return {record["activityName"]: record for record in found["value"]}

    eventually(lambda: "Long" in records())
    assert app.http("HttpApi", "POST", f"/api/pipelineruns/{run_id}/cancel") == (200, {})
    assert finished(app, run_id)["status"] == "Cancelled"
    assert records()["Hook"]["output"] == {"done": 1}
    assert "RunItems" in app.invoked
    assert app.activity("PurgeHistory", {"json": json.dumps(run_id)}) == {"json": "true"}


def test_the_timer_blob_and_event_functions_start_runs(
    deploy, azurite, tmp_path, server, monkeypatch
):
    group = "/subscriptions/s/resourceGroups/g"
    account = f"{group}/providers/Microsoft.Storage/storageAccounts/{azurite.account}"
    container = azurite.client.create_container(azurite.new_container_name())
    name, hour = container.container_name, {"frequency": "Hour", "interval": 1}
    triggers = {
        "Window": (
            "TumblingWindowTrigger",
            "@trigger().outputs.windowEndTime",
            hour
            | {
                "startTime": "2024-01-01T00:00:00Z",
                "endTime": "2024-01-01T01:00:00Z",
                "maxConcurrency": 1,
            },
        ),
        "Files": (
            "BlobEventsTrigger",
            "@triggerBody().fileName",
            {
                "scope": account,
                "blobPathBeginsWith": f"/{name}/blobs/",
                "events": [CREATED, DELETED],
            },
        ),
    }
    files = {}
    for trigger, (kind, said, rule) in triggers.items():
        call = {"pipelineReference": reference("Main", "Pipeline"), "parameters": {"said": said}}
        calls = {"pipeline": call} if trigger == "Window" else {"pipelines": [call]}
        properties = {"type": kind, "runtimeState": "Started", "typeProperties": rule} | calls
        files[f"trigger/{trigger}.json"] = json.dumps({"name": trigger, "properties": properties})
    say = web("Say", server.url, body="@pipeline().parameters.said")
    monkeypatch.setenv("HEADRACE_START_TRIGGERS", "true")
    monkeypatch.setenv("HEADRACE_BLOB_STORAGE", azurite.connection_string)
    app = deploy(write_factory(tmp_path, pipeline(say, parameters={"said": "String"}), files=files))

    def event(kind, file, etag):
        return {
            "id": f"{kind} {file}",
            "topic": account,
            "subject": f"/blobServices/default/containers/{name}/blobs/{file}",
            "eventType": kind,
            "eventTime": datetime.now(UTC).isoformat(),
            "dataVersion": "1",
            "data": {"api": "PutBlob", "eTag": etag.strip('"'), "contentLength": 1},
        }

    app.timer()
    app.timer()
    etag = container.get_blob_client("a.csv").upload_blob(b"1")["etag"]
    app.blob("HEADRACE_BLOB_STORAGE", name, "a.csv")
    app.blob("HEADRACE_BLOB_STORAGE", name, "gone.csv")
    for deliver in (app.event, app.queue_message):
        deliver(event(CREATED, "a.csv", etag))
    app.event(event(CREATED, "b.csv", "0x1"))
    app.queue_message(event(DELETED, "c.csv", "0x2"))
    app.engine.wait(lambda running: all(each.startswith("forget-") for each in running))
    assert sorted(request.body.decode() for request in server.received) == [
        "2024-01-01T01:00:00.0000000Z",
        *("a.csv", "b.csv", "c.csv"),
    ]
    assert app.bindings("BlobArrived")[-1]["path"] == "raw/{name}"


@pytest.fixture
def deploy_triggers(deploy, azurite, tmp_path, monkeypatch):
    """Deploys triggers that are defined as Started, at first to an app with no trigger state."""
    stored = BlobStorage(azurite.client.get_container_client("headrace-runs"))
    stored.delete("triggers/")

    def deployed(*names, start=False):
        if start:
            monkeypatch.setenv("HEADRACE_START_TRIGGERS", "true")
        window = tumbling(startTime="2024-01-01T00:00:00Z", endTime="2024-01-01T01:00:00Z")
        triggers = {name: window if name == "Window" else on_orders() for name in names}
        app = deploy(write_triggers(tmp_path, triggers))
        app.timer()
        return app

    deployed.stored = stored
    yield deployed
    stored.close()


def fired_by(app, number):
    """The triggers that have fired, once this event has come."""
    app.event(order(number, topic="shop", dataVersion="1"))
    app.engine.wait(lambda running: all(each.startswith("forget-") for each in running))
    runs = app.http("HttpApi", "POST", "/api/queryTriggerRuns")[1]["value"]
    return sorted(run["triggerName"] for run in runs)


def test_a_new_app_arms_no_trigger_until_it_is_told_to_and_then_keeps_to_that(deploy_triggers):
    names = ("ByHand", "Stopped", "Waiting", "Window")
    for number in range(2):
        app = deploy_triggers(*names)
        assert fired_by(app, number) == []
    shown = app.http("HttpApi", "GET", "/api/triggers")[1]["value"]
    assert {(t["properties"]["runtimeState"], t["awaitsStart"]) for t in shown} == {
        ("Stopped", True)
    }

    app.http("HttpApi", "POST", "/api/triggers/ByHand/start")
    app.http("HttpApi", "POST", "/api/triggers/Stopped/stop")
    assert fired_by(deploy_triggers(*names), 2) == ["ByHand"]
    everything = ["ByHand", "ByHand", "Waiting", "Window"]
    assert fired_by(deploy_triggers(*names, start=True), 3) == everything
    assert fired_by(deploy_triggers("Added", "Stopped"), 4) == ["Added", *everything]


def test_an_app_that_armed_its_triggers_in_format_1_keeps_them_armed(deploy_triggers):
    frozen = json.loads((ROOT / "tests/triggers/format_1.json").read_bytes())["stored"]
    board = next(value for key, value in frozen.items() if key.endswith("/arming"))
    deploy_triggers.stored.put({"triggers/live/arming": json.dumps(board).encode()})
    assert fired_by(deploy_triggers("Orders", "Halted", "Added"), 1) == ["Added", "Orders"]


def test_bad_requests_get_adf_s_error_shape(deploy, tmp_path):
    app = deploy(write_factory(tmp_path, pipeline(wait("W"))))
    assert app.http("HttpApi", "POST", "/api/pipelines/Mian/createRun") == (
        404,
        {
            "error": {
                "code": "NotFound",
                "message": "There is no pipeline 'Mian'. Did you mean 'Main'?",
            }
        },
    )
    assert app.http("HttpApi", "POST", "/api/pipelines/Main/createRun", [1])[0] == 400
    assert (
        app.http("HttpApi", "POST", "/api/pipelines/Main/createRun", {"x": "y" * 5_000_000})[0]
        == 413
    )
