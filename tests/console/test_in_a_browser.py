"""The console, as people use it."""

import json
import re
import shutil
import threading
from datetime import datetime
from itertools import combinations

import pytest
from playwright.sync_api import expect

from headrace.app import load
from headrace.local.server import listening, serving
from tests.support.console import box, press, rows, status
from tests.support.factories import (
    EXAMPLES,
    activity,
    execute,
    fail,
    for_each,
    pipeline,
    set_variable,
    wait,
    web,
    write_factory,
)
from tests.support.tiers import shared_folder
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
HTML = "<img src=x onerror=alert(1)>"


def test_the_wizard_copies_an_uploaded_file_and_the_result_is_previewed(console, page, blank):
    console(blank, "wizard")
    press(page, "Browse or upload")
    content = f"code;note;amount\n007;{HTML};9007199254740993\n008;;2\n".encode()
    page.get_by_label("Files to upload").set_input_files(
        {"name": "@a.csv", "mimeType": "", "buffer": content}
    )
    page.get_by_label("Into the folder").fill("in/box")
    press(page, "Upload")
    press(page, "@a.csv")
    press(page, "Next")
    expect(page.get_by_role("alert")).to_contain_text("columnDelimiter")
    page.get_by_label("Delimiter").select_option("Semicolon")
    press(page, "Next")
    assert rows(page) == [["007", HTML, "9007199254740993"], ["008", "null", "2"]]
    press(page, "Next")
    page.get_by_label("Table", exact=True).fill("dbo.notes")
    press(page, "Next")
    press(page, "Suggest types")
    page.get_by_label("Destination of note").fill("<b>note</b>")
    press(page, "Next")
    page.get_by_label("Pipeline name").fill("LoadNotes")
    press(page, "Create")

    expect(status(page)).to_have_text("Succeeded")
    box(page, "Copy").click()
    expect(page.get_by_role("complementary", name="Activity")).to_contain_text("Rows written2")
    page.get_by_role("link", name="LoadNotes_Sink").click()
    assert rows(page) == [["007", HTML, "9007199254740993"], ["008", "null", "2"]]
    assert page.locator(".sample th").all_text_contents() == [
        "codeString",
        "<b>note</b>String",
        "amountInt64",
    ]


def test_a_failure_in_a_loop_is_found_read_and_rerun(console, page, server, tmp_path):
    send = web(f"Send {HTML}", f"@concat('{server.url}/', item())")
    main = pipeline(for_each("Loop", "@range(0, 60)", send), wait("After", 0, "Loop"))
    folder = write_factory(tmp_path / "f", main)
    file = folder / "pipeline" / "Main.json"
    file.write_text(json.dumps({"name": "<script>alert(1)<\\script>", "properties": main}), "utf-8")
    server.answer = lambda request: (500, {"why": HTML}) if request.path == "/41" else {}
    console(folder, "pipelines")
    press(page, "Run")

    expect(status(page)).to_have_text("Failed")
    expect(page.get_by_role("heading", level=1)).to_have_text("<script>alert(1)<\\script>")
    inspector = page.get_by_role("complementary", name="Activity")
    expect(inspector.get_by_role("alert")).to_contain_text(HTML)
    expect(inspector).to_contain_text("Iteration42")
    assert page.locator("main img").count() == 0

    box(page, "Loop").click()
    page.get_by_role("button", name="Iteration 43: Succeeded").click()
    expect(box(page, f"Send {HTML}")).to_have_accessible_name(re.compile("Succeeded$"))

    server.answer, server.received = lambda request: {}, []
    press(page, "Rerun from failure")
    expect(status(page)).to_have_text("Succeeded")
    assert [request.path for request in server.received] == ["/41"]


def test_a_run_is_watched_live_followed_into_its_child_and_cancelled(console, page, server):
    answered = threading.Event()
    server.answer = lambda request: {"in time": answered.wait(60)}
    main = pipeline(web("Ask", server.url), execute("Call", "Child", "Ask"))
    api = console({"Main": main, "Child": pipeline(wait("Long", 3600))})
    api.show(f"runs/{api.start('Main')}")
    expect(box(page, "Ask")).to_have_accessible_name(re.compile("In progress$"))
    answered.set()
    expect(box(page, "Ask")).to_have_accessible_name(re.compile("Succeeded$"))
    expect(page.locator(".gantt .bar")).to_have_count(2)
    eventually(lambda: len(api.post("/queryPipelineRuns")["value"]) == 2)
    box(page, "Call").click()
    page.get_by_role("definition").filter(has_text=re.compile("^[0-9a-f]{8}$")).get_by_role(
        "link"
    ).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Child")
    page.get_by_role("link", name="Main › Call").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Main")
    press(page, "Cancel")
    expect(status(page)).to_have_text("Cancelled")


def test_a_pipeline_is_debugged_from_the_keyboard(console, page):
    say = set_variable("Say", "said", "@string(pipeline().parameters.sizes)")
    main = pipeline(
        say, fail("Never", "Say"), variables={"said": "String"}, parameters={"sizes": "Array"}
    )
    console(main, "pipelines/Main")
    box(page, "Say").press("Enter")
    page.get_by_role("button", name="Debug up to here").press("Enter")
    page.keyboard.type("big")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("takes a value of type array")
    page.get_by_label("sizes").fill("[1, 2]")
    page.get_by_role("dialog").get_by_role("button", name="Run").press("Enter")
    expect(status(page)).to_have_text("Succeeded")
    expect(page.locator("main")).to_contain_text("said[1,2]")


