"""The console while polls come in, files change, answers are late and the server stops."""

import json
import re

import pytest
from playwright.sync_api import expect

from headrace.connectors.reach import Reach
from tests.support.console import box, press, rows, status
from tests.support.factories import (
    execute,
    for_each,
    headrace,
    pipeline,
    reference,
    service,
    set_variable,
    wait,
    write_factory,
)
from tests.support.running_flows import as_files, csv, data_flow, run_flow, to_csv
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def hold(page, pattern):
    """The matching requests, which go on only when the test lets them."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return held


def first_of(page, held):
    eventually(lambda: page.evaluate("true") and held)  # Playwright takes events only when called.
    return held[0]


def test_polls_leave_the_timeline_s_scrolling_and_a_half_typed_iteration_alone(console, page):
    loop = for_each("Loop", "@range(0, 30)", wait("Long", 3600))
    api = console(pipeline(loop, *(wait(f"W{n}") for n in range(39))))
    api.show(f"runs/{api.start('Main')}")
    expect(page.locator(".gantt .bar")).to_have_count(41)
    box(page, "Loop").click()
    number = page.get_by_role("spinbutton")
    number.fill("")
    number.press("2")
    page.locator(".gantt").evaluate("chart => chart.scrollTop = 200")
    ticks = page.locator(".ticks")
    expect(ticks).not_to_have_text(ticks.text_content())
    assert page.locator(".gantt").evaluate("chart => chart.scrollTop") == 200
    number.press("5")
    number.press("Enter")
    expect(box(page, "Loop")).to_have_accessible_name(re.compile("#25 of 30"))
    press(page, "Cancel")
    expect(status(page)).to_have_text("Cancelled")


def test_an_edit_on_disk_keeps_the_chosen_box_and_is_shown_once_a_dialog_closes(
    console, page, tmp_path
):
    api = console(pipeline(wait("Pause", 1), parameters={"p": "String"}), "pipelines/Main")
    box(page, "Pause").click()
    press(page, "Run")
    write_factory(tmp_path / "f", pipeline(wait("Pause", 22)))
    api.tick()
    page.wait_for_event("response", lambda r: "/about" in r.url and r.json()["edition"] == 1)
    page.keyboard.press("Escape")
    expect(page.get_by_label("Settings")).to_contain_text("22")


def test_a_late_listing_leaves_the_typed_folder_alone(console, page, blank):
    held = hold(page, "**/authoring/folder*")
    console(blank, "files")
    page.get_by_label("Into the folder").fill("in/box")
    first_of(page, held).continue_()
    expect(page.get_by_text("Nothing here")).to_be_visible()
    expect(page.get_by_label("Into the folder")).to_have_value("in/box")


def test_what_is_typed_during_a_save_is_kept_as_a_draft(console, page):
    console(pipeline(wait("W")), "edit/pipeline%2FMain.json")
    editor = page.get_by_role("textbox")
    later = editor.input_value().replace('"W"', '"Later"')
    held = hold(page, "**/authoring/file?*")
    press(page, "Save")
    saving = first_of(page, held)
    editor.fill(later)
    saving.continue_()
    expect(page.get_by_role("status")).to_have_text("Saved. No problems.")
    expect(page.get_by_text("Not saved")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_text("Not saved")).to_be_hidden()


def test_values_that_became_null_are_shown_with_the_run(console, page, tmp_path):
    script = csv("in.csv", "output(n as integer)") + to_csv("out")
    files = as_files(Flow=data_flow(script)) | {"seed/Store/c/in.csv": "n\n1\nx\n"}
    services = {"Store": service("AzureBlobStorage")}
    api = console(pipeline(run_flow()), "runs", services=services, files=files)
    run_id, warning = api.finished(api.start("Main"))["runId"], "1 of its values didn't fit"
    page.goto(f"{api.url}/#/runs/{run_id}")
    box(page, "Run").click()
    expect(page.locator(".notice", has_text=warning)).to_be_visible()
    shown = headrace(
        "runs", run_id, "--sandbox", api.service.workspace.sandbox.folder, cwd=tmp_path
    )
    assert f"Warnings\n  Run: In.n: {warning}" in shown.stdout


def test_a_flow_s_preview_follows_its_branch_and_a_parameter_that_is_cleared(console, page):
    script = """parameters{ least as integer (2) }
        source(output(n as integer)) ~> Numbers
        Numbers split(n >= $least, disjoint: false) ~> Size@(Big, Small)"""
    location = {"type": "AzureBlobStorageLocation", "container": "in", "fileName": "n.csv"}
    numbers = service("DelimitedText", location=location, firstRowAsHeader=True)
    numbers["linkedServiceName"] = reference("Lake", "LinkedService")
    sources = [{"name": "Numbers", "dataset": reference("Numbers", "Dataset")}]
    flow = service("MappingDataFlow", sources=sources, sinks=[], script=script)
    files = {
        "dataflow/Sizes.json": json.dumps({"name": "Sizes", "properties": flow}),
        "seed/Lake/in/n.csv": "n\n1\n2\n3\nN/A\n",
    }
    services = {"Lake": service("AzureBlobStorage")}
    console({}, "flows/Sizes", datasets={"Numbers": numbers}, services=services, files=files)
    box(page, "Size").click()
    assert rows(page) == [["2"], ["3"]]
    expect(page.locator("main")).to_contain_text("Numbers.n: 1 of its values didn't fit")
    for least, expected in (("3", ["3"]), ("", ["2", "3"])):
        page.get_by_label("least").fill(least)
        press(page, "Preview data")
        expect(page.locator(".sample td")).to_have_text(expected)
    page.get_by_label("Branch").select_option("Small")
    expect(page.locator(".sample td")).to_have_text(["1", "null"])


def test_text_with_no_default_may_be_left_empty(console, page):
    say = set_variable("Say", "said", "<@{pipeline().parameters.p}>")
    console(pipeline(say, variables={"said": "String"}, parameters={"p": "String"}), "pipelines")
    press(page, "Run")
    page.get_by_role("dialog").get_by_role("button", name="Run").click()
    expect(page.locator("main")).to_contain_text("said<>")


def test_a_run_asks_first_where_one_service_is_real(serve, page, tmp_path):
    api = serve(write_factory(tmp_path / "f", pipeline(wait("W"))))
    api.runtime.links.reach = Reach(live=False, allowed=["warehouse"])
    page.goto(f"{api.url}/#/pipelines")
    press(page, "Run")
    expect(page.get_by_role("dialog")).to_contain_text("beyond the sandbox, to warehouse")


def test_a_live_page_reaches_no_service_until_it_is_asked_to(console, page):
    sent = []
    page.on("request", lambda request: "/service/test" in request.url and sent.append(request))
    console({}, "services/Api", live=True, services={"Api": service("Unknown")})
    expect(page.get_by_role("button", name="Test connection")).to_be_visible()
    page.wait_for_event("response", lambda response: "/about" in response.url)
    assert sent == []


def test_a_stopped_server_and_a_mistyped_address_are_said_plainly(console, page):
    api = console(pipeline(wait("W")), "pipelines/100%")
    expect(page.locator("main")).to_contain_text("100%")
    api.show("pipelines/Main")
    expect(page.get_by_text("It hasn't been run.")).to_be_visible()
    api.close()
    expect(page.get_by_role("alert")).to_have_text("Headrace isn't answering. Is it still running?")


def test_long_names_leave_a_list_s_buttons_in_sight(console, page):
    name = "Load_" * 28
    console(
        {name: pipeline(execute("Call", name), description=name * 3, folder={"name": name})},
        "pipelines",
    )
    expect(page.get_by_role("button", name="Run")).to_be_in_viewport(ratio=1)


def test_a_dataset_that_isn_t_json_leads_to_its_editor(console, page):
    console({}, "datasets/Torn", files={"dataset/Torn.json": "{"})
    expect(page.get_by_role("alert")).to_contain_text("can't be read as JSON")
    page.get_by_role("link", name="Edit JSON").click()
    expect(page.get_by_role("textbox")).to_have_value("{")
