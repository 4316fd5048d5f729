"""What the console is told of runs and definitions."""

from tests.copying.rig import copy_factory, csv, parquet
from tests.support.databases import PASSWORD
from tests.support.factories import (
    EXAMPLES,
    activity,
    append,
    fail,
    for_each,
    pipeline,
    reference,
    service,
    wait,
    web,
    write_factory,
)


def test_a_run_is_read_one_iteration_of_each_loop_at_a_time(serve, tmp_path):
    inner = activity(
        "If", "IfCondition", expression="@equals(item(), 7)", ifTrueActivities=[fail("Seven")]
    )
    rounds = activity(
        "Rounds",
        "Until",
        expression="@equals(length(variables('v')), 21)",
        activities=[append("Add", "v", 1)],
    )
    outer = for_each("Outer", [[1], [6, 7, 8, 7]], for_each("Inner", "@item()", inner))
    api = serve(write_factory(tmp_path / "f", pipeline(outer, rounds, variables={"v": "Array"})))
    base = f"/console/runs/{api.finished(api.start('Main'))['runId']}"

    found = api.post(f"{base}/progress", {"Outer": 1, "Inner": 3, "Rounds": 99})["glances"]
    seen = {g["record"]["activityName"]: (g["record"]["iteration"], g["iterations"]) for g in found}
    assert seen == {
        "Outer": ([], 2),
        "Inner": ([1], 4),
        "If": ([1, 3], None),
        "Seven": ([1, 3], None),
        "Rounds": ([], 21),
        "Add": ([20], None),
    }
    scope = next(g["record"]["scope"] for g in found if g["record"]["activityName"] == "Inner")
    failed = api.get(f"{base}/iterations", scope=scope, loop="Inner", failed=True, most=9)
    assert [each["index"] for each in failed] == [1, 3]


def test_a_problem_behind_a_dataset_is_on_the_box_that_uses_it(serve, tmp_path):
    look = activity("Look", "Lookup", dataset=reference("Leads", "Dataset"))
    leads = {"type": "SalesforceObject", "linkedServiceName": reference("Crm", "LinkedService")}
    folder = write_factory(
        tmp_path / "f", pipeline(wait("W"), look), {"Leads": leads}, {"Crm": service("Salesforce")}
    )
    boxes = serve(folder).get("/console/pipeline", name="Main")["boxes"]
    assert [{problem["file"] for problem in box["problems"]} for box in boxes] == [
        set(),
        {"dataset/Leads.json", "linkedService/Crm.json"},
    ]


def test_a_flow_s_rows_are_counted_by_source_and_sink_and_previewed_with_their_scale(serve):
    api = serve(EXAMPLES / "dataflows")
    run_id = api.finished(api.start("BuildCatalog"))["runId"]
    (glance,) = api.post(f"/console/runs/{run_id}/progress")["glances"]
    assert glance["counters"]["rowsCopied"] == 5
    assert [tuple(step.values()) for step in glance["steps"]] == [
        ("Products", 7, None),
        ("Models", 3, None),
        ("Catalog", None, 5),
    ]
    found = api.post("/console/flow/preview", {}, name="Products", step="Renamed")
    assert found["rows"][0][2:4] == ["420.00", "38.50"]
    assert found["warnings"] == []


def test_a_folder_s_preview_passes_empty_files_and_says_that_there_is_more(serve, tmp_path):
    location = {"type": "AzureBlobStorageLocation", "container": "in"}
    many = service("DelimitedText", location=location, firstRowAsHeader=True)
    many["linkedServiceName"] = reference("Lake", "LinkedService")
    services = {"Lake": service("AzureBlobStorage")}
    api = serve(write_factory(tmp_path / "f", None, {"Many": many}, services))
    for name, text in {"1": "a\n", "2": "a\nx\n", "3": "other\ny\n"}.items():
        api.files("Lake").write(f"in/{name}.csv", text)
    found = api.post("/console/dataset/preview", name="Many")
    assert (found["rows"], found["more"]) == ([["x"]], True)


def test_no_view_shows_a_secret(serve, tmp_path):
    call = web("Call", "https://example.com/?sig=hush-1", headers={"Authorization": "hush-2"})
    main = pipeline(call, parameters={"p": ("SecureString", "hush-3")})
    lake = service("AzureBlobStorage", connectionString="AccountName=a;AccountKey=hush-4")
    api = serve(write_factory(tmp_path / "f", main, services={"Lake": lake}))
    base = f"/console/runs/{api.finished(api.start('Main'))['runId']}"
    views = [api.get(f"/console/{each}") for each in ("pipelines", "services", "about")]
    views += [
        api.get("/console/pipeline", name="Main"),
        api.get(f"{base}/outline"),
        api.post(f"{base}/progress"),
    ]
    assert "hush" not in str(views)


def test_a_rerun_of_a_debug_run_goes_no_further(serve, tmp_path, server):
    steps = [
        web("A", f"{server.url}/a"),
        web("B", f"{server.url}/b", "A"),
        web("C", server.url, "B"),
    ]
    unsupported = activity("Aside", "HDInsightPig")
    api = serve(write_factory(tmp_path / "f", pipeline(*steps, unsupported)))
    first = api.finished(api.start("Main", until="b"))
    api.finished(api.start("Main", referencePipelineRunId=first["runId"], isRecovery=True))
    assert [request.path for request in server.received] == ["/a", "/b"] * 2


def test_connections_are_tried_for_real(serve, live_example, key_vault):
    live = live_example("basics")
    api = serve(live.folder, live=True, identity=live.identity)
    for name in ("Storage", "Warehouse", "Vault"):
        assert api.post("/console/service/test", name=name)["message"].startswith("Reached")
    key_vault.secrets["warehouse-connection"] = key_vault.secrets["warehouse-connection"].replace(
        PASSWORD, "stale-password"
    )
    refused = api.http.post("/console/service/test?name=Warehouse").json()["error"]["message"]
    assert "password authentication failed" in refused
    assert "stale-password" not in refused


def test_empty_rows_that_were_passed_over_are_counted(serve, tmp_path):
    main, datasets, services = copy_factory(csv("in/f"), parquet("out/f"))
    main["activities"].append(activity("Look", "Lookup", dataset=reference("From", "Dataset")))
    folder = write_factory(tmp_path / "f", main, datasets, services)
    (inbox := folder / "seed" / "Lake" / "in").mkdir(parents=True)
    (inbox / "f").write_text("id,name\n,\n1,Bo\n")
    api = serve(folder)
    run_id = api.finished(api.start("Main"))["runId"]
    glances = api.post(f"/console/runs/{run_id}/progress")["glances"]
    assert [glance["counters"]["emptyRowsSkipped"] for glance in glances] == [1, 1]