def test_a_problem_shows_on_its_box_until_it_is_mended_in_the_editor(console, page, tmp_path):
    inner = activity("Odd", "Wiat", waitTimeInSeconds=0)
    api = console(pipeline(wait("Fine"), for_each("Loop", [1], inner)), "pipelines/Main")
    expect(box(page, "Odd")).to_have_accessible_name("Odd, Wiat · 1 problem, Can't run")
    expect(box(page, "Fine")).to_have_accessible_name("Fine, Wait")
    page.get_by_role("link", name="Edit JSON").click()
    editor, file = page.get_by_role("textbox"), tmp_path / "f" / "pipeline" / "Main.json"
    written = editor.input_value()
    editor.fill(written[:-1])
    editor.press("Control+s")
    expect(page.get_by_role("alert")).to_contain_text("can't be read as JSON")
    assert file.read_text("utf-8") == written
    editor.fill(written.replace("Wiat", "Wait"))
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved. No problems.")

    page.get_by_role("link", name="Back").click()
    expect(box(page, "Odd")).to_have_accessible_name("Odd, Wait")
    write_factory(tmp_path / "f", pipeline(wait("From disk")))
    api.tick()
    expect(box(page, "From disk")).to_be_visible()


def test_runs_are_filtered_and_paged(console, page):
    api = console({"Good": pipeline(wait("W")), "Bad": pipeline(fail("F"))})
    expect(page.get_by_text("No runs yet")).to_be_visible()
    for name in ["Bad"] * 2 + ["Good"] * 101:
        api.start(name)
    api.settle()
    listed = page.locator("tbody tr")
    expect(page.locator("tbody .pill.good")).to_have_count(100)
    press(page, "Older")
    expect(listed).to_have_count(3)
    page.get_by_label("Status").select_option("Failed")
    expect(listed).to_have_count(2)
    page.get_by_label("Pipeline").select_option("Good")
    expect(page.get_by_text("Nothing matches")).to_be_visible()


def test_a_template_s_flow_is_previewed_and_its_services_are_tried(console, page, blank):
    console(blank, "templates")
    press(page, "Add: Join and clean two files")
    expect(page.get_by_role("heading", level=1)).to_have_text("BuildCatalog")
    page.locator(".face").click()
    page.get_by_role("link", name="Products").click()
    box(page, "Models").click()
    assert rows(page)[0] == ["10", "Sluice"]

    page.get_by_role("link", name="Linked services").click()
    page.get_by_role("row", name="Warehouse").get_by_role("button", name="Test connection").click()
    expect(page.locator("dialog .notice.halted")).to_contain_text("real service wasn't tried")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="SQL").click()
    page.get_by_label("Query").fill("SELECT 7 / 2 AS half, '<i>' AS half")
    page.get_by_label("Query").press("Control+Enter")
    assert rows(page) == [["3", "<i>"]]
    page.get_by_label("Query").fill(
        "THROW 50001, 'Not this.', 1; BEGIN TRAN; CREATE TABLE t (n int)"
    )
    page.get_by_label("Query").evaluate("box => box.setSelectionRange(28, 99)")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_text("its changes were rolled back")).to_be_visible()


def test_a_trigger_is_started_seen_to_fire_and_stopped(console, page, tmp_path):
    api = console(shutil.copytree(EXAMPLES / "sql", tmp_path / "f"), "triggers")
    press(page, "Start")
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    (due, *_) = api.get("/triggers/EveryFiveMinutes")["nextFirings"]
    api.tick(datetime.fromisoformat(due))
    page.reload()  # Or a poll might redraw the row under the click.
    press(page, "Stop")
    expect(page.get_by_text("Stopped")).to_be_visible()
    page.get_by_role("link", name="EveryFiveMinutes").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Trigger runs")
    page.get_by_role("link", name="TableToLake").first.click()
    expect(status(page)).to_have_text("Succeeded")


def test_the_deployed_console_sends_its_key_says_it_is_live_and_has_no_authoring(
    serve, page, tmp_path
):
    api = serve(write_factory(tmp_path / "f", pipeline(wait("W"))), live=True)
    app, keys = load("triggers.http").deployed_app(lambda: api.runtime, by_entra=False), set()
    page.on("request", lambda r: "/api/" in r.url and keys.add(r.headers.get("x-functions-key")))
    with listening(0) as (listener, url), serving(app, listener):
        page.goto(f"{url}/?code=the-key#/pipelines/Main")
        expect(page.locator(".mode")).to_have_text("Live")
        press(page, "Run")
        expect(page.get_by_role("dialog")).to_contain_text("This is live")
        assert page.get_by_role("navigation", name="Pages").locator("h2").all_text_contents() == [
            "Monitor",
            "Factory",
        ]
        assert page.get_by_text("Edit JSON").count() == 0
        page.close()
    assert keys == {"the-key"}


def test_procfwk_s_largest_pipelines_are_drawn_with_no_box_on_another(console, page):
    api = console(shared_folder() / "factories" / "procfwk")
    for name, count in (("02-Parent", 24), ("04-Infant", 33), ("Check For Running Pipeline", 22)):
        api.show(f"pipelines/{name}")
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        press(page, "Open or close every container")
        faces = page.locator(".face").evaluate_all(
            "all => all.map(f => f.getBoundingClientRect().toJSON())"
        )
        assert (len(faces), min(face["height"] for face in faces) >= 40) == (count, True)
        for a, b in combinations(faces, 2):
            apart = (
                a["right"] <= b["left"],
                b["right"] <= a["left"],
                a["bottom"] <= b["top"],
                b["bottom"] <= a["top"],
            )
            assert any(apart)
