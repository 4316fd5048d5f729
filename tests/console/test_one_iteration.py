import pytest
from playwright.sync_api import expect

from tests.support.console import box, press, status
from tests.support.factories import for_each, pipeline, web

pytestmark = pytest.mark.slow


def test_rerunning_from_an_activity_in_a_loop_runs_the_shown_iteration(console, page, server):
    api = console(pipeline(for_each("Loop", [0, 1, 2], web("Send", f"{server.url}/@{{item()}}"))))
    first = api.finished(api.start("Main"))["runId"]
    server.received = []
    api.show(f"runs/{first}")
    box(page, "Loop").click()
    page.get_by_role("button", name="Iteration 3: Succeeded").click()
    box(page, "Send").click()
    expect(page.get_by_role("complementary", name="Activity")).to_contain_text("Iteration3")
    press(page, "Rerun from this activity")
    expect(page.locator("main")).not_to_contain_text(first)
    expect(status(page)).to_have_text("Succeeded")
    assert [request.path for request in server.received] == ["/2"]
