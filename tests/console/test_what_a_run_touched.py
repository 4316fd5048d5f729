"""The console never labels a run as sandboxed that touched something real."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.factories import pipeline, web

pytestmark = pytest.mark.slow


def test_a_run_that_called_a_server_names_it(console, page, server):
    api = console(pipeline(web("Real", server.url), web("Kept", "https://hooks.example.com/")))
    api.finished(run_id := api.start("Main"))
    api.show(f"runs/{run_id}")
    facts = page.locator("dl.facts").first
    expect(facts).to_contain_text("Beyond the sandbox")
    expect(facts).to_contain_text(f"Real services{urlsplit(server.url).netloc}")
    expect(facts).to_contain_text("Stand-inshooks.example.com")
    api.show("runs")
    expect(page.get_by_role("row", name="Main").locator(".tag")).to_have_text("real")
