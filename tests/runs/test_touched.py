"""A run says what it touched: stand-ins, mocks and each real thing."""

import threading
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from headrace import cli
from tests.support.factories import (
    activity,
    execute,
    fail,
    pipeline,
    reference,
    service,
    wait,
    web,
    write_factory,
)

NOTHING = {"real": [], "standIns": [], "mocks": []}
MOCKS = """
mocks = [{ url = "https://mocked.example.com/*" }, { activity = "Train", output = {} }]
"""


def look(name, dataset, after=None):
    found = reference(dataset, "Dataset")
    return activity(name, "GetMetadata", after, dataset=found, fieldList=["exists"])


@pytest.fixture
def factory(tmp_path):
    """`Share` is a real folder, which `--allow` opens."""

    def written(pipelines, toml=MOCKS):
        services = {
            "Lake": service("AzureBlobStorage"),
            "Share": service("FileServer", host=str(tmp_path)),
            "Unused": service("AzureSqlDatabase"),
        }
        locations = {
            "Lake": {"type": "AzureBlobStorageLocation", "container": "box"},
            "Share": {"type": "FileServerLocation", "folderPath": "box"},
        }
        datasets = {
            name: service("Binary", location=location)
            | {"linkedServiceName": reference(name, "LinkedService")}
            for name, location in locations.items()
        }
        return write_factory(tmp_path / "f", pipelines, datasets, services, {"headrace.toml": toml})

    return written


def test_a_run_names_each_thing_that_it_used_and_no_secret(serve, factory, server):
    signed = server.url.replace("://", "://user:in-the-host@") + "/in-the-path?sig=in-the-query"
    main = pipeline(
        look("Stand-in", "Lake"),
        look("Allowed", "Share"),
        web("Loopback", signed),
        web("Outbox", "https://hooks.example.com/a"),
        web("Mocked", "https://mocked.example.com/a"),
        web("Train"),
    )
    api = serve(factory({"Main": main, "Idle": pipeline(wait("Wait"))}), allow=["Share", "Unused"])
    run = api.finished(api.start("Main"))
    assert (run["status"], run["sandboxed"]) == ("Succeeded", True)
    assert run["touched"] == {
        "real": [urlsplit(server.url).netloc, "Share"],
        "standIns": ["Lake", "hooks.example.com"],
        "mocks": ["Train", "mocked.example.com"],
    }
    assert api.post("/queryPipelineRuns")["value"][0]["touched"] == run["touched"]
    assert api.finished(api.start("Idle"))["touched"] == NOTHING


def test_a_service_bound_to_loopback_is_real(serve, factory, azurite):
    binding = f'[linkedServices.Lake]\nurl = "{azurite.url}"\naccountKey = "{azurite.key}"'
    api = serve(factory(pipeline(look("Look", "Lake")), binding))
    assert api.finished(api.start("Main"))["touched"] == NOTHING | {"real": ["Lake"]}


def test_it_shows_before_the_request_is_answered(serve, factory, server):
    asked, seen = threading.Event(), threading.Event()
    server.answer = lambda request: asked.set() or (seen.wait(30) and {})
    api = serve(factory(pipeline(web("Post", server.url))))
    run_id = api.start("Main")
    assert asked.wait(30)
    runs = [api.get(f"/pipelineruns/{run_id}"), *api.post("/queryPipelineRuns")["value"]]
    seen.set()
    assert [(run["status"], len(run["touched"]["real"])) for run in runs] == [("InProgress", 1)] * 2


@pytest.mark.parametrize("waits", [True, False])
def test_children_count_for_their_parents(serve, factory, server, waits):
    parent_has_ended = threading.Event()
    server.answer = lambda request: (waits or parent_has_ended.wait(30)) and {}
    pipelines = {
        "Main": pipeline(look("Look", "Lake"), execute("Call", "Child", waits=waits)),
        "Child": pipeline(execute("Call", "Grandchild")),
        "Grandchild": pipeline(web("First", server.url), look("Look", "Share", "First")),
    }
    api = serve(factory(pipelines), allow=["Share"])
    api.finished(api.start("Main"))
    parent_has_ended.set()
    api.settle()
    real = NOTHING | {"real": [urlsplit(server.url).netloc, "Share"]}
    assert {
        run["pipelineName"]: run["touched"] for run in api.post("/queryPipelineRuns")["value"]
    } == {
        "Main": real | {"standIns": ["Lake"]},
        "Child": real,
        "Grandchild": real,
    }


def test_a_child_that_is_rerun_on_its_own_does_not_count(serve, factory):
    folder = factory(
        {"Main": pipeline(execute("Call", "Child")), "Child": pipeline(look("Look", "Share"))}
    )
    api = serve(folder)
    api.finished(parent := api.start("Main"))
    child = api.activities(parent)["Call"]["output"]["pipelineRunId"]
    api.close()
    api = serve(folder, allow=["Share"])
    again = api.finished(api.start("Child", referencePipelineRunId=child, isRecovery=True))
    assert again["touched"]["real"] == ["Share"]
    assert api.get(f"/pipelineruns/{parent}")["touched"] == NOTHING | {"standIns": ["Share"]}


@pytest.mark.parametrize(("first", "then"), [([], ["Share"]), (["Share"], [])])
def test_a_recovery_keeps_nothing_across_a_stand_in_and_its_service(serve, factory, first, then):
    def recovery(run_id):
        query = {"referencePipelineRunId": run_id, "isRecovery": True, "startFromFailure": True}
        return api.http.post("/pipelines/Main/createRun", params=query).json()

    folder = factory(pipeline(look("Look", "Share"), fail("Broken", "Look")))
    api = serve(folder, allow=first)
    failed = api.finished(api.start("Main"))["runId"]
    failed_again = api.finished(recovery(failed)["runId"])["runId"]
    api.close()
    api = serve(folder, allow=then)
    assert f"In the run {failed}, 'Share' was" in recovery(failed_again)["error"]["message"]
    assert api.start("Main", referencePipelineRunId=failed_again, isRecovery=True)


def test_the_command_line_shows_it(factory, tmp_path):
    def headrace(*words):
        places = ["-f", str(folder), "--sandbox", str(tmp_path / "sandbox")]
        return CliRunner().invoke(cli.headrace, [*words, *places], catch_exceptions=False).stdout

    folder = factory(pipeline(look("One", "Lake"), look("Two", "Share")))
    assert "Touched\n  Stand-ins: Lake, Share\n" in headrace("run", "Main")
    assert "  Real: Share\n  Stand-ins: Lake\n" in headrace("run", "Main", "--allow", "Share")
    allowed, closed = headrace("runs").splitlines()[-2:]
    assert allowed.rstrip().endswith("real: Share")
    assert closed.rstrip().endswith("sandbox")
