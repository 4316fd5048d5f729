"""The trigger pages, and the function key, in a browser."""

import pytest
from playwright.sync_api import expect
from starlette.requests import Request
from starlette.responses import Response

from headrace.app import load
from headrace.local.server import listening, serving
from tests.support.console import press
from tests.triggers.rig import MAIN, at, call, on_blobs, on_orders, order, tumbling, write_triggers


@pytest.fixture
def keyed(serve, tmp_path):
    """The deployed app's address, behind a check of the key as the Functions host makes it."""
    api, http = serve(write_triggers(tmp_path / "f", {}), live=True), load("triggers.http")
    app = http.deployed_app(lambda: api.runtime, by_entra=False)

    async def host(scope, receive, send):
        request = Request(scope)
        key = request.headers.get("x-functions-key") or request.query_params.get("code")
        inner = app if key == "the-key" else Response(status_code=401)
        if request.url.path == "/console":
            inner = http.console_app(lambda: api.runtime)
        await inner(scope, receive, send)

    with listening(0) as (listener, url), serving(host, listener):
        yield url


def addresses(page):
    entries = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    return str(entries)


def test_a_key_in_the_address_leaves_it_and_works_after_back_and_reload(keyed, page):
    page.goto(f"{keyed}/?code=the-key#/pipelines")
    page.get_by_role("link", name="Triggers").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Triggers")
    for move in (page.go_back, page.reload):
        move()
        expect(page.get_by_role("heading", level=1)).to_have_text("Pipelines")
        assert page.url == f"{keyed}/console#/pipelines"
    assert "the-key" not in addresses(page) + page.evaluate("document.referrer")
    page.close()


def test_the_console_asks_for_the_key_so_that_no_address_ever_has_it(keyed, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{keyed}/console#/pipelines")
    page.get_by_label("Function key").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("heading", name="The app refused that function key.")).to_be_visible()
    page.get_by_label("Function key").fill(" the-key ")
    press(page, "Sign in")
    expect(page.get_by_role("heading", level=1)).to_have_text("Pipelines")
    assert "the-key" not in " ".join(asked)
    page.close()


def test_a_failed_firing_and_a_window_are_rerun_once_by_a_double_click(serve, page, tmp_path):
    triggers = {"Orders": on_orders(call("Late")), "Hourly": tumbling()}
    api = serve(write_triggers(tmp_path / "f", triggers), now=at("01:10"))
    api.tick()
    api.post("/events", order(1))
    api.settle()
    write_triggers(tmp_path / "f", triggers, {"Main": MAIN, "Late": MAIN})
    api.tick()

    page.goto(f"{api.url}/#/trigger-runs?status=Failed")
    page.get_by_role("button", name="Rerun").dblclick()
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.goto(f"{api.url}/#/trigger-runs?name=Hourly")
    page.get_by_role("button", name="Rerun").dblclick()
    expect(page.get_by_text("Was rerun")).to_be_visible()
    assert sorted(run.pipeline_name for run in api.runtime.log.runs()) == ["Late", "Main", "Main"]


def test_a_trigger_says_that_it_waits_and_once_started_why_it_can_t_fire(serve, page, tmp_path):
    folder = write_triggers(tmp_path / "f", {"T": on_blobs(account="other")})
    api = serve(folder, live=True)
    page.add_init_script("window.confirm = () => true")
    page.goto(f"{api.url}/#/triggers")
    expect(page.get_by_text("It waits for you")).to_be_visible()
    page.get_by_role("button", name="Start").dblclick()
    expect(page.get_by_text("No linked service reaches the storage account")).to_be_visible()
    assert api.get("/triggers/T")["properties"]["runtimeState"] == "Started"
