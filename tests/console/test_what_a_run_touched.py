"""The console never labels a run as sandboxed that touched something real."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.factories import pipeline, service, web, write_factory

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


def test_the_banner_names_a_service_that_is_bound_to_loopback(serve, page, server, tmp_path):
    services = {"Api": service("RestService", url="https://api.example.com")}
    files = {"headrace.toml": f'linkedServices.Api.url = "{server.url}"'}
    page.goto(serve(write_factory(tmp_path / "f", services=services, files=files)).url)
    expect(page.locator(".banner")).to_contain_text("but Api is real")
