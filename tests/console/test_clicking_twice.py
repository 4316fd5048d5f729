"""A second click starts nothing."""

import pytest
from playwright.sync_api import expect

from tests.support.console import press, status
from tests.support.factories import fail, pipeline, wait

pytestmark = pytest.mark.slow


def runs(api):
    return api.post("/queryPipelineRuns")["value"]


def press_twice(page, name):
    """The second press comes once the first has been answered, before the next page is up."""
    page.route("**/outline?", lambda route: None)
    for _ in range(2):
        with page.expect_response("**/createRun?*"):
            press(page, name)
    page.unroute("**/outline?")


def test_run_and_rerun_start_one_run_each(console, page):
    api = console(pipeline(fail("Broken")), "pipelines")
    for count, name in enumerate(("Run", "Rerun", "Rerun from failure"), 1):
        press_twice(page, name)
        expect(page.locator("main")).to_contain_text(runs(api)[0]["runId"])
        expect(status(page)).to_have_text("Failed")
        assert len(runs(api)) == count


def test_a_second_click_on_cancel_does_not_land_on_rerun(console, page):
    api = console(pipeline(wait("Long", 3600)))
    api.show(f"runs/{api.start('Main')}")
    cancel = page.get_by_role("button", name="Cancel", exact=True)
    place = cancel.bounding_box()
    cancel.click()
    expect(status(page)).to_have_text("Cancelled")
    expect(cancel).to_be_disabled()
    assert cancel.bounding_box() == pytest.approx(place, abs=1)
