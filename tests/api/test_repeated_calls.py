"""A call that is sent twice has the effect of one."""

import subprocess

from tests.support.factories import (
    command,
    environment,
    execute,
    pipeline,
    wait,
    web,
    write_factory,
)
from tests.support.waiting import eventually


def test_a_resent_request_is_one_run_and_another_request_is_another(serve, server, tmp_path):
    main = pipeline(web("Send", server.url), parameters={"a": ("Int", 0)})
    api = serve(write_factory(tmp_path / "f", main))

    def create(request_id, **body):
        headers = {"x-ms-client-request-id": request_id}
        return api.post("/pipelines/Main/createRun", body, headers)["runId"]

    first = create("one")
    assert create("one") == first
    api.settle()
    assert create("one") == first
    assert len({first, create("two"), create("one", a=1), api.start("Main")}) == 4
    api.settle()
    assert len(server.received) == 4


def test_a_cancel_ends_the_command_line_s_wait_and_a_second_changes_nothing(serve, tmp_path):
    pipelines = {"Main": pipeline(execute("Call", "Child")), "Child": pipeline(wait("Long", 3600))}
    api = serve(folder := write_factory(tmp_path / "f", pipelines))
    arguments = command("run", "Main", "-f", folder, "--sandbox", tmp_path / "sandbox")
    with subprocess.Popen(arguments, env=environment(), stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: len(api.post("/queryPipelineRuns")["value"]) == 2)
            runs = {r["pipelineName"]: r["runId"] for r in api.post("/queryPipelineRuns")["value"]}
            api.reached(runs["Child"], "Long")
            api.post(f"/pipelineruns/{runs['Main']}/cancel")
            assert process.wait(60) == 1
        finally:
            process.kill()
    ended = api.post("/queryPipelineRuns")["value"]
    assert [run["status"] for run in ended] == ["Cancelled"] * 2
    api.post(f"/pipelineruns/{runs['Main']}/cancel")
    assert api.post("/queryPipelineRuns")["value"] == ended


def test_a_resent_recovery_is_one_run_with_an_id_and_refused_without(serve, server, tmp_path):
    api = serve(write_factory(tmp_path / "f", pipeline(web("Send", server.url))))
    server.answer = lambda request: (500, {})
    failed = api.finished(api.start("Main"))["runId"]
    query = {"referencePipelineRunId": failed, "isRecovery": True, "startFromFailure": True}
    path, headers = "/pipelines/Main/createRun", {"x-ms-client-request-id": "one"}
    created = api.post(path, None, headers, **query)
    api.settle()
    assert api.post(path, None, headers, **query) == created
    refused = api.http.post(path, params=query)
    assert (refused.status_code, created["runId"] in refused.text) == (409, True)
    assert api.http.post(path, params=query | {"startIteration": "x"}).status_code == 400
    assert len(server.received) == 2
